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

void terminal_connect(struct terminal *terminal, int fd, int master, bool raw)
{
    terminal->fd = fd;
    terminal_copy_size(terminal, master);
    if (tcgetattr(fd, &terminal->saved) < 0)
        return;
    struct termios inner = terminal->saved, outer = terminal->saved;
    cfmakeraw(&outer);
    /* If another job has made it raw, that one gives it back, and these settings are not the
     * user's. */
    if (outer.c_lflag == inner.c_lflag && outer.c_oflag == inner.c_oflag)
        return;
    /* A terminal that is not raw turns newlines into returns itself. */
    if (!raw)
        inner.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(master, TCSANOW, &inner);
    terminal->raw = raw && tcsetattr(fd, TCSANOW, &outer) == 0;
}

void terminal_copy_size(struct terminal *terminal, int master)
{
    struct winsize size;
    if (ioctl(terminal->fd, TIOCGWINSZ, &size) < 0 ||
        memcmp(&size, &terminal->size, sizeof(size)) == 0)
        return;
    terminal->size = size;
    ioctl(master, TIOCSWINSZ, &size);
}

void terminal_restore(struct terminal *terminal)
{
    if (terminal->raw)
        tcsetattr(terminal->fd, TCSANOW, &terminal->saved);
    terminal->raw = false;
}
