/* A fork of a front end that supervises sandboxes for it, since a process supervises one at a time.
 * The two talk on a stream socket. If the front end dies, the worker's job is killed. */
#pragma once

struct worker {
    int pidfd, socket; /* -1 while there is none */
};

#define NO_WORKER ((struct worker){ -1, -1 })

/* The front end has called signals_open(), and has no other thread. The worker exits when `work`
 * returns, with that status. Failure is -1 with errno set. */
int worker_start(struct worker *worker, int (*work)(void *context, int socket), void *context);
/* Shuts this side of the socket, and then kills the worker's job. What it sends can still be read.
 */
void worker_cancel(const struct worker *worker);
/* Closes the socket, waits for the worker, and gives its exit status. */
int worker_end(struct worker *worker);
