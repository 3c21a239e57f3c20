/* One command of a session, from the supervisor's side. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/cpu_wait.h"
#include "base/path.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"

#define SHORTEST_EXCUSE_MS 20
#define MOST_ERRNO 4095
#define LONGEST_SHOWN_WORD 2000

static struct caller *find_call(const struct session *session, uint16_t number)
{
    VECTOR_EACH (caller, &session->callers)
        if (number && (*caller)->call.number == number)
            return *caller;
    return NULL;
}

static uint64_t runner_deadline(const struct session *session)
{
    uint64_t millicpus = MIN(session->plan.limits.of[LIMIT_CPUS], 1000);
    return clock_steady_ms() + (uint64_t)RUNNER_PATIENCE_MS * 1000 / millicpus;
}

static void send_order(struct session *session, const struct call *call, enum note_kind kind,
                       int value)
{
    struct note note = { kind, call->number, value, call->serial };
    mux_note(session->mux, &note, sizeof(note));
}

static void send_word(struct session *session, const char *word)
{
    AUTO_BUFFER struct buffer note = { 0 };
    for (size_t at = 0, size = strlen(word) + 1, piece; at < size; at += piece) {
        piece = MIN(size - at, MUX_LONGEST_DATA - sizeof(struct note));
        note.size = 0;
        buffer_add(&note, &(struct note){ .kind = NOTE_WORDS }, sizeof(struct note));
        buffer_add(&note, word + at, piece);
        mux_note(session->mux, note.data, note.size);
    }
}

static void catch_up(struct session *session)
{
    struct error told_by_the_next_sample;
    session->job.boundary->kind->catch_up(session->job.boundary, &told_by_the_next_sample);
    calls_heed_memory_kills(session);
}

/* A TERM that the request or the session sets stays. */
static void order_terminal(struct session *session, struct details *details)
{
    struct {
        struct note note;
        struct terminal_order order;
    } message = { { .kind = NOTE_TERMINAL }, details->terminal };
    message.order.lacks_signals = strcmp(session->plan.isolation, "gvisor") == 0;
    mux_note(session->mux, &message, sizeof(message.note) + sizeof(message.order));
    VECTOR_EACH (granted, &session->plan.env)
        if (strcmp(granted->name, "TERM") == 0)
            return;
    const char *name = *details->terminal_name ? details->terminal_name : NULL;
    strings_take(&details->variables, xformat("TERM=%s", job_terminal_name(&session->job, name)));
}

int call_start(struct session *session, struct caller *caller, uint64_t timeout_ms,
               struct message_fds *streams, struct error *err)
{
    struct details *details = &caller->details;
    if (!details->arguments.count || streams->count < 2 || streams->count > 3)
        return error_set(err, "the request has no command or no streams");
    if (job_vet_words(&session->job, &details->arguments, err) < 0 ||
        job_vet_words(&session->job, &details->variables, err) < 0)
        return -1;
    struct call_terminal *terminal = NULL;
    if (details->terminal.streams &&
        !(terminal = call_terminal_open(&details->terminal, streams, err)))
        return -1;
    if (terminal)
        order_terminal(session, details);
    bool refills = session->plan.output_is_default &&
                   (session->plan.for_server || details->terminal.streams & 1U << STDIN_FILENO);
    /* Earlier kills and limits must not be blamed on this command. */
    catch_up(session);
    do
        session->serial++;
    while (!(uint16_t)session->serial || find_call(session, (uint16_t)session->serial));
    caller->call =
        (struct call){ .number = (uint16_t)session->serial,
                       .serial = session->serial,
                       .timeout_ms = timeout_ms,
                       .started_ms = clock_wall_ms(),
                       .cpu_before_ms = session->job.boundary->usage.cpu_ms,
                       .deadline = deadline_start(timeout_ms),
                       .allowance = { session->plan.limits.of[LIMIT_OUTPUT], .refills = refills },
                       .terminal = terminal,
                       .outcome.exit_code = -1 };
    for (size_t i = 0; i < streams->count; i++)
        mux_open(session->mux, (struct stream_opening){ (uint16_t)i, caller->call.number },
                 i ? (struct stream_ends){ -1, streams->fds[i] }
                   : (struct stream_ends){ streams->fds[i], -1 });
    streams->count = 0;
    const char *given = details->folder ? details->folder : "";
    AUTO_FREE char *folder = !details->folder || *given == '/'
                                 ? xstrdup(given)
                                 : path_join(plan_workspace(&session->plan), given);
    AUTO_FREE char *variable = xformat("PWD=%s", folder);
    send_word(session, folder);
    VECTOR_EACH (word, &details->arguments)
        send_word(session, *word);
    VECTOR_EACH (word, &details->variables)
        send_word(session, *word);
    if (details->folder)
        send_word(session, variable);
    send_order(session, &caller->call, NOTE_START, (int)details->arguments.count);
    return 0;
}

