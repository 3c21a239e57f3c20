/* The session's socket, and the requests that come through it. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/host/places.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"

int callers_listen(struct session *session, struct error *err)
{
    const struct state *state = session->job.options.state;
    if ((session->sessions_fd = state_folder(state, SESSIONS_FOLDER, err)) < 0)
        return -1;
    struct sockaddr_un address = wire_address(session->sessions_fd, session->job.id.text);
    session->listener_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(session->listener_fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        listen(session->listener_fd, SOMAXCONN) == 0)
        return 0;
    error_errno(err, "make the session's socket");
    return state_advise(state, err);
}

void callers_stop_listening(struct session *session)
{
    if (session->listener_fd >= 0)
        unlinkat(session->sessions_fd, session->job.id.text, 0);
    close_fd(&session->listener_fd);
    close_fd(&session->sessions_fd);
}

/* The folder's mode keeps others out already, but not root, nor if somebody changes it. */
void callers_accept(struct session *session)
{
    struct ucred peer;
    AUTO_CLOSE int fd = accept4(session->listener_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 ||
        peer.uid != geteuid())
        return;
    struct caller *caller = xcalloc(1, sizeof(*caller));
    caller->fd = take_fd(&fd);
    caller->copy_fd = -1;
    *VECTOR_ADD(&session->callers) = caller;
}

void caller_answer(struct caller *caller, const struct answer *answer)
{
    wire_reply(caller->fd, (struct wire_reply){ REPLY_ANSWER, caller->call.input_read }, answer);
    close_fd(&caller->fd);
}

static bool is_at_terminal(const struct caller *caller)
{
    return caller->fd >= 0 && caller->call.terminal;
}

bool callers_have_terminal(const struct session *session)
{
    VECTOR_EACH (caller, &session->callers)
        if (is_at_terminal(*caller))
            return true;
    return false;
}

void callers_tell_terminals(void *session, const struct event *event)
{
    AUTO_ANSWER struct answer answer = { 0 };
    struct notifier notifier = answer_notifier(&answer);
    notify_send(&notifier, *event);
    VECTOR_EACH (caller, &((struct session *)session)->callers)
        if (is_at_terminal(*caller))
            wire_reply((*caller)->fd,
                       (struct wire_reply){ REPLY_EVENTS, (*caller)->call.input_read }, &answer);
}

void caller_refuse(struct caller *caller, const struct error *err)
{
    AUTO_ANSWER struct answer answer = { 0 };
    answer_fail(&answer, err);
    caller_answer(caller, &answer);
}

/* A destination that cannot be written is refused while the files are still there. */
static int take_stop(struct session *session, struct caller *caller, bool at_terminal,
                     struct error *err)
{
    struct job *job = &session->job;
    struct details *details = &caller->details;
    if (details->destination) {
        int fd = place_open_destination(details->destination, err);
        if (fd < 0)
            return error_advise(err, "the session goes on");
        close_fd(&job->destination_fd);
        job->destination_fd = fd;
        job->options.destination = details->destination;
    }
    session->plan.outputs = details->rules;
    job->options.at_terminal = at_terminal;
    job->boundary->order.wants_workspace = job_wants_workspace(job);
    session_stop(session, json_pack("{so}", "allowed", command_json(&details->allowed)));
    return 0;
}

/* The latest that nobody is in. Else the latest, as a dropped connection can go unnoticed. */
static struct caller *find_entered(const struct session *session)
{
    struct caller *found = NULL;
    VECTOR_EACH (each, &session->callers) {
        const struct call *call = &(*each)->call;
        if (has_entered(*each) && call->terminal && !call->ended && !call->stopping &&
            (!found || found->fd >= 0 || (*each)->fd < 0))
            found = *each;
    }
    return found;
}

/* Putting a file over one of a project's is an edit of that. */
static void leave_out_projects_files(const struct session *session, struct manifest *put)
{
    size_t kept = 0;
    VECTOR_EACH (entry, put) {
        const struct manifest_entry *own =
            manifest_find(&session->job.inputs.manifest, entry->path);
        if (session->plan.project.top && own && own->mode && !S_ISDIR(own->mode) &&
            own->input != INPUT_PUT)
            free(entry->path);
        else
            put->items[kept++] = *entry;
    }
    put->count = kept;
}

static int take_entry(struct session *session, struct caller *caller, uint64_t timeout_ms,
                      struct message_fds *streams, struct error *err)
{
    const struct terminal_order *order = &caller->details.terminal;
    struct caller *earlier = caller->kind == REQUEST_RETURN ? find_entered(session) : NULL;
    if (streams->count != 2 || !(order->streams & 1U << STDIN_FILENO))
        return error_set(err, "the request has no terminal");
    if (!earlier)
        return call_start(session, caller, timeout_ms, streams, err);
    if (earlier->fd >= 0)
        caller_answer(earlier, &(struct answer){ .result.detached = true });
    earlier->fd = take_fd(&caller->fd);
    call_terminal_enter(earlier->call.terminal, order->size, streams);
    call_terminal_resize(session, &earlier->call, order->size,
                         earlier->call.terminal->has_forgotten);
    return 0;
}

/* `request` is NULL if the caller has left. */
static void hear_during_call(struct session *session, struct caller *caller,
                             const struct wire_request *request)
{
    struct call *call = &caller->call;
    if (!request && has_entered(caller))
        call_terminal_leave(call->terminal);
    else if (request && request->kind == REQUEST_PASS_SIGNAL)
        call_pass_signal(session, call, (int)request->number);
    else if (!request || request->kind != REQUEST_RESIZE)
        call_signal(session, caller, request ? (int)request->number : SIGKILL);
    else if (call->terminal)
        call_terminal_resize(session, call, size_of_number(request->number), false);
}

