/* One call of a tool, from the server's side. A worker carries it out, and sends the result. */
#pragma once

#include "front/common/spares.h"
#include "front/mcp/protocol.h"
#include "front/mcp/sandboxes.h"
#include "front/mcp/tools.h"

struct call {
    struct message message;
    struct reply_group *group; /* if it came in a batch */
    struct job_id sandbox;
    struct worker worker; /* none until it starts */
    uint64_t asked_ms, told_ms;
    bool cancelled;
};

/* What every call's worker starts from. */
struct call_base {
    const struct ceiling *ceiling;
    int signal_fd; /* from signals_open() */
    struct spares spares;
};

/* Asks for the first prepared sandboxes. */
void calls_prepare(struct call_base *base);
int call_begin(struct call *call, struct call_base *base, struct sandboxes *sandboxes,
               struct error *err);
void call_cancel(struct call *call, const struct sandboxes *sandboxes);
/* Once the worker's socket is readable. The caller owns the result. */
json_t *call_collect(struct call *call, struct sandboxes *sandboxes);
void call_free(struct call *call);
