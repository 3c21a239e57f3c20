/* One command of a session, from the keeper's side. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "formats/json_text.h"
#include "job/session/keeper.h"
#include "job/steps.h"

#define MOST_ERRNO 4095
#define LONGEST_SHOWN_WORD 2000

static struct caller *find_call(const struct keeper *keeper, uint16_t number)
{
    VECTOR_EACH (caller, &keeper->callers)
        if (number && (*caller)->call.number == number)
            return *caller;
    return NULL;
}

static uint64_t steward_deadline(const struct keeper *keeper)
{
    uint64_t millicpus = MIN(keeper->plan.limits.of[LIMIT_CPUS], 1000);
    return clock_steady_ms() + (uint64_t)STEWARD_PATIENCE_MS * 1000 / millicpus;
}

static void send_order(struct keeper *keeper, const struct call *call, enum note_kind kind,
                       int value)
{
    struct note note = { kind, call->number, value, call->serial };
    mux_note(keeper->mux, &note, sizeof(note));
}

static void send_word(struct keeper *keeper, const char *word)
{
    AUTO_BUFFER struct buffer note = { 0 };
    for (size_t at = 0, size = strlen(word) + 1, piece; at < size; at += piece) {
        piece = MIN(size - at, MUX_LONGEST_DATA - sizeof(struct note));
        note.size = 0;
        buffer_add(&note, &(struct note){ .kind = NOTE_WORDS }, sizeof(struct note));
        buffer_add(&note, word + at, piece);
        mux_note(keeper->mux, note.data, note.size);
    }
}

static void catch_up(struct keeper *keeper)
{
    struct error told_by_the_next_sample;
    keeper->job.boundary->kind->catch_up(keeper->job.boundary, &told_by_the_next_sample);
    calls_heed_memory_kills(keeper);
}

int call_start(struct keeper *keeper, struct caller *caller, uint64_t timeout_ms,
               struct message_fds *streams, struct error *err)
{
    struct details *details = &caller->details;
    if (!details->arguments.count || streams->count < 2 || streams->count > 3)
        return error_set(err, "the request has no command or no streams");
    if (job_vet_words(&keeper->job, &details->arguments, err) < 0 ||
        job_vet_words(&keeper->job, &details->variables, err) < 0)
        return -1;
    /* What happened before this command is not laid to it. */
    catch_up(keeper);
    do
        keeper->serial++;
    while (!(uint16_t)keeper->serial || find_call(keeper, (uint16_t)keeper->serial));
    uint64_t now = clock_steady_ms();
    caller->call = (struct call){ .number = (uint16_t)keeper->serial,
                                  .serial = keeper->serial,
                                  .timeout_ms = timeout_ms,
                                  .began_ms = now,
                                  .started_ms = clock_wall_ms(),
                                  .deadline = now + timeout_ms,
                                  .outcome.exit_code = -1 };
    for (size_t i = 0; i < streams->count; i++)
        mux_open(keeper->mux, (struct stream_opening){ (uint16_t)i, caller->call.number },
                 i ? (struct stream_ends){ -1, streams->fds[i] }
                   : (struct stream_ends){ streams->fds[i], -1 });
    streams->count = 0;
    send_word(keeper, details->folder ? details->folder : "");
    VECTOR_EACH (word, &details->arguments)
        send_word(keeper, *word);
    VECTOR_EACH (word, &details->variables)
        send_word(keeper, *word);
    send_order(keeper, &caller->call, NOTE_START, (int)details->arguments.count);
    return 0;
}

static void doom(struct keeper *keeper, struct call *call)
{
    call->tree_doomed = true;
    call->deadline = steward_deadline(keeper);
    send_order(keeper, call, NOTE_END_TREE, 0);
}

static void stop_on_signal(struct keeper *keeper, struct call *call, int signal)
{
    call->outcome = (struct outcome){ OUTCOME_KILLED, -1, signal };
    error_set(&call->outcome.reason, "stopped the command on SIG%s", sigabbrev_np(signal));
    doom(keeper, call);
}

static void stop_at_limit(struct keeper *keeper, struct call *call, enum limit limit)
{
    bool is_own = limit == LIMIT_TIMEOUT;
    if (call->tree_doomed)
        return;
    AUTO_FREE char *name =
        is_own ? xstrdup("its timeout") : xformat("the session's %s limit", limit_kinds[limit].key);
    call->outcome = (struct outcome){ OUTCOME_LIMIT, -1, SIGKILL, limit };
    error_set(&call->outcome.reason,
              "stopped the command at %s (%s), and the session goes on; raise it with %s", name,
              limit_format(limit, is_own ? call->timeout_ms : keeper->plan.limits.of[limit]).text,
              limit_kinds[limit].flag);
    keeper->hit[limit] |= !is_own;
    doom(keeper, call);
}

/* The kernel counts kills, and does not say whose process it was. A command that runs alone is
 * taken for the cause. Among several, each one's own end shows whether it was killed. */
