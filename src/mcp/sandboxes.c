#include "mcp/sandboxes.h"

#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "formats/json_text.h"
#include "job/reap.h"

#define MOST_REMEMBERED 256

static int prove_gone(const struct sandbox *sandbox, const struct state *state, struct error *err)
{
    const char *id = sandbox->id.text;
    json_auto_t *reaped = json_array();
    if (reap_one(state, id, reaped, err) < 0)
        return -1;
    json_auto_t *record = record_read(state, id);
    if (!record)
        return error_set(
            err, "session %s has no record, so whether it is gone is unknown; see cordon ps", id);
    if (!json_field_is(json_object_get(record, "cleanup"), "verdict", "pass"))
        return error_set(err, "cannot prove that session %s is gone; see its record", id);
    return 0;
}

static void forget(struct sandboxes *sandboxes, struct sandbox *sandbox)
{
    size_t later = (size_t)(sandboxes->items + --sandboxes->count - sandbox);
    close_fd(&sandbox->lifeline_fd);
    memmove(sandbox, sandbox + 1, later * sizeof(*sandbox));
}

static void forget_oldest_ended(struct sandboxes *sandboxes, const struct state *state)
{
    struct sandbox *oldest = sandboxes->items;
    struct error err;
    while (oldest->lifeline_fd >= 0)
        oldest++;
    if (prove_gone(oldest, state, &err) < 0)
        sandboxes->unproved = err;
    forget(sandboxes, oldest);
}

void sandboxes_note_unstarted(struct sandboxes *sandboxes, const char *id)
{
    VECTOR_EACH (sandbox, sandboxes)
        if (strcmp(sandbox->id.text, id) == 0)
            forget(sandboxes, sandbox);
}

int sandboxes_add(struct sandboxes *sandboxes, const struct state *state, struct job_id *id,
                  struct error *err)
{
    int ends[2];
    if (message_pair(ends) < 0)
        return error_errno(err, "make the sandbox's lifeline");
    if (sandboxes->count >= MOST_REMEMBERED)
        forget_oldest_ended(sandboxes, state);
    *id = job_id_new(clock_wall_ms());
    *VECTOR_ADD(sandboxes) = (struct sandbox){ *id, ends[0] };
    return ends[1];
}

const struct sandbox *sandboxes_find(const struct sandboxes *sandboxes, const char *id)
{
    VECTOR_EACH (sandbox, sandboxes)
        if (strcmp(sandbox->id.text, id) == 0)
            return sandbox;
    return NULL;
}

size_t sandboxes_alive(struct sandboxes *sandboxes, struct pollfd waits[MOST_SANDBOXES])
{
    size_t count = 0;
    VECTOR_EACH (sandbox, sandboxes) {
        if (is_readable(sandbox->lifeline_fd))
            close_fd(&sandbox->lifeline_fd);
        if (sandbox->lifeline_fd >= 0 && waits)
            waits[count] = (struct pollfd){ sandbox->lifeline_fd, POLLIN, 0 };
        count += sandbox->lifeline_fd >= 0;
    }
    return count;
}

void sandboxes_note_end(struct sandboxes *sandboxes, const char *id)
{
    VECTOR_EACH (sandbox, sandboxes)
        if (strcmp(sandbox->id.text, id) == 0)
            close_fd(&sandbox->lifeline_fd);
}

void sandbox_cut(const struct sandbox *sandbox)
{
    if (sandbox && sandbox->lifeline_fd >= 0)
        shutdown(sandbox->lifeline_fd, SHUT_WR);
}

int sandboxes_prove_gone(const struct sandboxes *sandboxes, const struct state *state,
                         struct error *err)
{
    VECTOR_EACH (sandbox, sandboxes)
        if (prove_gone(sandbox, state, err) < 0)
            return -1;
    *err = sandboxes->unproved;
    return *err->text ? -1 : 0;
}

void sandboxes_free(struct sandboxes *sandboxes)
{
    VECTOR_EACH (sandbox, sandboxes)
        close_fd(&sandbox->lifeline_fd);
    free(sandboxes->items);
}