static int heed_pause(const struct session *session, const struct caller *caller, struct error *err)
{
    bool runs = caller->kind == REQUEST_EXEC || has_entered(caller);
    const char *what = runs ? "the command" : "the release";
    bool acts = runs || caller->kind == REQUEST_APPLY || caller->kind == REQUEST_READ ||
                caller->kind == REQUEST_PORT || caller->details.destination;
    return acts ? pause_refuse(session->job.options.state, what, err) : 0;
}

static int heed_session(const struct session *session, const struct caller *caller,
                        struct error *err)
{
    const char *owner = session->job.options.owner, *claimed = caller->details.owner;
    enum request_kind kind = caller->kind;
    if (claimed && (!owner || strcmp(owner, claimed) != 0)) {
        error_set(err, "you have no session %s", session->job.id.text);
        return error_classify(err, ERROR_NO_SANDBOX, REMEDY_NONE, NULL);
    }
    bool needs_gate = kind == REQUEST_CHANGES || kind == REQUEST_RELEASE || is_review(caller);
    if (needs_gate && session->fetch.caller)
        return error_set(err, "the gate is judging a file for the session's client; try again");
    if (!session->paused_at || kind == REQUEST_PAUSE || kind == REQUEST_RESUME ||
        kind == REQUEST_USAGE || kind == REQUEST_DESTROY)
        return 0;
    error_set(err, "session %s is paused by its client", session->job.id.text);
    return error_classify(err, ERROR_PAUSED, REMEDY_NONE, NULL);
}

static int join_port(struct job *job, uint64_t port, const struct message_fds *fds,
                     struct error *err)
{
    if (fds->count != 1 || !port || port > UINT16_MAX)
        return error_set(err, "the request has no socket or no port");
    if (job->cut_ms)
        return error_set(err, "this session's network was cut by cordon pause");
    return inbound_connect(&job->inbound, job->boundary, (uint16_t)port, fds->fds[0], err);
}

/* These are done at once, and all get the same answer. */
static int take_brief_request(struct session *session, struct caller *caller, uint64_t number,
                              const struct message_fds *fds, struct error *err)
{
    struct boundary *boundary = session->job.boundary;
    if ((caller->kind == REQUEST_PAUSE && session_pause(session, err) < 0) ||
        (caller->kind == REQUEST_PORT && join_port(&session->job, number, fds, err) < 0) ||
        (caller->kind == REQUEST_USAGE && boundary->kind->sample(boundary, err) < 0))
        return -1;
    if (caller->kind == REQUEST_RESUME)
        session_resume(session);
    const struct boundary_usage *usage = &boundary->usage;
    caller_answer(caller,
                  &(struct answer){ .limits = session->plan.limits,
                                    .usage = { usage->cpu_ms, usage->memory, usage->files } });
    return 0;
}

static int take_request(struct session *session, struct caller *caller, struct wire_request request,
                        struct message_fds *fds, struct error *err)
{
    if (request.version != WIRE_VERSION || !fds->count)
        return error_set(err, OTHER_VERSION);
    AUTO_CLOSE int details = fds->fds[0];
    memmove(fds->fds, fds->fds + 1, --fds->count * sizeof(int));
    caller->kind = request.kind;
    if (details_read(details, &session->plan.outputs, &caller->details, err) < 0 ||
        heed_session(session, caller, err) < 0 || heed_pause(session, caller, err) < 0)
        return -1;
    if (request.kind == REQUEST_EXEC || has_entered(caller) || caller->details.destination)
        job_refresh(&session->job);
    switch (request.kind) {
    case REQUEST_EXEC:
        return call_start(session, caller, request.number, fds, err);
    case REQUEST_ENTER:
    case REQUEST_RETURN:
        return take_entry(session, caller, request.number, fds, err);
    case REQUEST_CHANGES:
    case REQUEST_RELEASE:
        return fetch_start(session, caller, err);
    case REQUEST_READ:
        return read_start(session, caller, err);
    case REQUEST_FOLDER:
        review_tell_folder(session, caller);
        return 0;
    case REQUEST_REVIEW:
    case REQUEST_APPLY:
        return review_start(session, caller, err);
    case REQUEST_DESTROY:
        return take_stop(session, caller, request.number, err);
    case REQUEST_NOTE_INPUTS:
        /* What was put is an input like the first ones: no output unless it changes. */
        leave_out_projects_files(session, &caller->details.inputs);
        manifest_merge(&session->job.inputs.manifest, &caller->details.inputs);
        job_note_for_rescue(&session->job);
        caller_answer(caller, &(struct answer){ 0 });
        return 0;
    default:
        return take_brief_request(session, caller, request.number, fds, err);
    }
}

bool caller_hear(struct session *session, struct caller *caller)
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
        hear_during_call(session, caller, left ? NULL : &request);
    else if (session->fetch.caller == caller)
        fetch_cancel(&session->fetch);
    else if (!left && !caller->kind && take_request(session, caller, request, &fds, &err) < 0)
        caller_refuse(caller, &err);
    message_fds_close(&fds);
    return !session->ended_by;
}

void callers_sweep(struct session *session)
{
    size_t kept = 0;
    VECTOR_EACH (each, &session->callers) {
        struct caller *caller = *each;
        if (caller->kind)
            session->active_at = clock_steady_ms();
        if (caller->fd >= 0 || caller->call.number || session->fetch.caller == caller) {
            session->callers.items[kept++] = caller;
            continue;
        }
        details_free(&caller->details);
        close_fd(&caller->copy_fd);
        buffer_free(&caller->call.last_words);
        free(caller);
    }
    session->callers.count = kept;
}
