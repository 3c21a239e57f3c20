#include "inside/launch.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "base/memory.h"

/* execvp() looks for the program on the PATH of `environ`, which must be the job's. */
void launch_exec(char **words, char **variables)
{
    sigset_t none;
    sigemptyset(&none);
    environ = variables;
    if (sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execvp(words[0], words);
}

static int become_command(void *context)
{
    struct launch *launch = context;
    if (setsid() >= 0 && launch->prepare(launch->context) == 0)
        launch_exec(launch->words, launch->variables);
    launch->failure = errno;
    _exit(127);
}

pid_t launch_start(struct launch *launch)
{
    /* execvp() copies the words onto this stack to run a script that has no #! line. */
    size_t stack_size = 65536;
    for (char **word = launch->words; *word; word++)
        stack_size += 16;
    AUTO_FREE char *stack = xrealloc(NULL, stack_size, 1);
    char **own_variables = environ;
    pid_t pid = clone(become_command, stack + stack_size, CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    environ = own_variables;
    return pid;
}
