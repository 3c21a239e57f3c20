#include "api/signals.h"

#include <sys/signalfd.h>

#include "base/fd.h"

static void list_watched(sigset_t *signals)
{
    static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGNAL_KILL_JOB };
    sigemptyset(signals);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        /* What nohup or a shell's & has set to be ignored stays so. */
        struct sigaction action;
        if (numbers[i] == SIGNAL_KILL_JOB ||
            (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            sigaddset(signals, numbers[i]);
    }
}

/* SIGTSTP is blocked too: a stopped supervisor would enforce nothing. */
int signals_open(struct error *err)
{
    sigset_t watched, blocked;
    list_watched(&watched);
    blocked = watched;
    sigaddset(&blocked, SIGTSTP);
    sigaddset(&blocked, SIGTTIN);
    sigaddset(&blocked, SIGTTOU);
    int fd = sigprocmask(SIG_BLOCK, &blocked, NULL) < 0 ? -1 : signalfd(-1, &watched, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "watch for signals") : fd;
}

int signals_take(int fd)
{
    struct signalfd_siginfo info;
    return is_readable(fd) && read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo
                                                                            : 0;
}

int signals_release(void)
{
    sigset_t watched;
    int last = 0;
    list_watched(&watched);
    for (int number; (number = sigtimedwait(&watched, NULL, &(struct timespec){ 0 })) > 0;)
        last = number;
    signal(SIGNAL_KILL_JOB, SIG_IGN);
    sigprocmask(SIG_UNBLOCK, &watched, NULL);
    return last;
}
