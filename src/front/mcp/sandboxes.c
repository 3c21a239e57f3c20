#include "front/mcp/sandboxes.h"

#include <string.h>
#include <sys/socket.h>

#include "api/jobs.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"

#define MOST_REMEMBERED 256

static void forget(struct sandboxes *sandboxes, struct owned_sandbox *sandbox)
{
    size_t later = (size_t)(sandboxes->items + --sandboxes->count - sandbox);
    close_fd(&sandbox->lifeline_fd);
    memmove(sandbox, sandbox + 1, later * sizeof(*sandbox));
}

static void forget_oldest_ended(struct sandboxes *sandboxes, const struct state *state)
{
    struct owned_sandbox *oldest = sandboxes->items;
    struct error err;
    while (oldest->lifeline_fd >= 0)
        oldest++;
    if (job_prove_gone(state, oldest->id.text, &err) < 0)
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
    *VECTOR_ADD(sandboxes) = (struct owned_sandbox){ *id, ends[0] };
    return ends[1];
}

const struct owned_sandbox *sandboxes_find(const struct sandboxes *sandboxes, const char *id)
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

void sandbox_cut(const struct owned_sandbox *sandbox)
{
    if (sandbox && sandbox->lifeline_fd >= 0)
        shutdown(sandbox->lifeline_fd, SHUT_WR);
}

int sandboxes_prove_gone(const struct sandboxes *sandboxes, const struct state *state,
                         struct error *err)
{
    VECTOR_EACH (sandbox, sandboxes)
        if (job_prove_gone(state, sandbox->id.text, err) < 0)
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