static void stop_tree(struct session *session, struct call *call)
{
    call->stopping = true;
    call->runner_due_at = runner_deadline(session);
    send_order(session, call, NOTE_END_TREE, 0);
}

static void stop_on_signal(struct session *session, struct call *call, int signal)
{
    outcome_set_killed(&call->outcome, signal, "stopped the command on SIG%s",
                       sigabbrev_np(signal));
    stop_tree(session, call);
}

static void stop_at_limit(struct session *session, struct call *call, enum limit limit)
{
    bool is_own = limit == LIMIT_TIMEOUT;
    if (call->stopping)
        return;
    AUTO_FREE char *name =
        is_own ? xstrdup("its timeout") : xformat("the session's %s limit", limit_kinds[limit].key);
    outcome_set_limit(
        &call->outcome, limit, "stopped the command at %s (%s), and the session goes on", name,
        limit_format(limit, is_own ? call->timeout_ms : session->plan.limits.of[limit]).text);
    session->hit[limit] |= !is_own;
    stop_tree(session, call);
}

/* The kernel counts kills, and does not say whose process it was. A command that runs alone is
 * taken for the cause. Among several, each one's own end shows whether it was killed. So does
 * that of an entered shell, which must outlast a build that took too much. */
void calls_heed_memory_kills(struct session *session)
{
    uint64_t kills = session->job.boundary->usage.memory_kills;
    struct caller *last = NULL;
    size_t running = 0;
    if (kills == session->memory_kills)
        return;
    session->memory_kills = kills;
    VECTOR_EACH (caller, &session->callers) {
        if (!(*caller)->call.number)
            continue;
        last = *caller;
        last->call.saw_memory_kill = true;
        running++;
    }
    if (running == 1 && !has_entered(last))
        stop_at_limit(session, &last->call, LIMIT_MEMORY);
    session->untold_kill |= !running;
}

void call_signal(struct session *session, struct caller *caller, int signal)
{
    struct call *call = &caller->call;
    if (call->ended && call->terminal)
        call_terminal_leave(call->terminal);
    if (call->ended)
        mux_drop(session->mux, call->number);
    if (call->ended || call->stopping)
        return;
    if (deadline_forwards(&call->deadline, signal))
        send_order(session, call, NOTE_SIGNAL, signal);
    else
        stop_on_signal(session, call, signal);
}

void call_pass_signal(struct session *session, const struct call *call, int signal)
{
    if (!call->ended && !call->stopping)
        send_order(session, call, NOTE_SIGNAL, signal);
}

void calls_postpone(struct session *session, uint64_t frozen_ms)
{
    VECTOR_EACH (caller, &session->callers) {
        deadline_postpone(&(*caller)->call.deadline, frozen_ms);
        (*caller)->call.runner_due_at += frozen_ms;
    }
}

