/* A note marks a secret that may have been minted: the file minted/ID.NAME in the state folder,
 * locked for as long as its holder lives. Its first line says how to revoke the secret, and each
 * later one how that went. It never holds the value. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/host/state.h"
#include "supervisor/plan/network.h"

/* In the state folder. */
#define MINTED_FOLDER "minted"

enum secret_status {
    SECRET_UNREVOKED,
    SECRET_UNUSED, /* no value was fetched */
    SECRET_ACTIVE,
    SECRET_WITHDRAWN, /* the job lost it, but the value may still be good */
    SECRET_REVOKED,
};

const char *secret_status_name(enum secret_status status);

/* Returns its descriptor, which holds the lock. */
int note_create(const struct state *state, const char *id, const struct secret_grant *grant,
                const char *project, struct error *err);
void note_set_status(int fd, enum secret_status status, const char *trouble);
/* Runs the note's revoke command with `value`, which may be NULL, and notes the result. */
enum secret_status note_revoke(int fd, const struct buffer *value);

/* The names of the secrets that a job has notes for. */
int note_list(const struct state *state, const char *id, struct strings *names);

struct settlement {
    enum secret_status status;
    char trouble[128]; /* why it is unrevoked */
    char host[256];
    uint16_t port;
};

/* Waits for the holder to end, and revokes if it did not try, or with `again` if it failed. The
 * note is removed unless the secret stays unrevoked. */
struct settlement note_settle(const struct state *state, const char *id, const char *name,
                              const struct buffer *value, bool again);
