/* The inside of api/interpreter.h. A context is a daemon, which owns one process of a language. A
 * cell's command only carries frames, so killing it loses no state. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* cell.c: the commands "code" and "code-end". */
int cell_run(const char *context, const char *language, const char *folder, struct error *err);
int cell_end_context(const char *context, struct error *err);
/* Appends an error event, and the cell's end. */
void cell_add_failure(struct buffer *out, const char *name, const char *value);

/* context.c: the daemon. It returns when the context is ended. */
int context_serve(const char *name, int listener);
/* A file that exists from a context's start to its proper end, so that a daemon can tell that an
 * earlier one was killed. The caller frees. */
RETURNS_MEMORY char *context_marker(const char *name);

/* language.c. These are the script's descriptors; its stdin is /dev/null. */
enum language_fd {
    LANGUAGE_STDOUT = 1,
    LANGUAGE_STDERR,
    LANGUAGE_REQUESTS,   /* NAME=VALUE..., an empty field, the code; each ends with a NUL */
    LANGUAGE_FRAMES,     /* of base/cell.h */
    LANGUAGE_INTERRUPTS, /* a byte for each, where the script cannot use SIGINT */
    LANGUAGE_FD_COUNT,
};

struct language_process {
    const struct language *language;
    pid_t pid;                  /* 0 if there is none */
    int fds[LANGUAGE_FD_COUNT]; /* the daemon's ends, which do not block */
    VECTOR(pid_t) spared;       /* what earlier cells have left running */
};

int language_start(struct language_process *process, const char *name, const char *folder,
                   struct error *err);
const char *language_name(const struct language_process *process);
/* Call it before each cell. */
void language_spare_children(struct language_process *process);
/* Interrupts the script, and sends `signal` to the processes that its cell has started. */
void language_interrupt(const struct language_process *process, int signal);
/* Kills the script and its processes, and returns its wait status. */
int language_end(struct language_process *process);