static bool take_end(const struct caller *caller, struct note note, struct outcome *outcome)
{
    bool is_errno = note.value >= 1 && note.value <= MOST_ERRNO;
    if (note.kind == NOTE_ENDED && WIFEXITED(note.value)) {
        *outcome = (struct outcome){ OUTCOME_EXITED, WEXITSTATUS(note.value) };
    } else if (note.kind == NOTE_ENDED) {
        *outcome = (struct outcome){ OUTCOME_SIGNALED, -1, WTERMSIG(note.value) };
        return outcome->signal < NSIG;
    } else if (is_errno && note.kind == NOTE_NOT_STARTED) {
        outcome_set_not_started(outcome, caller->details.arguments.items[0], note.value);
    } else if (is_errno && note.kind == NOTE_NO_FOLDER && caller->details.folder) {
        errno = note.value;
        error_errno(&outcome->reason, "start in %s%s", caller->details.folder,
                    *caller->details.folder == '/' ? "" : " of the workspace");
        error_classify(&outcome->reason, ERROR_USAGE, REMEDY_OTHER_WORKDIR, NULL);
    } else {
        return false;
    }
    return true;
}

/* Notes about unknown calls are ignored: one may have been on its way when its call ended. */
static bool hear(void *context, const char *data, size_t size)
{
    struct session *session = context;
    struct note note;
    if (size != sizeof(note))
        return false;
    memcpy(&note, data, sizeof(note));
    session->ready |= note.kind == NOTE_READY;
    struct caller *caller = find_call(session, note.call);
    struct call *call = caller ? &caller->call : NULL;
    if (call && note.kind == NOTE_TREE_GONE)
        call->tree_gone = true;
    if (!call || call->ended || note.kind == NOTE_TREE_GONE)
        return true;
    if (note.kind == NOTE_STARTED) {
        if (!call->started)
            wire_reply(caller->fd, (struct wire_reply){ REPLY_STARTED, .pid = note.value }, NULL);
        return call->started = true;
    }
    call->input_read = note.number;
    if (note.kind == NOTE_READING) {
        if (!call->terminal || call->terminal->to_job < 0)
            wire_reply(caller->fd, (struct wire_reply){ REPLY_READING, note.number }, NULL);
        return true;
    }
    struct outcome outcome = { .exit_code = -1 };
    if (!take_end(caller, note, &outcome))
        return false;
    if (!call->stopping)
        call->outcome = outcome;
    call->ended = true;
    call->wall_ms = clock_steady_ms() - call->deadline.began_ms;
    call->runner_due_at = runner_deadline(session);
    return true;
}

static size_t admit(void *context, const struct stream_opening *opening, const char *data,
                    size_t size)
{
    struct session *session = context;
    struct caller *caller = find_call(session, opening->port);
    if (!caller)
        return 0;
    struct call *call = &caller->call;
    if (caller->kind == REQUEST_READ)
        call->allowance.limit = call->allowance.used + read_room(session);
    size_t allowed = allowance_take(&call->allowance, size);
    if (allowed < size) {
        size = allowed;
        call->printed_too_much = true;
        if (caller->kind == REQUEST_READ && !call->stopping)
            stop_tree(session, call);
        stop_at_limit(session, call, LIMIT_OUTPUT);
    }
    /* What the runner's own commands print is frames or a file, which a record should not quote. */
    if (!size || strcmp(caller->details.arguments.items[0], RUNNER_PATH) == 0)
        return size;
    transcript_add(&session->job.console.streams[opening->kind == STDERR_FILENO].transcript, data,
                   size);
    struct buffer *words = &call->last_words;
    size_t kept = MIN(size, TRANSCRIPT_TAIL);
    buffer_add(words, data + size - kept, kept);
    buffer_drop(words, words->size - MIN(words->size, TRANSCRIPT_TAIL));
    return size;
}

const struct mux_hooks call_hooks = { .hear = hear, .admit = admit };

void call_fill_result(const struct call *call, struct sandbox_result *result)
{
    result->status = outcome_exit_status(&call->outcome);
    result->has_outcome = true;
    result->outcome = call->outcome;
    result->wall_ms = call->wall_ms;
}

/* Long words are cut after masking, because half of a credential would not be recognized. */
static json_t *shown_words(const struct strings *words)
{
    json_t *shown = command_json(words), *word;
    size_t index;
    json_array_foreach (shown, index, word)
        if (json_string_length(word) > LONGEST_SHOWN_WORD)
            json_array_set_new(shown, index,
                               json_text_sized(json_string_value(word), LONGEST_SHOWN_WORD));
    return shown;
}

