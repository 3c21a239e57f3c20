/* The calls of api/sandbox.h on a session, whose supervisor is a process apart. Each leaves what it
 * got in the client's answer, which the caller has emptied. */
#pragma once

#include "api/sandbox.h"
#include "api/wire.h"
#include "supervisor/boundary/feed.h"
#include "supervisor/console/console.h"

struct client {
    const struct sandbox_options *options;
    char *id;
    bool never_waits;
    struct answer answer;
    int starter_fd; /* to a prepared session's supervisor, until that has answered; else -1 */
};

/* start.c: forks the supervisor, and waits until it is ready. */
void client_start(struct client *client);
/* Reads the starter's socket up to the next answer. It stays open while the session is prepared. */
int client_await_start(struct client *client, struct error *err);
/* claim.c: whether the prepared session has become the one that `options` ask for. */
bool client_claim(struct client *client, const struct sandbox_options *options);
/* Ends one that has not, and says whether its supervisor proved it gone. */
bool client_discard(struct client *client);
/* The caller has called console_prepare(). This opens the console, runs the command, and collects
 * its output. */
void client_exec(struct client *client, const struct sandbox_command *command,
                 enum request_kind kind, struct console *console);
/* put.c */
void client_put(struct client *client, const struct plan *additions, const struct job_files *files);
/* With no destination, it lists the changes. */
void client_release(struct client *client, const struct sandbox_release *release);
void client_folder(struct client *client, const char *here);
void client_review(struct client *client);
void client_apply(struct client *client, const struct plan *additions, const char *flags);
void client_destroy(struct client *client, const struct sandbox_release *last);

/* What those share. */

/* Where a request's details are written. */
struct feed request_details(void);
/* Connects and asks, and closes `details`. `streams` may be NULL. Returns the connection. */
int request_send(const struct client *client, struct wire_request request, struct feed *details,
                 const struct message_fds *streams, struct error *err);
/* Waits for the answer. The console may be NULL. */
int request_await(struct client *client, int fd, struct console *console, struct error *err);
/* Both, for a request that has no streams. A failure is made the answer. */
void request_ask(struct client *client, enum request_kind kind, struct feed *details);
