#include "job/session/keeper.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "job/steps.h"

enum own_wait {
    WAIT_LISTENER,
    WAIT_LIFELINE,
    WAIT_FETCH,
    WAIT_CALLERS
};

#define MOST_WAITS (WAIT_CALLERS + MOST_CALLS + MUX_MOST_WAITS)
/* More than the channel can hold when the job ends. */
#define LAST_ROUNDS 64

static struct keeper *keeper_of(struct attendant *attendant)
{
    return (struct keeper *)attendant;
}

bool keeper_end(struct keeper *keeper, const char *ended_by, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *reason = xvformat(format, arguments);
    va_end(arguments);
    keeper->ended_by = ended_by;
    keeper->job.outcome = (struct outcome){ OUTCOME_KILLED, -1, SIGKILL };
    error_set(&keeper->job.outcome.reason, "%s", reason);
    return false;
}

static int begin(struct attendant *self, int to_job, int from_job, struct error *err)
{
    struct keeper *keeper = keeper_of(self);
    struct mux_hooks hooks = call_hooks;
    hooks.context = keeper;
    if (!(keeper->mux = mux_new((struct stream_ends){ from_job, to_job }, hooks)))
        return error_errno(err, "open the session's channel");
    return callers_listen(keeper, err);
}

/* New requests wait while the job is frozen. Until it is ready, the starter is the lifeline. */
static size_t list_waits(struct attendant *self, struct pollfd *waits, uint64_t *wake_at)
{
    struct keeper *keeper = keeper_of(self);
    bool frozen = keeper->fetch.caller, has_room = keeper->callers.count < MOST_CALLS;
    int lifeline = keeper->starter_fd >= 0 ? keeper->starter_fd : keeper->terms.lifeline_fd;
    waits[WAIT_LISTENER] = (struct pollfd){ has_room ? keeper->listener_fd : -1, POLLIN, 0 };
    waits[WAIT_LIFELINE] = (struct pollfd){ lifeline, POLLRDHUP, 0 };
    waits[WAIT_FETCH] = (struct pollfd){ frozen ? keeper->fetch.done_fd : -1, POLLIN, 0 };
    size_t count = WAIT_CALLERS;
    VECTOR_EACH (each, &keeper->callers) {
        const struct caller *caller = *each;
        waits[count++] = (struct pollfd){ caller->kind || !frozen ? caller->fd : -1, POLLIN, 0 };
        if (caller->call.number && !frozen)
            *wake_at = MIN(*wake_at, caller->call.deadline);
    }
    keeper->polled_callers = keeper->callers.count;
    return keeper->mute_until ? count : count + mux_waits(keeper->mux, waits + count);
}

/* When the channel ends, the boundary is about to say why. */
static bool move_channel(struct keeper *keeper, const struct pollfd *waits, size_t count)
{
    struct error err;
    if (keeper->mute_until)
        return clock_steady_ms() < keeper->mute_until ||
               keeper_end(keeper, NULL, "stopped the session, as its channel was closed");
    int going = mux_move(keeper->mux, waits, count, &err);
    if (going <= 0)
        keeper->mute_until = clock_steady_ms() + STEWARD_PATIENCE_MS;
    return going >= 0 || keeper_end(keeper, NULL, "stopped the session: %s", err.text);
}

static void greet_starter(struct keeper *keeper)
{
    json_t *answer = answer_new(0);
    json_object_set_new(answer, "id", json_string(keeper->job.id.text));
    wire_reply(keeper->starter_fd, (struct wire_reply){ .kind = REPLY_ANSWER }, answer);
    close_fd(&keeper->starter_fd);
    keeper->active_at = clock_steady_ms();
}

static bool attend_callers(struct keeper *keeper, const struct pollfd *waits)
{
    for (size_t i = 0; i < keeper->polled_callers; i++) {
        struct caller *caller = keeper->callers.items[i];
        bool may_ask = caller->kind || !keeper->fetch.caller;
        if (waits[i].revents && caller->fd >= 0 && may_ask && !caller_hear(keeper, caller))
            return false;
        if (caller->call.number && !keeper->fetch.caller &&
            !call_attend(keeper, caller, clock_steady_ms()))
            return false;
    }
    callers_sweep(keeper);
    return true;
}

static bool attend(struct attendant *self, const struct pollfd *waits, size_t count)
{
    struct keeper *keeper = keeper_of(self);
    size_t own = WAIT_CALLERS + keeper->polled_callers;
    if (waits[WAIT_LIFELINE].revents) {
        /* An owner ends its sessions so, and like `session stop` that keeps nothing unasked. */
        keeper->plan.outputs.quarantine = false;
        return keeper_end(keeper, "owner", "stopped the session, as its owner has left");
    }
    if (!move_channel(keeper, waits + own, count - own))
        return false;
    if (!keeper->ready)
        return true;
    if (keeper->starter_fd >= 0)
        greet_starter(keeper);
    if (waits[WAIT_FETCH].revents)
        fetch_finish(keeper);
    if (!keeper->mute_until)
        calls_heed_memory_kills(keeper);
    if (!attend_callers(keeper, waits + WAIT_CALLERS))
        return false;
    if (waits[WAIT_LISTENER].revents)
        callers_accept(keeper);
    return keeper->callers.count || clock_steady_ms() - keeper->active_at < keeper->terms.idle_ms ||
           keeper_end(keeper, "idle",
                      "stopped the session after %s with no request; raise it with --idle-timeout",
                      limit_format(LIMIT_TIMEOUT, keeper->terms.idle_ms).text);
}

static void withdraw(struct attendant *self)
{
    struct keeper *keeper = keeper_of(self);
    if (!keeper->fetch.caller)
        return;
    fetch_cancel(&keeper->fetch);
    fetch_finish(keeper);
}