static void note_call(struct session *session, const struct caller *caller)
{
    const struct details *details = &caller->details;
    bool is_put = details->put.count;
    json_t *facts =
        json_pack("{so so sI}", is_put ? "inputs" : "command",
                  shown_words(is_put ? &details->put : &details->arguments), "outcome",
                  outcome_json(&caller->call.outcome), "wall_ms", (json_int_t)caller->call.wall_ms);
    history_add(session, is_put ? "put" : "exec", caller->call.started_ms, facts);
}

/* The boundary says only whether a limit was ever hit. After the first time, cordon can only guess.
 */
static void explain_failure(struct session *session, const struct caller *caller,
                            const struct notifier *notifier)
{
    struct job *job = &session->job;
    const struct outcome *outcome = &caller->call.outcome;
    bool hit[LIMIT_COUNT];
    bool not_found = outcome->status == OUTCOME_ERROR && outcome->exit_code == STATUS_NOT_FOUND;
    bool advised =
        not_found && job_advise_toolchain(job, caller->details.arguments.items[0], false, notifier);
    if (*outcome->reason.text && !advised)
        notify_error(notifier, &outcome->reason);
    for (int limit = 0; limit < LIMIT_COUNT; limit++) {
        hit[limit] = (job->boundary->usage.hit[limit] && !job->hit[limit]) ||
                     (limit == LIMIT_FILE_SIZE && outcome->signal == SIGXFSZ);
        job->hit[limit] |= hit[limit];
    }
    const struct buffer *words = &caller->call.last_words;
    const char *no_space = strerror(ENOSPC);
    if (memory_bounds_files(session) && job->hit[LIMIT_DISK] &&
        (hit[LIMIT_DISK] || memmem(buffer_text(words), words->size, no_space, strlen(no_space))))
        notify_event(notifier,
                     (struct event){ EVENT_LIMIT, .remedy = REMEDY_REMOVE_FILES,
                                     .detail = limit_name(LIMIT_MEMORY) },
                     "the session's files reached its memory limit (%s)",
                     limit_format(LIMIT_MEMORY, session->plan.limits.of[LIMIT_MEMORY]).text);
    else if (!caller->details.put.count)
        explain_soft_limits(&session->plan.limits, hit, words, notifier);
}

static void explain_others_kill(struct session *session, const struct call *call,
                                const struct notifier *notifier)
{
    bool was_own = call->outcome.status == OUTCOME_LIMIT && call->outcome.limit == LIMIT_MEMORY;
    if (session->untold_kill || (call->saw_memory_kill && !was_own))
        notify_event(notifier, limit_event(LIMIT_MEMORY),
                     "a process of the session was killed at its memory limit (%s)",
                     limit_format(LIMIT_MEMORY, session->plan.limits.of[LIMIT_MEMORY]).text);
    session->untold_kill = false;
}

static void answer_call(struct session *session, struct caller *caller)
{
    struct egress *egress = &session->job.egress;
    AUTO_ANSWER struct answer answer = { 0 };
    struct notifier notifier = answer_notifier(&answer);
    struct journal news = { 0 };
    call_fill_result(&caller->call, &answer.result);
    if (answer.result.status)
        explain_failure(session, caller, &notifier);
    explain_others_kill(session, &caller->call, &notifier);
    late_files_tell(&session->job.late, &notifier);
    if (is_readable(egress->watch_fd))
        egress_attend(egress);
    if (!caller->details.put.count && !session->job.cut_ms)
        journal_catch_up(&egress->journal, &session->told, &news);
    journal_explain(&news, &notifier);
    if (session->job.cut_ms && egress->rules.all.count)
        notify(&notifier, "this session's network and secrets were cut by cordon pause");
    if (*egress->trouble.text)
        notify(&notifier, "this session lost its network: %s", egress->trouble.text);
    answer.result.parts[RESULT_CONNECTIONS] = journal_json(&news);
    journal_free(&news);
    caller_answer(caller, &answer);
}

/* A command may have met a limit, which first ends the rest of its processes, or even the session.
 */
