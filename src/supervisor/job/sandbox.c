/* The calls of api/sandbox.h. Each goes to the job in this process, or to a session's supervisor.
 */
#include "api/sandbox.h"

#include <errno.h>
#include <stdio.h>

#include "api/interpreter.h"
#include "api/jobs.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/job/prepared.h"
#include "supervisor/job/session/client.h"
#include "supervisor/job/session/protocol.h"

#define ONLY_SESSIONS "only a session takes this call"

struct sandbox {
    struct sandbox_options options;
    const struct notifier *callers_notifier;
    struct notifier notifier;
    struct console *console; /* of the latest command, while it is open */
    struct job *job;         /* NULL for a session */
    bool concluded;
    struct client client; /* its answer holds the result of either kind */
    /* While it is prepared. Its events wait for the job that takes it. */
    struct digest fingerprint;
    struct answer early;
    struct notifier early_notifier;
};

struct sandbox_options sandbox_defaults(const struct plan *plan, const struct state *state,
                                        const struct notifier *notifier)
{
    return (struct sandbox_options){ .plan = plan,
                                     .state = state,
                                     .notifier = notifier,
                                     .signal_fd = -1,
                                     .idle_ms = DEFAULT_IDLE_MS,
                                     .lifeline_fd = -1,
                                     .record_fd = -1,
                                     .log_fd = -1 };
}

/* Marks the first event after a command's output if that output did not end with a newline. */
static void pass_on_event(void *context, const struct event *given)
{
    struct sandbox *sandbox = context;
    struct console *console = sandbox->console;
    struct event event = *given;
    if (console && event.text && !console->options.capture) {
        bool *mid_line = &console->streams[!console->merged].mid_line;
        event.mid_line = *mid_line;
        *mid_line = false;
    }
    notify_send(sandbox->callers_notifier, event);
}

static void set_options(struct sandbox *sandbox, const struct sandbox_options *options)
{
    sandbox->options = *options;
    sandbox->callers_notifier = options->notifier;
    sandbox->options.notifier = &sandbox->notifier;
}

static struct sandbox *sandbox_new(const struct sandbox_options *options)
{
    struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));
    set_options(sandbox, options);
    sandbox->notifier = (struct notifier){ pass_on_event, sandbox };
    sandbox->client = (struct client){ .options = &sandbox->options, .starter_fd = -1 };
    return sandbox;
}

const struct sandbox_result *sandbox_result(const struct sandbox *sandbox)
{
    return &sandbox->client.answer.result;
}

/* A session's result is of one call. That of a job in this process grows with each. */
static struct client *begin_call(struct sandbox *sandbox)
{
    answer_free(&sandbox->client.answer);
    return &sandbox->client;
}

/* `refusal` is of this call alone, which leaves the sandbox as it was; or NULL. */
static const struct sandbox_result *end_call(struct sandbox *sandbox, const struct error *refusal)
{
    struct answer *answer = &sandbox->client.answer;
    if (sandbox->job)
        job_fill_result(sandbox->job, &answer->result);
    else if (job_id_valid(sandbox->client.id))
        snprintf(answer->result.id.text, sizeof(answer->result.id.text), "%s", sandbox->client.id);
    if (refusal)
        answer_fail(answer, refusal);
    answer_replay(answer, &sandbox->notifier);
    return &answer->result;
}

static const struct sandbox_result *refuse_call(struct sandbox *sandbox, const char *why)
{
    struct error err;
    error_set(&err, "%s", why);
    err.code = ERROR_USAGE;
    return end_call(sandbox, &err);
}

static struct sandbox *build(struct sandbox *sandbox)
{
    if (sandbox->options.only_command) {
        sandbox->job = xcalloc(1, sizeof(*sandbox->job));
        sandbox->console = &sandbox->job->console;
        job_create(sandbox->job, &sandbox->options, NULL);
    } else {
        client_start(&sandbox->client);
        sandbox->concluded = sandbox_result(sandbox)->status != 0;
    }
    end_call(sandbox, NULL);
    return sandbox;
}