void calls_heed_memory_kills(struct keeper *keeper)
{
    uint64_t kills = keeper->job.boundary->usage.memory_kills;
    struct call *last = NULL;
    size_t running = 0;
    if (kills == keeper->memory_kills)
        return;
    keeper->memory_kills = kills;
    VECTOR_EACH (caller, &keeper->callers) {
        if (!(*caller)->call.number)
            continue;
        last = &(*caller)->call;
        last->saw_memory_kill = true;
        running++;
    }
    if (running == 1)
        stop_at_limit(keeper, last, LIMIT_MEMORY);
    keeper->untold_kill |= !running;
}

/* The command gets the first signal, and a moment to act on it. */
void call_signal(struct keeper *keeper, struct caller *caller, int signal)
{
    struct call *call = &caller->call;
    if (call->ended)
        mux_drop(keeper->mux, call->number);
    if (call->ended || call->tree_doomed)
        return;
    if (call->signal || signal == SIGKILL) {
        stop_on_signal(keeper, call, signal);
        return;
    }
    call->signal = signal;
    call->deadline = clock_steady_ms() + GRACE_MS;
    send_order(keeper, call, NOTE_SIGNAL, signal);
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
        error_errno(&outcome->reason, "start in %s", caller->details.folder);
        error_advise(&outcome->reason, "give --workdir a folder that the session has");
    } else {
        return false;
    }
    return true;
}

/* A note about a call that is over may have crossed its end. */
static bool hear(void *context, const char *data, size_t size)
{
    struct keeper *keeper = context;
    struct note note;
    if (size != sizeof(note))
        return false;
    memcpy(&note, data, sizeof(note));
    keeper->ready |= note.kind == NOTE_READY;
    struct caller *caller = find_call(keeper, note.call);
    struct call *call = caller ? &caller->call : NULL;
    if (call && note.kind == NOTE_TREE_GONE)
        call->tree_gone = true;
    if (!call || call->ended || note.kind == NOTE_TREE_GONE)
        return true;
    call->input_read = note.number;
    if (note.kind == NOTE_READING) {
        wire_reply(caller->fd, (struct wire_reply){ REPLY_READING, note.number }, NULL);
        return true;
    }
    struct outcome outcome = { .exit_code = -1 };
    if (!take_end(caller, note, &outcome))
        return false;
    if (!call->tree_doomed)
        call->outcome = outcome;
    call->ended = true;
    call->wall_ms = clock_steady_ms() - call->began_ms;
    call->deadline = steward_deadline(keeper);
    return true;
}

static size_t admit(void *context, const struct stream_opening *opening, const char *data,
                    size_t size)
{
    struct keeper *keeper = context;
    struct caller *caller = find_call(keeper, opening->port);
    if (!caller)
        return 0;
    struct call *call = &caller->call;
    uint64_t allowance = keeper->plan.limits.of[LIMIT_OUTPUT] - call->printed;
    if (size > allowance) {
        size = (size_t)allowance;
        call->printed_too_much = true;
        stop_at_limit(keeper, call, LIMIT_OUTPUT);
    }
    if (!size)
        return 0;
    call->printed += size;
    transcript_add(&keeper->job.console.streams[opening->kind == STDERR_FILENO].transcript, data,
                   size);
    struct buffer *words = &call->last_words;
    size_t kept = MIN(size, TRANSCRIPT_TAIL);
    buffer_add(words, data + size - kept, kept);
    buffer_drop(words, words->size - MIN(words->size, TRANSCRIPT_TAIL));
    return size;
}

const struct mux_hooks call_hooks = { .hear = hear, .admit = admit };

void call_add_facts(const struct call *call, json_t *facts)
{
    json_object_set_new(facts, "outcome", outcome_json(&call->outcome));
    json_object_set_new(facts, "wall_ms", json_integer((json_int_t)call->wall_ms));
}

/* Cut once masked, since half a credential is not found. */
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

static void note_call(struct keeper *keeper, const struct caller *caller)
{
    const struct details *details = &caller->details;
    bool is_put = details->put.count;
    json_t *facts = json_pack("{so}", is_put ? "inputs" : "command",
                              shown_words(is_put ? &details->put : &details->arguments));
    call_add_facts(&caller->call, facts);
    history_add(keeper, is_put ? "put" : "exec", caller->call.started_ms, facts);
}

