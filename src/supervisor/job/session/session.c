#include "supervisor/job/session/session.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "supervisor/job/steps.h"

/* A session is at work if it uses a CPU for more than one in this many parts of its idle time. */
#define BUSY_SHARE 10

/* More than the channel can hold when the job ends. */
#define LAST_ROUNDS 64

bool session_end(struct session *session, const char *ended_by, const char *format, ...)
{
    FORMATTED(reason, format);
    session->ended_by = ended_by;
    outcome_set_killed(&session->job.outcome, SIGKILL, "%s", reason);
    return false;
}

void session_stop(struct session *session, json_t *facts)
{
    session->job.outcome.status = OUTCOME_EXITED;
    session->job.outcome.exit_code = 0;
    session->ended_by = "stop";
    history_add(session, "stop", clock_wall_ms(), facts);
}

/* This is how an owner ends its sessions. A served sandbox's files end with it, but for a
 * project's. */
static void heed_lifeline(struct session *session, int fd)
{
    char farewell = 0;
    recv(fd, &farewell, sizeof(farewell), MSG_DONTWAIT);
    session->plan.outputs.quarantine &= session->plan.project.top || !session->plan.for_server;
    if (farewell == FAREWELL_STOP)
        session_stop(session, json_pack("{s[]}", "allowed"));
    else if (farewell == FAREWELL_EXPIRED)
        session_end(session, "expiry", "stopped the session at the timeout that its client set");
    else
        session_end(session, "owner", "stopped the session, as its owner has left");
}

int session_begin(struct session *session, int to_job, int from_job, struct error *err)
{
    struct mux_hooks hooks = call_hooks;
    hooks.context = session;
    if (!(session->mux = mux_new((struct stream_ends){ from_job, to_job }, hooks)))
        return error_errno(err, "open the session's channel");
    return callers_listen(session, err);
}

/* New requests wait while the job is frozen. Until it is ready, the starter is the lifeline. */
size_t session_waits(struct session *session, struct pollfd *waits, uint64_t *wake_at)
{
    bool frozen = fetch_freezes(session), has_room = session->callers.count < MOST_CALLS;
    int lifeline =
        session->starter_fd >= 0 ? session->starter_fd : session->job.options.lifeline_fd;
    waits[WAIT_LISTENER] = (struct pollfd){ has_room ? session->listener_fd : -1, POLLIN, 0 };
    waits[WAIT_LIFELINE] =
        (struct pollfd){ lifeline, session->has_offered ? POLLIN : POLLRDHUP, 0 };
    waits[WAIT_FETCH] =
        (struct pollfd){ session->fetch.caller ? session->fetch.done_fd : -1, POLLIN, 0 };
    size_t count = WAIT_CALLERS;
    VECTOR_EACH (each, &session->callers) {
        const struct caller *caller = *each;
        waits[count++] = (struct pollfd){ caller->kind || !frozen ? caller->fd : -1, POLLIN, 0 };
        call_terminal_waits(caller->call.terminal, waits + count);
        count += CALLER_WAITS - 1;
        if (caller->call.number && !session_stands_still(session))
            *wake_at = MIN(*wake_at, call_wake_at(&caller->call));
    }
    session->polled_callers = session->callers.count;
    return session->mute_until ? count : count + mux_waits(session->mux, waits + count);
}

/* When the channel closes, the session waits a moment for the boundary to report the cause. */
static bool move_channel(struct session *session, const struct pollfd *waits, size_t count)
{
    struct error err;
    if (session->mute_until)
        return clock_steady_ms() < session->mute_until ||
               session_end(session, NULL, "stopped the session, as its channel was closed");
    int going = mux_move(session->mux, waits, count, &err);
    if (going <= 0)
        session->mute_until = clock_steady_ms() + RUNNER_PATIENCE_MS;
    return going >= 0 || session_end(session, NULL, "stopped the session: %s", err.text);
}

/* A starter that was not answered would wait for ever. */
static bool greet_starter(struct session *session)
{
    bool offers = session->job.options.is_prepared;
    if (offers && session->has_offered)
        return true;
    if (wire_reply(session->starter_fd, (struct wire_reply){ .kind = REPLY_ANSWER },
                   &(struct answer){ .result.id = session->job.id }) < 0)
        return session_end(session, "owner",
                           "stopped the session, as its starter could not be answered");
    session->has_offered = offers;
    if (!offers)
        close_fd(&session->starter_fd);
    session->active_at = clock_steady_ms();
    return true;
}

