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
/* Says whether `inner` has the settings for the job's pty. With `raw`, every key goes to the job
 * from now on, Ctrl-C too. */
bool terminal_take(struct terminal *terminal, int fd, bool raw, struct termios *inner);
/* Reads `size`, and says whether it has changed. */
bool terminal_resized(struct terminal *terminal);
void terminal_restore(struct terminal *terminal);