/* A limit stays hit, so only the first command that fails there is told for certain. */
static void explain_failure(struct keeper *keeper, const struct caller *caller,
                            const struct notifier *notifier)
{
    struct job *job = &keeper->job;
    const struct outcome *outcome = &caller->call.outcome;
    bool hit[LIMIT_COUNT];
    bool not_found = outcome->status == OUTCOME_ERROR && outcome->exit_code == STATUS_NOT_FOUND;
    bool advised =
        not_found && job_advise_toolchain(job, caller->details.arguments.items[0], false, notifier);
    if (*outcome->reason.text && !advised)
        notify(notifier, "%s", outcome->reason.text);
    for (int limit = 0; limit < LIMIT_COUNT; limit++) {
        hit[limit] = (job->boundary->usage.hit[limit] && !job->hit[limit]) ||
                     (limit == LIMIT_FILE_SIZE && outcome->signal == SIGXFSZ);
        job->hit[limit] |= hit[limit];
    }
    const struct buffer *words = &caller->call.last_words;
    const char *no_space = strerror(ENOSPC);
    if (memory_bounds_files(keeper) && job->hit[LIMIT_DISK] &&
        (hit[LIMIT_DISK] || memmem(buffer_text(words), words->size, no_space, strlen(no_space))))
        notify(notifier,
               "the session's files reached its memory limit (%s); remove some, or raise it with "
               "--memory",
               limit_format(LIMIT_MEMORY, keeper->plan.limits.of[LIMIT_MEMORY]).text);
    else if (!caller->details.put.count)
        explain_soft_limits(&keeper->plan.limits, hit, words, notifier);
}

static void explain_others_kill(struct keeper *keeper, const struct call *call,
                                const struct notifier *notifier)
{
    bool was_own = call->outcome.status == OUTCOME_LIMIT && call->outcome.limit == LIMIT_MEMORY;
    if (keeper->untold_kill || (call->saw_memory_kill && !was_own))
        notify(notifier,
               "a process of the session was killed at its memory limit (%s); raise it with "
               "--memory",
               limit_format(LIMIT_MEMORY, keeper->plan.limits.of[LIMIT_MEMORY]).text);
    keeper->untold_kill = false;
}

static json_t *make_answer(struct keeper *keeper, const struct caller *caller)
{
    struct egress *egress = &keeper->job.egress;
    int status = outcome_exit_status(&caller->call.outcome);
    json_t *answer = answer_new(status);
    struct notifier notifier = { answer_add_notice, answer };
    struct journal news = { 0 };
    if (status)
        explain_failure(keeper, caller, &notifier);
    explain_others_kill(keeper, &caller->call, &notifier);
    if (is_readable(egress->watch_fd))
        egress_attend(egress);
    if (!caller->details.put.count && !keeper->job.cut_ms)
        journal_catch_up(&egress->journal, &keeper->told, &news);
    journal_explain(&news, &notifier);
    if (keeper->job.cut_ms && egress->rules.all.count)
        notify(&notifier, "this session's network and secrets were cut by cordon pause");
    if (*egress->trouble.text)
        notify(&notifier, "this session lost its network: %s", egress->trouble.text);
    json_object_set_new(answer, "connections", journal_json(&news));
    call_add_facts(&caller->call, answer);
    journal_free(&news);
    return answer;
}

/* A command may have met a limit, which first ends the rest of its processes, or even the session.
 */
static void conclude(struct keeper *keeper, struct caller *caller)
{
    struct call *call = &caller->call;
    catch_up(keeper);
    if (call->saw_memory_kill && outcome_exit_status(&call->outcome) == STATUS_KILLED)
        stop_at_limit(keeper, call, LIMIT_MEMORY);
    if (keeper->job.boundary->usage.hit[LIMIT_MEMORY] || (call->tree_doomed && !call->tree_gone))
        return;
    mux_drop(keeper->mux, caller->call.number);
    caller_answer(caller, make_answer(keeper, caller));
    note_call(keeper, caller);
    caller->call.number = 0;
}

bool call_attend(struct keeper *keeper, struct caller *caller, uint64_t now)
{
    struct call *call = &caller->call;
    bool over = call->ended && (!call->tree_doomed || call->tree_gone);
    bool is_overdue = now >= call->deadline && !call->ended && !call->tree_doomed;
    enum mux_arrival arrival = over ? mux_arrival(keeper->mux, call->number) : MUX_AWAITS_PEER;
    /* Nothing past the output limit is let in, so there is no more to wait for. */
    if (arrival == MUX_ARRIVED || (over && call->printed_too_much && arrival == MUX_AWAITS_PEER))
        conclude(keeper, caller);
    else if (arrival == MUX_AWAITS_READER)
        call->deadline = steward_deadline(keeper);
    else if (is_overdue && call->signal)
        stop_on_signal(keeper, call, call->signal);
    else if (is_overdue)
        stop_at_limit(keeper, call, LIMIT_TIMEOUT);
    else if (now >= call->deadline)
        return keeper_end(keeper, NULL,
                          "stopped the session, as a command could not be ended in any other way");
    return true;
}

void call_cut_short(struct keeper *keeper, struct caller *caller)
{
    struct call *call = &caller->call;
    call->outcome = keeper->job.outcome;
    call->wall_ms = clock_steady_ms() - call->began_ms;
    if (call->outcome.status != OUTCOME_LIMIT) {
        call->outcome = (struct outcome){ OUTCOME_KILLED, -1, SIGKILL };
        error_set(&call->outcome.reason, "the session ended while this command ran");
    }
    note_call(keeper, caller);
}