/* Whether the session has loaded what its plan asks for, and is frozen. */
static bool settle_session(struct sandbox *sandbox)
{
    const struct plan *plan = sandbox->options.plan;
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_BUFFER struct buffer input = { 0 };
    interpreter_words("python", "python", plan->for_server ? SERVED_HOME : plan->workdir, &words);
    interpreter_preload_input(&plan->preload.modules, &input);
    struct sandbox_command cell = { .words = &words, .input = &input, .capture = true };
    if (plan->preload.python && sandbox_exec(sandbox, &cell)->status)
        return false;
    struct feed details = request_details();
    request_ask(begin_call(sandbox), REQUEST_PAUSE, &details);
    return !sandbox_result(sandbox)->status;
}

struct sandbox *sandbox_prepare(const struct sandbox_options *options)
{
    static const struct strings no_words;
    static const struct sandbox_command unknown = { .words = &no_words, .capture = true };
    if (!prepared_is_possible(options->plan))
        return NULL;
    struct sandbox *sandbox = sandbox_new(options);
    struct error told_by_its_record;
    sandbox->options.is_prepared = true;
    sandbox->options.only_command = options->plan->for_session ? NULL : &unknown;
    sandbox->early_notifier = answer_notifier(&sandbox->early);
    sandbox->callers_notifier = &sandbox->early_notifier;
    if (!prepared_fingerprint(&sandbox->options, &sandbox->fingerprint))
        sandbox_free(&sandbox);
    else if (sandbox_result(build(sandbox))->status || (!sandbox->job && !settle_session(sandbox)))
        sandbox_discard(&sandbox, &told_by_its_record);
    return sandbox;
}

int sandbox_discard(struct sandbox **spare, struct error *err)
{
    AUTO_SANDBOX struct sandbox *sandbox = *spare;
    *spare = NULL;
    if (!sandbox)
        return 0;
    const struct state *state = sandbox->options.state;
    const char *id = sandbox->job ? sandbox->job->id.text : sandbox->client.id;
    sandbox->callers_notifier = &silent_notifier;
    if (sandbox->job ? sandbox_destroy(sandbox, NULL)->cleanup == VERDICT_PASS
                     : client_discard(&sandbox->client))
        return 0;
    return prepared_prove_gone(state, id, err);
}

static bool claim(struct sandbox *spare, const struct sandbox_options *options)
{
    struct digest now;
    struct error unused;
    if (!prepared_fits(&spare->options, options) || !prepared_fingerprint(options, &now) ||
        !digest_equal(&now, &spare->fingerprint))
        return false;
    set_options(spare, options);
    spare->callers_notifier = &spare->early_notifier;
    return spare->job ? job_claim(spare->job, &spare->options, &unused) == 0
                      : client_claim(begin_call(spare), options);
}

/* A sandbox that may be left over could have the id that the new one is to have. */
struct sandbox *sandbox_create(const struct sandbox_options *options)
{
    static struct error left_over;
    struct sandbox *spare = options->spare ? *options->spare : NULL;
    if (spare && claim(spare, options)) {
        *options->spare = NULL;
        spare->callers_notifier = options->notifier;
        answer_replay(&spare->early, &spare->notifier);
        end_call(spare, NULL);
        return spare;
    }
    struct sandbox *sandbox = sandbox_new(options);
    if (spare && sandbox_discard(options->spare, &left_over) < 0) {
        sandbox->options.id = (struct job_id){ 0 };
        sandbox->options.plan = NULL;
        sandbox->options.refusal = &left_over;
    }
    return build(sandbox);
}

struct sandbox *sandbox_attach(const struct sandbox_options *options, const char *id)
{
    struct sandbox *sandbox = sandbox_new(options);
    sandbox->client.id = xstrdup(id);
    return sandbox;
}

