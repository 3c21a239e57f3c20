#include "console/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

bool terminal_is_ours(int fd)
{
    pid_t foreground = tcgetpgrp(fd);
    return foreground < 0 || foreground == getpgrp();
}

void terminal_connect(struct terminal *terminal, int fd, int master, bool raw)
{
    terminal->fd = fd;
    terminal_copy_size(terminal, master);
    if (tcgetattr(fd, &terminal->saved) < 0)
        return;
    struct termios inner = terminal->saved, outer = terminal->saved;
    /* A terminal that is not raw turns newlines into returns itself. */
    if (!raw)
        inner.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(master, TCSANOW, &inner);
    cfmakeraw(&outer);
    terminal->raw = raw && tcsetattr(fd, TCSANOW, &outer) == 0;
}

void terminal_copy_size(const struct terminal *terminal, int master)
{
    struct winsize size;
    if (ioctl(terminal->fd, TIOCGWINSZ, &size) == 0)
        ioctl(master, TIOCSWINSZ, &size);
}

void terminal_restore(struct terminal *terminal)
{
    if (terminal->raw)
        tcsetattr(terminal->fd, TCSANOW, &terminal->saved);
    terminal->raw = false;
}