static bool attend_callers(struct session *session, const struct pollfd *waits)
{
    for (size_t i = 0; i < session->polled_callers; i++) {
        struct caller *caller = session->callers.items[i];
        bool may_ask = caller->kind || !fetch_freezes(session);
        const struct pollfd *own = waits + i * CALLER_WAITS;
        if (own[0].revents && caller->fd >= 0 && may_ask && !caller_hear(session, caller))
            return false;
        if (caller->call.terminal && (own[1].revents || own[2].revents))
            call_terminal_move(caller->call.terminal);
        if (caller->call.number && !session_stands_still(session) &&
            !call_attend(session, caller, clock_steady_ms()))
            return false;
    }
    callers_sweep(session);
    return true;
}

/* Work in the background counts as use, and a server that only waits does not. */
static bool is_idle(struct session *session)
{
    uint64_t now = clock_steady_ms(), cpu_ms = session->job.boundary->usage.cpu_ms;
    uint64_t idle_ms = session->job.options.idle_ms;
    if (session->measured_from != session->active_at) {
        session->measured_from = session->active_at;
        session->cpu_ms_then = cpu_ms;
    }
    if (cpu_ms > session->cpu_ms_then + idle_ms / BUSY_SHARE)
        session->active_at = now;
    return !session->callers.count && !session->has_offered && now - session->active_at >= idle_ms;
}

bool session_attend(struct session *session, const struct pollfd *waits, size_t count)
{
    size_t own = WAIT_CALLERS + CALLER_WAITS * session->polled_callers;
    if (waits[WAIT_LIFELINE].revents && session->has_offered) {
        if (!session_heed_claim(session))
            return false;
    } else if (waits[WAIT_LIFELINE].revents) {
        heed_lifeline(session, waits[WAIT_LIFELINE].fd);
        return false;
    }
    if (!move_channel(session, waits + own, count - own))
        return false;
    if (!session->ready)
        return true;
    if (session->starter_fd >= 0 && !greet_starter(session))
        return false;
    if (waits[WAIT_FETCH].revents)
        fetch_finish(session);
    if (!session->mute_until)
        calls_heed_memory_kills(session);
    if (!attend_callers(session, waits + WAIT_CALLERS))
        return false;
    if (waits[WAIT_LISTENER].revents)
        callers_accept(session);
    uint64_t idle_ms = session->job.options.idle_ms;
    if (!is_idle(session))
        return true;
    session_end(session, "idle", "stopped the session after %s with no request",
                limit_format(LIMIT_TIMEOUT, idle_ms).text);
    error_classify(&session->job.outcome.reason, ERROR_LIMIT, REMEDY_RAISE_LIMIT, "idle-timeout");
    return false;
}

void session_withdraw(struct session *session)
{
    if (session->paused_at)
        session->job.boundary->kind->thaw(session->job.boundary);
    if (!session->fetch.caller)
        return;
    fetch_cancel(&session->fetch);
    fetch_finish(session);
}

/* In a session, a kill at the memory limit ends only a command, and files can meet that limit too.
 */
static void settle_memory(struct session *session)
{
    struct job *job = &session->job;
    struct boundary_usage *usage = &job->boundary->usage;
    bool died =
        job->outcome.status == OUTCOME_SIGNALED ||
        (job->outcome.status == OUTCOME_KILLED && !session->ended_by && !job->interrupted_by);
    job->hit[LIMIT_MEMORY] |= died && usage->memory_kills > session->memory_kills;
    session->hit[LIMIT_MEMORY] |= usage->memory_kills > 0;
    if (usage->hit[LIMIT_DISK] && memory_bounds_files(session)) {
        usage->hit[LIMIT_DISK] = job->hit[LIMIT_DISK] = false;
        session->hit[LIMIT_MEMORY] = true;
    }
}

/* What the commands wrote last still reaches those who read it. */
void session_collect(struct session *session)
{
    AUTO_FREE struct pollfd *waits = xcalloc(MUX_MOST_WAITS, sizeof(*waits));
    struct error unused;
    for (int round = 0; session->mux && round < LAST_ROUNDS; round++) {
        size_t count = mux_waits(session->mux, waits);
        if (poll(waits, count, 0) <= 0 || mux_move(session->mux, waits, count, &unused) <= 0)
            break;
    }
    VECTOR_EACH (caller, &session->callers)
        if ((*caller)->call.terminal)
            call_terminal_move((*caller)->call.terminal);
    if (session->mux)
        mux_free(session->mux);
    session->mux = NULL;
    struct outcome *outcome = &session->job.outcome;
    if (outcome->status == OUTCOME_SIGNALED)
        error_set(&outcome->reason, "the session ended, as its own process %s was killed",
                  RUNNER_PATH);
    if (session->job.boundary)
        settle_memory(session);
}