static void conclude(struct session *session, struct caller *caller)
{
    struct call *call = &caller->call;
    catch_up(session);
    if (call->saw_memory_kill && outcome_exit_status(&call->outcome) == STATUS_KILLED)
        stop_at_limit(session, call, LIMIT_MEMORY);
    if (session->job.boundary->usage.hit[LIMIT_MEMORY] || (call->stopping && !call->tree_gone))
        return;
    mux_drop(session->mux, caller->call.number);
    call_terminal_free(&call->terminal);
    caller->call.number = 0;
    if (caller->kind == REQUEST_READ) {
        read_judge(session, caller);
        return;
    }
    answer_call(session, caller);
    note_call(session, caller);
}

uint64_t call_wake_at(const struct call *call)
{
    return call->ended || call->stopping ? call->runner_due_at : deadline_next(&call->deadline);
}

/* The waits of its children that have ended are not known, so all of its CPU time is taken to have
 * come with as much waiting as that of the live ones. It may have brought them on itself, with more
 * threads than CPUs, so it gets no more once its CPU time has reached the timeout. */
static uint64_t time_to_make_up(struct session *session, const struct call *call)
{
    catch_up(session);
    struct cpu_waits waits = descendants_cpu_waits();
    uint64_t used = session->job.boundary->usage.cpu_ms - call->cpu_before_ms;
    if (used >= call->timeout_ms)
        return 0;
    uint64_t waited =
        MIN(used * waits.waited_us / (waits.ran_us + 1), (RUNS_PER_CPU - 1) * call->timeout_ms);
    if (waited < call->excused_ms + SHORTEST_EXCUSE_MS)
        return 0;
    uint64_t cpus = MAX(session->plan.limits.of[LIMIT_CPUS], 1000);
    return MIN(waited - call->excused_ms,
               MAX((call->timeout_ms - used) * 1000 / cpus, SHORTEST_EXCUSE_MS));
}

static void heed_timeout(struct session *session, struct caller *caller)
{
    struct call *call = &caller->call;
    uint64_t more_ms = caller->details.is_crowded ? time_to_make_up(session, call) : 0;
    call->excused_ms += more_ms;
    call->deadline.timeout_at += more_ms;
    if (!more_ms)
        stop_at_limit(session, call, LIMIT_TIMEOUT);
}

bool call_attend(struct session *session, struct caller *caller, uint64_t now)
{
    struct call *call = &caller->call;
    bool over = call->ended && (!call->stopping || call->tree_gone);
    enum deadline_state state =
        call->ended || call->stopping ? DEADLINE_AHEAD : deadline_check(&call->deadline, now);
    enum mux_arrival arrival = over ? mux_arrival(session->mux, call->number) : MUX_AWAITS_PEER;
    if (over && call_terminal_holds_output(call->terminal))
        arrival = MUX_AWAITS_READER;
    /* The gate takes one file at a time. */
    if (over && caller->kind == REQUEST_READ && session->fetch.caller)
        arrival = MUX_AWAITS_READER;
    /* Nothing past the output limit is let in, so there is no more to wait for. */
    if (arrival == MUX_ARRIVED || (over && call->printed_too_much && arrival == MUX_AWAITS_PEER))
        conclude(session, caller);
    else if (arrival == MUX_AWAITS_READER)
        call->runner_due_at = runner_deadline(session);
    else if (state == DEADLINE_GRACE_OVER)
        stop_on_signal(session, call, call->deadline.signal);
    else if (state == DEADLINE_TIMED_OUT)
        heed_timeout(session, caller);
    else if (now >= call_wake_at(call))
        return session_end(session, NULL,
                           "stopped the session, as a command could not be ended in any other way");
    return true;
}

void call_cut_short(struct session *session, struct caller *caller)
{
    struct call *call = &caller->call;
    call->outcome = session->job.outcome;
    call->wall_ms = clock_steady_ms() - call->deadline.began_ms;
    if (call->outcome.status != OUTCOME_LIMIT)
        outcome_set_killed(&call->outcome, SIGKILL, "the session ended while this command ran");
    note_call(session, caller);
}
