/* The job's pty. Debian's gVisor turns neither keys nor a resize into signals, so the agent does.
 * Only the pty's own session may ask who is in the foreground, so the job is in the agent's. */
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/fd.h"
#include "inside/guest/gvisor/gvisor.h"

static const struct {
    int key, signal;
} signal_keys[] = { { VINTR, SIGINT }, { VQUIT, SIGQUIT }, { VSUSP, SIGTSTP } };

static int slave_fd = -1;

int inside_open_terminal(struct boundary *boundary, struct boundary_streams *streams,
                         struct error *err)
{
    int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    unsigned number = 0;
    boundary->terminal_fd = open("/dev/ptmx", flags);
    if (ioctl(boundary->terminal_fd, TIOCSPTLCK, &(int){ 0 }) < 0 ||
        ioctl(boundary->terminal_fd, TIOCGPTN, &number) < 0)
        return error_errno(err, "open a terminal for the job");
    AUTO_FREE char *slave = xformat("/dev/pts/%u", number);
    if ((slave_fd = open(slave, flags)) < 0 || (getsid(0) != getpid() && setsid() < 0) ||
        ioctl(slave_fd, TIOCSCTTY, 0) < 0)
        return error_errno(err, "give the job its terminal");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (streams->terminal & 1U << fd)
            streams->fds[fd] = slave_fd;
    return 0;
}

size_t inside_take_keys(const char *keys, size_t count)
{
    struct termios settings;
    if (tcgetattr(slave_fd, &settings) < 0 || !(settings.c_lflag & ISIG))
        return count;
    for (size_t at = 0; at < count; at++) {
        for (size_t i = 0; i < ARRAY_LEN(signal_keys); i++) {
            if (keys[at] == _POSIX_VDISABLE || (cc_t)keys[at] != settings.c_cc[signal_keys[i].key])
                continue;
            kill(getpid(), signal_keys[i].signal);
            return at;
        }
    }
    return count;
}

/* As on Linux, the job's first process is not stopped where nobody could continue it. */
void inside_signal_foreground(int signal, pid_t job)
{
    pid_t group = tcgetpgrp(slave_fd);
    if (group > 1 && (signal != SIGTSTP || group != job))
        kill(-group, signal);
}