void session_add_to_record(struct session *session, json_t *record)
{
    VECTOR_EACH (caller, &session->callers)
        if ((*caller)->call.number)
            call_cut_short(session, *caller);
    history_write(session, record);
    json_t *limits = json_object_get(record, "limits");
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        if (session->hit[limit])
            json_object_set_new(json_object_get(limits, limit_kinds[limit].key), "hit",
                                json_true());
}

/* Until the session is ready, its starter hears of each event at once. */
static void pass_on_event(void *context, const struct event *event)
{
    struct session *session = context;
    AUTO_ANSWER struct answer early = { 0 };
    struct notifier notifier =
        answer_notifier(session->starter_fd < 0 ? &session->last_answer : &early);
    notify_send(&notifier, *event);
    if (early.events)
        wire_reply(session->starter_fd, (struct wire_reply){ .kind = REPLY_EVENTS }, &early);
}

static void answer_cut_call(const struct session *session, struct caller *caller)
{
    AUTO_ANSWER struct answer answer = { .events = json_copy(session->last_answer.events) };
    struct notifier notifier = answer_notifier(&answer);
    notify_event(&notifier, (struct event){ .remedy = REMEDY_START_ANOTHER },
                 "session %s has ended", session->job.id.text);
    call_fill_result(&caller->call, &answer.result);
    answer.result.parts[RESULT_CONNECTIONS] = json_array();
    answer.result.session_ended = true;
    caller_answer(caller, &answer);
}

/* Whoever has not asked yet finds the socket closed, and then reads the record. */
static void answer_all(struct session *session)
{
    struct sandbox_result *result = &session->last_answer.result;
    job_fill_result(&session->job, result);
    callers_stop_listening(session);
    if (session->starter_fd >= 0)
        wire_reply(session->starter_fd, (struct wire_reply){ .kind = REPLY_ANSWER },
                   &(struct answer){ .result = { .status = STATUS_FAILED,
                                                 .cleanup = result->cleanup,
                                                 .error = session->job.outcome.reason } });
    /* A session's end gives its record alone, which has these and the outcome. */
    for (int part = RESULT_CONNECTIONS; part <= RESULT_OUTPUTS; part++) {
        json_decref(result->parts[part]);
        result->parts[part] = NULL;
    }
    result->has_outcome = false;
    VECTOR_EACH (each, &session->callers) {
        struct caller *caller = *each;
        if (caller->fd >= 0 && caller->call.number)
            answer_cut_call(session, caller);
        else if (caller->fd >= 0 && caller->kind)
            caller_answer(caller, &session->last_answer);
    }
}

static int add_runner(struct plan *plan, struct error *err)
{
    AUTO_FREE char *found = helper_path("cordon-runner", err);
    if (!found)
        return -1;
    struct path_grant runner = { .source = realpath(found, NULL), .target = (char *)RUNNER_PATH };
    struct stat status;
    if (!(runner.given = runner.source) || stat(runner.source, &status) < 0) {
        free(runner.source);
        return error_errno(err, "find %s", found);
    }
    runner.device = status.st_dev;
    runner.inode = status.st_ino;
    *VECTOR_ADD(&plan->mounts) = runner;
    return 0;
}

/* This process ends next, so it frees little, and may add to its copy of the plan. */
void session_run(const struct sandbox_options *given, int starter_fd)
{
    static struct session session;
    session = (struct session){
        .starter_fd = starter_fd,
        .sessions_fd = -1,
        .listener_fd = -1,
        .history = { json_array(), json_array() },
    };
    static struct strings words;
    static struct error refusal;
    static const struct sandbox_command runner = { .words = &words, .capture = true };
    static const struct notifier notifier = { pass_on_event, &session };
    struct sandbox_options options = *given;
    strings_add(&words, RUNNER_PATH);
    options.only_command = &runner;
    options.notifier = &notifier;
    options.signal_fd = -1;
    if (given->plan) {
        session.plan = *given->plan;
        options.refusal = &refusal;
        options.signal_fd = signals_open(&refusal);
        bool ready = options.signal_fd >= 0 && add_runner(&session.plan, &refusal) == 0;
        options.plan = ready ? &session.plan : NULL;
    }
    job_create(&session.job, &options, &session);
    job_exec(&session.job);
    job_destroy(&session.job);
    job_conclude(&session.job);
    reviews_remove(&session);
    answer_all(&session);
    job_free(&session.job);
}
