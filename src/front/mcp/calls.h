/* One call of a tool, from the server's side. Its worker is a child, which leaves the result in a
 * file. */
#pragma once

#include "front/mcp/protocol.h"
#include "front/mcp/sandboxes.h"
#include "front/mcp/tools.h"

struct call {
    struct message message;
    struct reply_group *group; /* if it came in a batch */
    struct job_id sandbox;
    int pidfd, result_fd; /* -1 until it starts */
    uint64_t asked_ms, told_ms;
    bool cancelled;
};

/* `signal_fd` is for signals_watched(), which are blocked. */
int call_begin(struct call *call, const struct ceiling *ceiling, struct sandboxes *sandboxes,
               int signal_fd, struct error *err);
void call_cancel(struct call *call, const struct sandboxes *sandboxes);
/* Once `pidfd` is readable. The caller owns the result. */
json_t *call_collect(struct call *call, struct sandboxes *sandboxes);
void call_free(struct call *call);
