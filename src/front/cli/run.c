#include "base/fd.h"
#include "front/common/launch.h"

struct run {
    const char *json, *no_stdin, *idempotency_key;
    struct launch launch;
    struct strings command;
};

static int run_job(struct run *run, bool refused, struct error *err)
{
    struct sandbox_options *options = &run->launch.options;
    const struct sandbox_command command = { .words = &run->command,
                                             .reads_stdin = !run->no_stdin,
                                             .capture = run->json != NULL };
    options->only_command = &command;
    options->key = run->idempotency_key;
    options->at_terminal = isatty(STDERR_FILENO);
    launch_prepare(&run->launch, refused, err);
    if (options->plan && (options->signal_fd = signals_open(err)) < 0)
        options->plan = NULL;
    struct sandbox *sandbox = sandbox_run(options);
    const struct sandbox_result *result = sandbox_result(sandbox);
    int status = result->status;
    bool on_ctrl_c = result->interrupted_by == SIGINT && status == 128 + SIGINT;
    if (run->json) {
        signals_release();
        print_json(result_json(result));
    }
    sandbox_free(&sandbox);
    /* A shell stops its loop only if the command died of the Ctrl-C. */
    if (on_ctrl_c && isatty(STDERR_FILENO) && fflush(stdout) == 0)
        raise(SIGINT);
    return status;
}

int command_run(char **argv)
{
    struct run run = { .launch = launch_new() };
    const struct flag flags[] = {
        LAUNCH_FLAGS(run.launch),
        { "--no-stdin", NULL, "Give the job an empty stdin.", &run.no_stdin },
        { "--json", NULL, "Print one result object in place of the output.", &run.json },
        { "--idempotency-key", "KEY", "Run at most once; a repeat gives the first outcome.",
          &run.idempotency_key },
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
    launch_free(&run.launch);
    return status;
}
