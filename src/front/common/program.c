
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/fd.h"
#include "base/host/apparmor.h"
#include "front/common/cli.h"

/* A closed standard descriptor would be the next one opened, and a record would get the job's
 * output. Its stand-in is read-only, so writing still fails and is reported. */
void program_prepare(void)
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

int program_finish(int status, int failure)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write to stdout: %s", errno == EBADF ? "it is closed" : strerror(errno));
    return failure;
}

int program_run(const struct program_command *commands, char **argv)
{
    struct error err;
    program_prepare();
    for (; argv[0] && argv[1] && commands->name; commands++) {
        if (strcmp(argv[1], commands->name) != 0)
            continue;
        if (apparmor_start(&err) < 0)
            return fail(&err, commands->failure);
        return program_finish(commands->run(argv + 1), commands->failure);
    }
    say("this program is a part of cordon; see cordon --help");
    return EXIT_USAGE;
}
