#include <errno.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "cli/cli.h"
#include "formats/json_text.h"
#include "host/places.h"
#include "job/once.h"

struct run_flags {
    const char *out, *record, *log, *json, *no_stdin, *idempotency_key;
};

/* The current folder may be the attacker's, with a link or a FIFO planted under this name. */
static int create_file(const char *flag, const char *path, struct error *err)
{
    int flags = O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int fd = -1;
    if (*path == '/') {
        fd = open(path, flags, 0600);
    } else {
        AUTO_FREE char *canonical = place_resolve(path, err);
        if (!canonical)
            return error_context(err, "%s", flag);
        AUTO_FREE char *folder_path = path_parent(canonical);
        AUTO_CLOSE int folder = open_canonical(folder_path, O_PATH | O_DIRECTORY);
        fd = folder < 0 ? -1 : open_beneath(folder, path_name(canonical), flags, 0600);
    }
    return fd < 0 ? error_errno(err, "write the %s file %s", flag, path) : take_fd(&fd);
}

/* SIGTSTP is blocked too: a stopped supervisor would enforce nothing. */
static int open_signals(struct error *err)
{
    sigset_t watched, blocked;
    job_signals(&watched);
    blocked = watched;
    sigaddset(&blocked, SIGTSTP);
    sigaddset(&blocked, SIGTTIN);
    sigaddset(&blocked, SIGTTOU);
    int fd = sigprocmask(SIG_BLOCK, &blocked, NULL) < 0 ? -1 : signalfd(-1, &watched, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "watch for signals") : fd;
}

