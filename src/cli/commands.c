#include "cli/commands.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/cli.h"
#include "host/apparmor.h"
#include "job/job.h"

static const struct command {
    const char *name;
    int (*run)(char **argv);
    int failure; /* its exit status when its report cannot be written */
    const char *summary;
    bool starts_jobs;
} commands[] = {
    { "run", command_run, STATUS_FAILED, "Run one command in a disposable sandbox.", true },
    { "changes", command_changes, EXIT_USAGE, "List what waits, and what can be undone." },
    { "diff", command_diff, EXIT_USAGE, "Show what a job changed." },
    { "apply", command_apply, EXIT_USAGE, "Apply a change set that waits." },
    { "undo", command_undo, EXIT_USAGE, "Take back what a job or a release changed." },
    { "discard", command_discard, EXIT_USAGE, "Destroy a change set that waits." },
    { "session", command_session, STATUS_FAILED, "Keep one sandbox for several commands.", true },
    { "mcp", command_mcp, STATUS_FAILED, "Serve sandboxes to an agent, over MCP on stdio." },
    { "batch", command_batch, STATUS_FAILED, "Run many jobs, here or on a cluster.", true },
    { "verify", command_verify, EXIT_USAGE, "Prove that a profile holds on this machine.", true },
    { "doctor", command_doctor, EXIT_USAGE, "Say what this machine can enforce." },
    { "setup", command_setup, EXIT_USAGE, "Allow cordon user namespaces, where AppArmor must." },
    { "profile", command_profile, EXIT_USAGE, "Write, check, approve and restore profiles." },
    { "release", command_release, EXIT_USAGE, "Pass a folder or a file through the output gate." },
    { "image", command_image, EXIT_USAGE, "Keep root file systems, pinned by digest." },
    { "assess", command_assess, EXIT_USAGE, "Decide from evidence whether an action may go on." },
    { "audit", command_audit, EXIT_USAGE, "Judge somebody's container configuration." },
    { "ps", command_ps, EXIT_USAGE, "List running jobs." },
    { "kill", command_kill, EXIT_USAGE, "End a job." },
    { "gc", command_gc, EXIT_USAGE, "Clean up after jobs whose supervisor died." },
    { "pause", command_pause, EXIT_USAGE, "Stop new jobs and releases, and cut off running jobs." },
    { "resume", command_resume, EXIT_USAGE, "Lift the pause, if the evidence allows." },
    { "log", command_log, EXIT_USAGE, "Show the action log, or check its chain." },
};

static int print_overview(void)
{
    puts("Usage: cordon COMMAND [flags]\n\n"
         "Run code that you do not trust in a disposable sandbox.\n");
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        print_line("  %-9s %s", commands[i].name, commands[i].summary);
    puts("\nEvery command has --help.\n\n"
         "Example:\n  cordon run --in . --out results -- python3 analyze.py");
    return EXIT_YES;
}

/* A closed standard descriptor would be the next one opened, and a record would get the job's
 * output. Its stand-in is read-only, so writing still fails and is reported. */
static void prepare_process(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF && open("/dev/null", O_RDONLY) != fd)
            abort();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    size_t seed = 0;
    if (getrandom(&seed, sizeof(seed), 0) == sizeof(seed))
        json_object_seed(seed);
}

static int finish(int status, int failure)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write to stdout: %s", errno == EBADF ? "it is closed" : strerror(errno));
    return failure;
}

static bool asks_for_help(char **argv)
{
    for (; *argv && strcmp(*argv, "--") != 0; argv++)
        if (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0)
            return true;
    return false;
}

static int run_command(const struct command *command, char **argv)
{
    struct error err;
    if (apparmor_start(&err) < 0)
        return fail(&err, command->failure);
    if (command->starts_jobs && !asks_for_help(argv))
        setup_offer(argv);
    return finish(command->run(argv + 1), command->failure);
}

int cli_main(char **argv)
{
    prepare_process();
    const char *word = argv[0] ? argv[1] : NULL;
    if (!word) {
        print_overview();
        return finish(EXIT_USAGE, EXIT_USAGE);
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return finish(print_overview(), EXIT_USAGE);
    if (strcmp(word, "--version") == 0) {
        puts("cordon " CORDON_VERSION);
        return finish(EXIT_YES, EXIT_USAGE);
    }
    const char *nearest = NULL;
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (strcmp(word, commands[i].name) == 0)
            return run_command(&commands[i], argv);
        if (spelling_distance(word, commands[i].name) <= strlen(word) / 3)
            nearest = commands[i].name;
    }
    if (nearest)
        say("unknown command \"%s\"; did you mean %s?", word, nearest);
    else
        say("unknown command \"%s\"; see cordon --help", word);
    return EXIT_USAGE;
}
