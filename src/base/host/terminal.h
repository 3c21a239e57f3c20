/* The caller's terminal, and making the job's private pty feel like it. */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>
#include <termios.h>

struct terminal {
    int fd; /* the caller's; not owned */
    bool raw;
    struct winsize size; /* as last passed on: the job may set its own in between */
    struct termios saved;
};

/* Whether reading `fd` would not stop this process for being in the background. */
bool terminal_is_ours(int fd);
/* The same terminal or pipe with flags of its own, so that it need not block; or -1. */
int terminal_reopen(int fd, int access);
/* Gives the pty the terminal's settings and size. With `raw`, every key goes to the job from now
 * on, Ctrl-C too. */
void terminal_connect(struct terminal *terminal, int fd, int master, bool raw);
void terminal_copy_size(struct terminal *terminal, int master);
void terminal_restore(struct terminal *terminal);