/* A reader that has gone away is no failure, as in any pipeline. */
static void deliver_output(struct sandbox *sandbox, struct console *console)
{
    struct answer *answer = &sandbox->client.answer;
    if (sandbox->options.signal_fd >= 0 && !console->options.capture)
        signals_release();
    console_deliver(console, -1);
    console_take_output(console, answer->result.output);
    for (int i = 0; i < 2; i++) {
        struct error err;
        errno = console->streams[i].outlet.failure;
        if (!errno || answer->result.detached || errno == EPIPE || errno == ECONNRESET)
            continue;
        error_errno(&err, "write the command's output");
        answer_fail(answer, &err);
    }
}

static const struct sandbox_result *exec_in_session(struct sandbox *sandbox,
                                                    const struct sandbox_command *command,
                                                    enum request_kind kind)
{
    struct console_options streams = console_options_for(command, -1);
    struct console console;
    streams.pty_is_remote = true;
    if (kind != REQUEST_EXEC)
        streams.output_fds[1] = streams.output_fds[0];
    console_prepare(&console, &streams, UINT64_MAX);
    sandbox->console = &console;
    client_exec(begin_call(sandbox), command, kind, &console);
    deliver_output(sandbox, &console);
    end_call(sandbox, NULL);
    sandbox->console = NULL;
    console_close(&console);
    return sandbox_result(sandbox);
}

const struct sandbox_result *sandbox_exec(struct sandbox *sandbox,
                                          const struct sandbox_command *command)
{
    if (!sandbox->job)
        return exec_in_session(sandbox, command, REQUEST_EXEC);
    if (command != sandbox->options.only_command || sandbox->job->may_have_run)
        return refuse_call(sandbox,
                           "this sandbox runs only the command that it was made for, once");
    job_exec(sandbox->job);
    return end_call(sandbox, NULL);
}

/* Only the job can tell which shells it has. */
void sandbox_shell_words(struct strings *words)
{
    const char *own = getenv("SHELL");
    strings_add(words, "sh");
    strings_add(words, "-c");
    strings_add(words, "for s in \"$0\" bash sh; do "
                       "SHELL=$(command -v \"$s\") && export SHELL && exec \"$SHELL\"; done");
    strings_add(words, own && *own == '/' ? own : "bash");
}

const struct sandbox_result *sandbox_enter(struct sandbox *sandbox, const struct strings *words,
                                           const struct plan *additions)
{
    AUTO_STRINGS struct strings shell = { 0 };
    struct error err;
    if (sandbox->job)
        return refuse_call(sandbox, ONLY_SESSIONS);
    begin_call(sandbox);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !terminal_is_ours(STDIN_FILENO))
        return refuse_call(sandbox, "entering a session needs a terminal, in the foreground; in a "
                                    "script, use cordon session exec");
    int given_fd = sandbox->options.signal_fd;
    AUTO_CLOSE int own_fd = given_fd < 0 ? signals_open(&err) : -1;
    if (given_fd < 0 && own_fd < 0)
        return end_call(sandbox, &err);
    bool returns = !words || !words->count;
    sandbox_shell_words(&shell);
    struct sandbox_command command = { .words = returns ? &shell : words,
                                       .additions = additions,
                                       .reads_stdin = true };
    sandbox->options.signal_fd = given_fd < 0 ? own_fd : given_fd;
    exec_in_session(sandbox, &command, returns ? REQUEST_RETURN : REQUEST_ENTER);
    sandbox->options.signal_fd = given_fd;
    return sandbox_result(sandbox);
}

