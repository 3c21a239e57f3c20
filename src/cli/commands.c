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
    const char *summary;
    int failure; /* its exit status when its report cannot be written */
    bool starts_jobs;
} commands[] = {
    { "run", command_run, "Run one command in a disposable sandbox.", STATUS_FAILED, true },
    { "changes", command_changes, "List what waits, and what can be undone.", EXIT_USAGE },
    { "diff", command_diff, "Show what a job changed.", EXIT_USAGE },
    { "apply", command_apply, "Apply a change set that waits.", EXIT_USAGE },
    { "undo", command_undo, "Take back what a job or a release changed.", EXIT_USAGE },
    { "discard", command_discard, "Destroy a change set that waits.", EXIT_USAGE },
    { "session", command_session, "Keep one sandbox for several commands.", STATUS_FAILED, true },
    { "mcp", command_mcp, "Serve sandboxes to an agent, over MCP on stdio.", STATUS_FAILED },
    { "batch", command_batch, "Run many jobs, here or on a cluster.", STATUS_FAILED, true },
    { "verify", command_verify, "Prove that a profile holds on this machine.", EXIT_USAGE, true },
    { "doctor", command_doctor, "Say what this machine can enforce.", EXIT_USAGE },
    { "setup", command_setup, "Allow cordon user namespaces, where AppArmor must.", EXIT_USAGE },
    { "profile", command_profile, "Write, check, approve and restore profiles.", EXIT_USAGE },
    { "release", command_release, "Pass a folder or a file through the output gate.", EXIT_USAGE },
    { "image", command_image, "Keep root file systems, pinned by digest.", EXIT_USAGE },
    { "assess", command_assess, "Decide from evidence whether an action may go on.", EXIT_USAGE },
    { "audit", command_audit, "Judge somebody's container configuration.", EXIT_USAGE },
    { "ps", command_ps, "List running jobs.", EXIT_USAGE },
    { "kill", command_kill, "End a job.", EXIT_USAGE },
    { "gc", command_gc, "Clean up after jobs whose supervisor died.", EXIT_USAGE },
    { "pause", command_pause, "Stop new jobs and releases, and cut off running jobs.", EXIT_USAGE },
    { "resume", command_resume, "Lift the pause, if the evidence allows.", EXIT_USAGE },
    { "log", command_log, "Show the action log, or check its chain.", EXIT_USAGE },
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
