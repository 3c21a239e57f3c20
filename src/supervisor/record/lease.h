/* A lease marks a job that has no closed record yet: a file in the state folder's running/, locked
 * for as long as its supervisor lives. Its lines are JSON objects that add up to what `ps` shows
 * and `gc` needs. That of a prepared sandbox lies in prepared/ until a job takes it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "supervisor/record/store.h"

struct lease {
    struct job_id id;
    int folder_fd, fd;
    off_t end_offset; /* of the line that is kept free for lease_note_end(); 0 until there is one */
};

#define NO_LEASE ((struct lease){ .folder_fd = -1, .fd = -1 })

#define RUNNING_FOLDER "running"
#define PREPARED_FOLDER "prepared"

int lease_create(const struct state *state, const char *folder, struct job_id id,
                 struct lease *lease, struct error *err);
/* Moves it among those of running jobs. */
int lease_promote(const struct state *state, struct lease *lease, struct error *err);
/* Adds a line, and takes `facts`. */
int lease_add(const struct state *state, struct lease *lease, json_t *facts, struct error *err);
/* Takes a short object, which becomes the fact "end". It needs no new room on a full disk. */
void lease_note_end(const struct lease *lease, json_t *end);
/* Stores the record, which is one line, and ends the lease if there is one. */
int lease_settle(const struct state *state, struct lease *lease, const char *id,
                 const struct buffer *record, struct error *err);
/* Removes the lease, once the record is stored. */
void lease_end(struct lease *lease);
/* Lets go of it and leaves it for gc. */
void lease_close(struct lease *lease);

/* The ids of all leases in that folder, oldest first. */
int lease_list_in(const struct state *state, const char *folder, struct strings *ids,
                  struct error *err);

static inline int lease_list(const struct state *state, struct strings *ids, struct error *err)
{
    return lease_list_in(state, RUNNING_FOLDER, ids, err);
}

enum lease_status {
    LEASE_GONE,
    LEASE_LIVE,
    LEASE_ORPHANED,
};

/* Opens another process's lease. With `claim`, an orphan is locked, and is then this caller's to
 * reap. Close it whatever the status. */
enum lease_status lease_open_in(const struct state *state, const char *folder, const char *id,
                                bool claim, struct lease *lease);

static inline enum lease_status lease_open(const struct state *state, const char *id, bool claim,
                                           struct lease *lease)
{
    return lease_open_in(state, RUNNING_FOLDER, id, claim, lease);
}

/* Its whole lines, merged; {} if it has none; the closed record if it was being settled. The caller
 * owns it. */
json_t *lease_read(const struct lease *lease);