const struct sandbox_result *sandbox_put(struct sandbox *sandbox, const struct plan *additions,
                                         const struct job_files *files)
{
    static const struct plan none;
    additions = additions ? additions : &none;
    if (!sandbox->job) {
        client_put(begin_call(sandbox), additions, files);
        return end_call(sandbox, NULL);
    }
    if (sandbox->job->stage != JOB_READY)
        return refuse_call(sandbox, "this sandbox takes files only before its command");
    struct plan plan = plan_with_limits(additions, sandbox->options.plan->limits);
    struct inputs added = { &plan, files, &sandbox->options };
    struct error err;
    bool failed = job_put(sandbox->job, &added, &err) < 0;
    inputs_free(&added);
    return end_call(sandbox, failed ? &err : NULL);
}

const struct sandbox_result *sandbox_changes(struct sandbox *sandbox)
{
    if (!sandbox->job) {
        client_release(begin_call(sandbox), &(struct sandbox_release){ 0 });
        return end_call(sandbox, NULL);
    }
    struct error err;
    json_t *changes = job_changes(sandbox->job, &err);
    end_call(sandbox, changes ? NULL : &err);
    sandbox->client.answer.result.parts[RESULT_CHANGES] = changes;
    return sandbox_result(sandbox);
}

const struct sandbox_result *sandbox_list(struct sandbox *sandbox, const char *path)
{
    AUTO_STRINGS struct strings words = { 0 };
    strings_add(&words, RUNNER_PATH);
    strings_add(&words, "list");
    strings_add(&words, path);
    return sandbox_exec(sandbox, &(struct sandbox_command){ .words = &words, .capture = true });
}

const struct sandbox_result *sandbox_release(struct sandbox *sandbox,
                                             const struct sandbox_release *release)
{
    if (sandbox->job ? release != NULL : !release || !release->destination)
        return refuse_call(sandbox, "a release names a destination in a session, and only there");
    if (sandbox->job)
        job_release(sandbox->job);
    else
        client_release(begin_call(sandbox), release);
    return end_call(sandbox, NULL);
}

const struct sandbox_result *sandbox_folder(struct sandbox *session, const char *here)
{
    if (session->job)
        return refuse_call(session, ONLY_SESSIONS);
    client_folder(begin_call(session), here);
    return end_call(session, NULL);
}

const struct sandbox_result *sandbox_review(struct sandbox *session)
{
    if (session->job)
        return refuse_call(session, ONLY_SESSIONS);
    client_review(begin_call(session));
    return end_call(session, NULL);
}

const struct sandbox_result *sandbox_apply(struct sandbox *session, const struct plan *additions,
                                           const char *flags)
{
    if (session->job)
        return refuse_call(session, ONLY_SESSIONS);
    client_apply(begin_call(session), additions, flags);
    return end_call(session, NULL);
}

const struct sandbox_result *sandbox_destroy(struct sandbox *sandbox,
                                             const struct sandbox_release *last)
{
    if (sandbox->concluded)
        return sandbox_result(sandbox);
    if (sandbox->job) {
        sandbox->concluded = true;
        job_destroy(sandbox->job);
        job_conclude(sandbox->job);
    } else {
        client_destroy(begin_call(sandbox), last ? last : &(struct sandbox_release){ 0 });
    }
    return end_call(sandbox, NULL);
}

void sandbox_free(struct sandbox **sandbox)
{
    if (!*sandbox)
        return;
    if ((*sandbox)->job) {
        sandbox_destroy(*sandbox, NULL);
        job_free((*sandbox)->job);
    }
    answer_free(&(*sandbox)->client.answer);
    answer_free(&(*sandbox)->early);
    close_fd(&(*sandbox)->client.starter_fd);
    free((*sandbox)->client.id);
    free((*sandbox)->job);
    free(*sandbox);
    *sandbox = NULL;
}

struct sandbox *sandbox_run(const struct sandbox_options *options)
{
    struct sandbox *sandbox = sandbox_create(options);
    sandbox_exec(sandbox, options->only_command);
    sandbox_release(sandbox, NULL);
    sandbox_destroy(sandbox, NULL);
    return sandbox;
}
