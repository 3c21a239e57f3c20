#include "base/host/terminal.h"

#include <string.h>

#include "base/fd.h"

bool terminal_is_ours(int fd)
{
    pid_t foreground = tcgetpgrp(fd);
    return foreground < 0 || foreground == getpgrp();
}

int terminal_reopen(int fd, int access)
{
    /* Opening the master of a pty again would make a new pty. */
    unsigned number;
    int had = fcntl(fd, F_GETFL) & O_ACCMODE;
    if ((had != access && had != O_RDWR) || ioctl(fd, TIOCGPTN, &number) == 0)
        return -1;
    return open(fd_path(fd).text, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool terminal_take(struct terminal *terminal, int fd, bool raw, struct termios *inner)
{
    terminal->fd = fd;
    if (tcgetattr(fd, &terminal->saved) < 0)
        return false;
    struct termios outer = *inner = terminal->saved;
    cfmakeraw(&outer);
    /* If another job has made it raw, that one gives it back, and these settings are not the
     * user's. */
    if (outer.c_lflag == inner->c_lflag && outer.c_oflag == inner->c_oflag)
        return false;
    /* A terminal that is not raw turns newlines into returns itself. */
    if (!raw)
        inner->c_oflag &= ~(tcflag_t)OPOST;
    terminal->raw = raw && tcsetattr(fd, TCSANOW, &outer) == 0;
    return true;
}

bool terminal_resized(struct terminal *terminal)
{
    struct winsize size;
    if (ioctl(terminal->fd, TIOCGWINSZ, &size) < 0 ||
        memcmp(&size, &terminal->size, sizeof(size)) == 0)
        return false;
    terminal->size = size;
    return true;
}

void terminal_restore(struct terminal *terminal)
{
    if (terminal->raw)
        tcsetattr(terminal->fd, TCSANOW, &terminal->saved);
    terminal->raw = false;
}
