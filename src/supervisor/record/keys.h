/* Idempotency keys. One lies in the state folder's attempts/ from before its job starts, and moves
 * to keys/ with the outcome. So one that is in attempts/ and not locked had a job whose end is
 * unknown.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/event.h"
#include "base/formats/digest.h"
#include "supervisor/record/store.h"

#define KEY_MOST_BYTES 255

struct key {
    enum {
        KEY_UNCLAIMED,
        KEY_UNKNOWN,  /* the first job may or may not have done its work */
        KEY_NEW,      /* this caller holds it, and must finish or withdraw it */
        KEY_FINISHED, /* `facts` has the first job's "exit_status" and "record" */
    } standing;
    json_t *facts; /* with the first "job" */
    struct digest_text name;
    int folder_fd, fd;
};

#define NO_KEY ((struct key){ .folder_fd = -1, .fd = -1 })

struct key_claim {
    const char *text;
    struct digest request; /* of all that makes two runs the same */
    struct job_id job;     /* the one that runs if the key is new */
    int cancel_fd;
    const struct notifier *notifier;
};

/* Waits while another job holds it. One that another request has used is an error. */
int key_claim(const struct state *state, const struct key_claim *claim, struct key *key,
              struct error *err);
/* After key_finish(), and before key_withdraw(). `stream` is "stdout" or "stderr". */
int key_keep_output(const struct state *state, const struct key *key, const char *stream,
                    const struct buffer *output, struct error *err);
int key_read_output(const struct state *state, const struct key *key, const char *stream,
                    size_t most, struct buffer *output);
int key_finish(const struct state *state, struct key *key, int exit_status, json_t *record,
               struct error *err);
/* Lets whoever waits go on. Without key_finish(), the key is as if it had not been used. */
void key_withdraw(struct key *key);
void key_close(struct key *key);