/* Corrects what the boundary's figures would say of a job that is no session. */
static void settle_memory(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    struct boundary_usage *usage = &job->boundary->usage;
    bool died =
        job->outcome.status == OUTCOME_SIGNALED ||
        (job->outcome.status == OUTCOME_KILLED && !keeper->ended_by && !job->interrupted_by);
    job->hit[LIMIT_MEMORY] |= died && usage->memory_kills > keeper->memory_kills;
    keeper->hit[LIMIT_MEMORY] |= usage->memory_kills > 0;
    if (usage->hit[LIMIT_DISK] && memory_bounds_files(keeper)) {
        usage->hit[LIMIT_DISK] = job->hit[LIMIT_DISK] = false;
        keeper->hit[LIMIT_MEMORY] = true;
    }
}

/* What the commands wrote last still reaches those who read it. */
static void collect(struct attendant *self)
{
    struct keeper *keeper = keeper_of(self);
    AUTO_FREE struct pollfd *waits = xcalloc(MUX_MOST_WAITS, sizeof(*waits));
    struct error unused;
    for (int round = 0; keeper->mux && round < LAST_ROUNDS; round++) {
        size_t count = mux_waits(keeper->mux, waits);
        if (poll(waits, count, 0) <= 0 || mux_move(keeper->mux, waits, count, &unused) <= 0)
            break;
    }
    if (keeper->mux)
        mux_free(keeper->mux);
    keeper->mux = NULL;
    struct outcome *outcome = &keeper->job.outcome;
    if (outcome->status == OUTCOME_SIGNALED)
        error_set(&outcome->reason, "the session ended, as its own process %s was killed",
                  STEWARD_PATH);
    if (keeper->job.boundary)
        settle_memory(keeper);
}

static void add_to_record(struct attendant *self, json_t *record)
{
    struct keeper *keeper = keeper_of(self);
    VECTOR_EACH (caller, &keeper->callers)
        if ((*caller)->call.number)
            call_cut_short(keeper, *caller);
    history_write(keeper, record);
    json_t *limits = json_object_get(record, "limits");
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        if (keeper->hit[limit])
            json_object_set_new(json_object_get(limits, limit_kinds[limit].key), "hit",
                                json_true());
}

static void take_notice(void *context, const char *text)
{
    struct keeper *keeper = context;
    json_t *answer = keeper->starter_fd < 0 ? keeper->last_answer : answer_new(0);
    answer_add_notice(answer, text);
    if (keeper->starter_fd >= 0)
        wire_reply(keeper->starter_fd, (struct wire_reply){ .kind = REPLY_NOTICE }, answer);
}

/* Whoever has not asked yet finds the socket closed, and then reads the record. */
static void answer_all(struct keeper *keeper, int status)
{
    json_object_set_new(keeper->last_answer, "status", json_integer(status));
    callers_stop_listening(keeper);
    if (keeper->starter_fd >= 0)
        wire_reply(keeper->starter_fd, (struct wire_reply){ .kind = REPLY_ANSWER },
                   answer_new(STATUS_FAILED));
    VECTOR_EACH (each, &keeper->callers) {
        struct caller *caller = *each;
        if (caller->fd < 0 || !caller->kind)
            continue;
        json_t *answer = json_deep_copy(keeper->last_answer);
        if (caller->call.number) {
            notify(&(struct notifier){ answer_add_notice, answer },
                   "session %s has ended; start another", keeper->job.id.text);
            json_object_update_new(answer, json_pack("{si s[] sb}", "status",
                                                     outcome_exit_status(&caller->call.outcome),
                                                     "connections", "ended", true));
            call_add_facts(&caller->call, answer);
        } else {
            json_object_set(answer, "record", keeper->job.record);
        }
        caller_answer(caller, answer);
    }
}

static int add_steward(struct plan *plan, struct error *err)
{
    AUTO_FREE char *found = helper_path("cordon-steward", err);
    if (!found)
        return -1;
    struct path_grant steward = { .source = realpath(found, NULL), .target = (char *)STEWARD_PATH };
    struct stat status;
    if (!(steward.given = steward.source) || stat(steward.source, &status) < 0) {
        free(steward.source);
        return error_errno(err, "find %s", found);
    }
    steward.device = status.st_dev;
    steward.inode = status.st_ino;
    *VECTOR_ADD(&plan->mounts) = steward;
    return 0;
}

/* This process ends next, so it frees nothing, and may add to its copy of the plan. */
void keeper_run(const struct job_order *given, const struct session_terms *terms, int starter_fd)
{
    static struct keeper keeper;
    keeper = (struct keeper){
        .attendant = { MOST_WAITS, begin, list_waits, attend, withdraw, collect, add_to_record },
        .terms = *terms,
        .starter_fd = starter_fd,
        .sessions_fd = -1,
        .listener_fd = -1,
        .history = { json_array(), json_array() },
        .last_answer = answer_new(0),
    };
    static struct strings command;
    static struct error refusal;
    static struct notifier notifier = { take_notice, &keeper };
    struct job_order order = *given;
    strings_add(&command, STEWARD_PATH);
    order.command = &command;
    order.notifier = &notifier;
    order.attendant = &keeper.attendant;
    order.console = (struct console_options){ -1, { -1, -1 }, true, given->console.log_fd };
    if (given->plan) {
        keeper.plan = *given->plan;
        order.refusal = &refusal;
        order.signal_fd = job_open_signals(&refusal);
        bool ready = order.signal_fd >= 0 && add_steward(&keeper.plan, &refusal) == 0;
        order.plan = ready ? &keeper.plan : NULL;
    }
    job_run(&order, &keeper.job);
    answer_all(&keeper, job_conclude(&keeper.job));
    job_free(&keeper.job);
}
