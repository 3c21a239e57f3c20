/* The session's socket, and the requests that come through it. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "job/session/keeper.h"
#include "job/steps.h"
#include "record/pause.h"

int callers_listen(struct keeper *keeper, struct error *err)
{
    const struct state *state = keeper->job.order.state;
    if ((keeper->sessions_fd = state_folder(state, SESSIONS_FOLDER, err)) < 0)
        return -1;
    struct sockaddr_un address = wire_address(keeper->sessions_fd, keeper->job.id.text);
    keeper->listener_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(keeper->listener_fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        listen(keeper->listener_fd, SOMAXCONN) == 0)
        return 0;
    error_errno(err, "make the session's socket");
    return state_advise(state, err);
}

void callers_stop_listening(struct keeper *keeper)
{
    if (keeper->listener_fd >= 0)
        unlinkat(keeper->sessions_fd, keeper->job.id.text, 0);
    close_fd(&keeper->listener_fd);
    close_fd(&keeper->sessions_fd);
}

/* The folder's mode keeps others out already, but not root, nor if somebody changes it. */
void callers_accept(struct keeper *keeper)
{
    struct ucred peer;
    AUTO_CLOSE int fd = accept4(keeper->listener_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 ||
        peer.uid != geteuid())
        return;
    struct caller *caller = xcalloc(1, sizeof(*caller));
    caller->fd = take_fd(&fd);
    *VECTOR_ADD(&keeper->callers) = caller;
}

void caller_answer(struct caller *caller, json_t *answer)
{
    wire_reply(caller->fd, (struct wire_reply){ REPLY_ANSWER, caller->call.input_read }, answer);
    close_fd(&caller->fd);
}

void caller_refuse(struct caller *caller, const struct error *err)
{
    json_t *answer = answer_new(STATUS_FAILED);
    answer_add_notice(answer, err->text);
    caller_answer(caller, answer);
}

static void tell_limits(const struct keeper *keeper, struct caller *caller)
{
    json_t *answer = answer_new(0), *limits = json_array();
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        json_array_append_new(limits, json_integer((json_int_t)keeper->plan.limits.of[limit]));
    json_object_set_new(answer, "limits", limits);
    caller_answer(caller, answer);
}

/* What was put is an input like the first ones: no output unless it changes. */
static void note_inputs(struct keeper *keeper, struct caller *caller)
{
    manifest_merge(&keeper->job.inputs, &caller->details.inputs);
    caller_answer(caller, answer_new(0));
}

/* A destination that cannot be written is refused while the files are still there. */
static int take_stop(struct keeper *keeper, struct caller *caller, bool at_terminal,
                     struct error *err)
{
    struct job *job = &keeper->job;
    struct details *details = &caller->details;
    if (details->destination) {
        int fd = gate_open_destination(details->destination, err);
        if (fd < 0)
            return error_advise(err, "the session goes on");
        close_fd(&job->destination_fd);
        job->destination_fd = fd;
        job->order.destination = details->destination;
    }
    keeper->plan.outputs = details->rules;
    job->order.at_terminal = at_terminal;
    job->boundary->order.wants_workspace = job_wants_workspace(&job->order);
    job->outcome.status = OUTCOME_EXITED;
    job->outcome.exit_code = 0;
    keeper->ended_by = "stop";
    history_add(keeper, "stop", clock_wall_ms(),
                json_pack("{so}", "allowed", command_json(&details->allowed)));
    return 0;
}

static int heed_pause(const struct keeper *keeper, const struct caller *caller, struct error *err)
{
    const char *what = caller->kind == REQUEST_EXEC ? "the command" : "the release";
    bool acts = caller->kind == REQUEST_EXEC || caller->details.destination;
    return acts ? pause_refuse(keeper->job.order.state, what, err) : 0;
}

static int take_request(struct keeper *keeper, struct caller *caller, struct wire_request request,
                        struct message_fds *fds, struct error *err)
{
    if (request.version != WIRE_VERSION || !fds->count)
        return error_set(err, "another version of cordon started this session; use that one, or "
                              "end it with cordon kill");
    AUTO_CLOSE int details = fds->fds[0];
    memmove(fds->fds, fds->fds + 1, --fds->count * sizeof(int));
    caller->kind = request.kind;
    if (details_read(details, &keeper->plan.outputs, &caller->details, err) < 0 ||
        heed_pause(keeper, caller, err) < 0)
        return -1;
    switch (request.kind) {
    case REQUEST_EXEC:
        return call_start(keeper, caller, request.number, fds, err);
    case REQUEST_GET:
        return fetch_start(keeper, caller, err);
    case REQUEST_STOP:
        return take_stop(keeper, caller, request.number, err);
    case REQUEST_NOTE_INPUTS:
        note_inputs(keeper, caller);
        return 0;
    default:
        tell_limits(keeper, caller);
        return 0;
    }
}

bool caller_hear(struct keeper *keeper, struct caller *caller)
{
    struct wire_request request;
    struct message_fds fds = { .count = 0 };
    struct error err;
    ssize_t size = message_receive(caller->fd, &request, sizeof(request), &fds);
    bool left = size != sizeof(request);
    if (size < 0 && errno == EAGAIN)
        return true;
    if (left)
        close_fd(&caller->fd);
    if (caller->call.number)
        call_signal(keeper, caller, left ? SIGKILL : (int)request.number);
    else if (keeper->fetch.caller == caller)
        fetch_cancel(&keeper->fetch);
    else if (!left && take_request(keeper, caller, request, &fds, &err) < 0)
        caller_refuse(caller, &err);
    message_fds_close(&fds);
    return !keeper->ended_by;
}

void callers_sweep(struct keeper *keeper)
{
    size_t kept = 0;
    VECTOR_EACH (each, &keeper->callers) {
        struct caller *caller = *each;
        if (caller->kind)
            keeper->active_at = clock_steady_ms();
        if (caller->fd >= 0 || caller->call.number || keeper->fetch.caller == caller) {
            keeper->callers.items[kept++] = caller;
            continue;
        }
        details_free(&caller->details);
        buffer_free(&caller->call.last_words);
        free(caller);
    }
    keeper->callers.count = kept;
}
