#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "cli/launch.h"
#include "formats/json_text.h"
#include "job/once.h"

struct run_flags {
    const char *json, *no_stdin, *idempotency_key;
};

struct run {
    struct run_flags flags;
    struct launch launch;
    struct strings command;
    struct job job;
    struct key key;
    bool line_is_fresh;
};

/* cordon's words start a line of their own, also after a job that left one open. */
static void say_after_job(void *context, const char *text)
{
    struct run *run = context;
    const struct console *console = &run->job.console;
    int stream = !console->merged;
    if (!run->flags.json && console->streams[stream].mid_line && !run->line_is_fresh) {
        write_all(STDERR_FILENO, "\n", 1);
        run->line_is_fresh = true;
    }
    say("%s", text);
}

/* From here on nothing is left to clean up, so a signal may end cordon as it would any program. */
static void release_signals(struct run *run)
{
    sigset_t watched;
    job_signals(&watched);
    for (int number; (number = sigtimedwait(&watched, NULL, &(struct timespec){ 0 })) > 0;)
        run->job.interrupted_by = number;
    signal(SIGNAL_KILL_JOB, SIG_IGN);
    sigprocmask(SIG_UNBLOCK, &watched, NULL);
}

static json_t *key_json(const struct key *key, const char *standing)
{
    return json_pack("{ss ss}", "standing", standing, "first", json_field(key->facts, "job"));
}

/* Only the record is kept of the first job, and so only the end of its output. */
static int repeat_outcome(const struct run *run)
{
    json_t *record = json_object_get(run->key.facts, "record");
    const char *first = json_field(run->key.facts, "job"), *tails[2];
    AUTO_BUFFER struct buffer text = { 0 };
    for (int i = 0; i < 2; i++) {
        tails[i] = json_field(json_object_get(record, i ? "stderr" : "stdout"), "tail");
        tails[i] = tails[i] ? tails[i] : "";
    }
    say("job %s had this idempotency key, so nothing ran; this is its outcome, and the end of its "
        "output",
        first);
    if (run->flags.json)
        print_json(json_pack("{ss ss ss ss sO so}", "schema", RESULT_SCHEMA, "id", first, "stdout",
                             tails[0], "stderr", tails[1], "record", record, "idempotency",
                             key_json(&run->key, "repeated")));
    for (int i = 0; !run->flags.json && i < 2; i++)
        write_all(STDOUT_FILENO + i, tails[i], strlen(tails[i]));
    json_write_line(record, &text);
    int record_fd = run->launch.order.record_fd;
    if (record_fd >= 0 && write_all(record_fd, text.data, text.size) < 0) {
        say("cannot write the --record file: %s", strerror(errno));
        return STATUS_FAILED;
    }
    return (int)json_integer_value(json_object_get(run->key.facts, "exit_status"));
}

static void print_result(const struct job *job, const struct key *key)
{
    json_t *result = job_result(job);
    if (key->standing != KEY_UNCLAIMED)
        json_object_set_new(result, "idempotency",
                            key_json(key, key->standing == KEY_UNKNOWN ? "unknown" : "first"));
    print_json(result);
}

static int run_job(struct run *run, bool refused, struct error *err)
{
    struct notifier notifier = { say_after_job, run };
    struct job_order *order = &run->launch.order;
    order->command = &run->command;
    order->show_progress = run->launch.out ? progress_bar() : NULL;
    order->at_terminal = isatty(STDERR_FILENO);
    order->console = (struct console_options){ run->flags.no_stdin ? -1 : STDIN_FILENO,
                                               { STDOUT_FILENO, STDERR_FILENO },
                                               run->flags.json != NULL,
                                               -1 };
    order->notifier = &notifier;
    launch_prepare(&run->launch, refused, err);
    if (order->plan && (order->signal_fd = job_open_signals(err)) < 0)
        order->plan = NULL;
    const char *key = run->flags.idempotency_key;
    if (key && order->plan && once_claim(key, order, &run->key, err) < 0)
        order->plan = NULL;
    if (run->key.standing == KEY_FINISHED)
        return repeat_outcome(run);
    job_run(order, &run->job);
    once_settle(&run->job, &run->key);
    release_signals(run);
    int status = job_conclude(&run->job);
    if (run->flags.json)
        print_result(&run->job, &run->key);
    job_free(&run->job);
    /* A shell stops its loop only if the command died of the Ctrl-C. */
    if (run->job.interrupted_by == SIGINT && status == 128 + SIGINT && isatty(STDERR_FILENO) &&
        fflush(stdout) == 0)
        raise(SIGINT);
    return status;
}

int command_run(char **argv)
{
    struct run run = { .launch = launch_new(), .key = NO_KEY };
    const struct flag flags[] = {
        LAUNCH_FLAGS(run.launch),
        { "--no-stdin", NULL, "Give the job an empty stdin.", &run.flags.no_stdin },
        { "--json", NULL, "Print one result object in place of the output.", &run.flags.json },
        { "--idempotency-key", "KEY", "Run at most once; a repeat gives the first outcome.",
          &run.flags.idempotency_key },
        { 0 },
    };
    const struct command_line line = {
        .name = "run",
        .operands = "[--] CMD [ARG...]",
        .summary = "Run one command in a disposable sandbox. What is not granted is denied.",
        .example = "cordon run --in . --out results -- python3 analyze.py",
        .flags = flags,
        .request = run.launch.request,
        .stops_at_operand = 1,
        .least_operands = 1,
        .most_operands = SIZE_MAX,
    };
    struct error err;
    enum parsed parsed = cli_parse(&line, argv, &run.command, &err);
    int status = parsed == PARSED_HELP ? 0 : run_job(&run, parsed == PARSED_WRONG, &err);
    strings_free(&run.command);
    key_close(&run.key);
    launch_free(&run.launch);
    return status;
}