struct run {
    struct run_flags flags;
    struct request *request;
    struct strings command;
    struct state state;
    struct plan plan;
    char *destination;
    struct job_order order;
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

/* What a refusal needs for its record is opened even when `refused` is already true. */
static int open_records(struct run *run, bool refused, struct error *err)
{
    struct error later;
    if (state_open(&run->state, refused ? &later : err) == 0)
        run->order.state = &run->state;
    refused |= !run->order.state;
    if (run->flags.record)
        run->order.record_fd = create_file("--record", run->flags.record, refused ? &later : err);
    return refused || (run->flags.record && run->order.record_fd < 0) ? -1 : 0;
}

/* `--record /dev/stdout >> all.txt` must add to that file, at the shell's own offset. */
static int start_file(const struct run *run, const char *flag, int *fd, struct error *err)
{
    struct stat file, stream;
    if (*fd < 0 || fstat(*fd, &file) < 0 || !S_ISREG(file.st_mode))
        return 0;
    VECTOR_EACH (input, &run->plan.inputs) {
        if (input->device == file.st_dev && input->inode == file.st_ino) {
            close_fd(fd);
            return error_set(err, "%s would overwrite the input %s; name another file", flag,
                             input->given);
        }
    }
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (fstat(number, &stream) == 0 && stream.st_dev == file.st_dev &&
            stream.st_ino == file.st_ino)
            return dup3(number, *fd, O_CLOEXEC) < 0 ? error_errno(err, "share the %s file", flag)
                                                    : 0;
    return ftruncate(*fd, 0) < 0 ? error_errno(err, "empty the %s file", flag) : 0;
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

static int prepare(struct run *run, struct error *err)
{
    const struct run_flags *flags = &run->flags;
    if (request_plan(run->request, run->state.path, &run->plan, err) < 0)
        return -1;
    if (flags->out && !(run->order.destination = run->destination = place_resolve(flags->out, err)))
        return error_context(err, "--out");
    if (flags->log && (run->order.console.log_fd = create_file("--log", flags->log, err)) < 0)
        return -1;
    if (start_file(run, "--log", &run->order.console.log_fd, err) < 0)
        return -1;
    run->order.signal_fd = open_signals(err);
    return run->order.signal_fd < 0 ? -1 : 0;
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
        print_json(json_pack("{ss ss ss sO so}", "id", first, "stdout", tails[0], "stderr",
                             tails[1], "record", record, "idempotency",
                             key_json(&run->key, "repeated")));
    for (int i = 0; !run->flags.json && i < 2; i++)
        write_all(STDOUT_FILENO + i, tails[i], strlen(tails[i]));
    json_write_line(record, &text);
    if (run->order.record_fd >= 0 && write_all(run->order.record_fd, text.data, text.size) < 0) {
        say("cannot write the --record file: %s", strerror(errno));
        return STATUS_FAILED;
    }
    return (int)json_integer_value(json_object_get(run->key.facts, "exit_status"));
}

static void print_result(const struct job *job, const struct key *key)
{
    json_t *result = json_pack("{ss}", "id", job->id.text);
    if (key->standing != KEY_UNCLAIMED)
        json_object_set_new(result, "idempotency",
                            key_json(key, key->standing == KEY_UNKNOWN ? "unknown" : "first"));
    for (int i = 0; i < 2; i++) {
        const struct buffer *output = &job->console.streams[i].captured;
        json_set_bytes(result, i ? "stderr" : "stdout", buffer_text(output), output->size);
    }
    json_object_set(result, "record", job->record);
    print_json(result);
}

static int run_job(struct run *run, bool refused, struct error *err)
{
    struct notifier notifier = { say_after_job, run };
    run->order = (struct job_order){
        .refusal = err,
        .command = &run->command,
        .record_fd = -1,
        .show_progress = run->flags.out ? progress_bar() : NULL,
        .at_terminal = isatty(STDERR_FILENO),
        .console = { run->flags.no_stdin ? -1 : STDIN_FILENO,
                     { STDOUT_FILENO, STDERR_FILENO },
                     run->flags.json != NULL,
                     -1 },
        .signal_fd = -1,
        .notifier = &notifier,
    };
    if (open_records(run, refused, err) == 0 && prepare(run, err) == 0)
        run->order.plan = &run->plan;
    if (start_file(run, "--record", &run->order.record_fd, err) < 0)
        run->order.plan = NULL;
    const char *key = run->flags.idempotency_key;
    if (key && run->order.plan && once_claim(key, &run->order, &run->key, err) < 0)
        run->order.plan = NULL;
    if (run->key.standing == KEY_FINISHED)
        return repeat_outcome(run);
    job_run(&run->order, &run->job);
    once_settle(&run->job, &run->key);
    release_signals(run);
    int status = job_conclude(&run->job);
    if (run->flags.json)
        print_result(&run->job, &run->key);
    job_free(&run->job);
    close_fd(&run->order.record_fd);
    close_fd(&run->order.console.log_fd);
    close_fd(&run->order.signal_fd);
    /* A shell stops its loop only if the command died of the Ctrl-C. */
    if (run->job.interrupted_by == SIGINT && status == 128 + SIGINT && isatty(STDERR_FILENO) &&
        fflush(stdout) == 0)
        raise(SIGINT);
    return status;
}

int command_run(char **argv)
{
    struct run run = { .request = request_new(), .state = { .fd = -1 }, .key = NO_KEY };
    const struct flag flags[] = {
        { "--out", "DIR", "Release to DIR what the job created or changed.", &run.flags.out },
        { "--no-stdin", NULL, "Give the job an empty stdin.", &run.flags.no_stdin },
        { "--record", "FILE", "Write a copy of the record.", &run.flags.record },
        { "--log", "FILE", "Write the job's output as plain text, masked.", &run.flags.log },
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
        .request = run.request,
        .stops_at_operand = true,
        .least_operands = 1,
        .most_operands = SIZE_MAX,
    };
    struct error err;
    enum parsed parsed = cli_parse(&line, argv, &run.command, &err);
    int status = parsed == PARSED_HELP ? 0 : run_job(&run, parsed == PARSED_WRONG, &err);
    request_free(run.request);
    strings_free(&run.command);
    key_close(&run.key);
    state_close(&run.state);
    plan_free(&run.plan);
    free(run.destination);
    return status;
}
