/* What a session's supervisor and its runner say to each other, in notes on the channel that is the
 * runner's stdin and stdout. A call's streams have its number as their port, and their descriptor
 * as their kind; with no stderr, that shares stdout.
 *
 * The runner is part of the job, so the supervisor believes nothing: the worst that these can do is
 * to misreport a call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/job_names.h"

#define MOST_CALLS 64

enum note_kind {
    /* From the supervisor. A call's serial marks its processes, and is never used again. */
    NOTE_WORDS = 1, /* followed by more of: folder, arguments, variables; each ends with a NUL */
    NOTE_START,     /* value: how many arguments; number: the serial */
    NOTE_SIGNAL,    /* value: the signal, for the command's process group */
    NOTE_END_TREE,  /* number: the serial */
    /* From the runner. */
    NOTE_READY,
    NOTE_READING,     /* number: how much of its stdin the command has read */
    NOTE_ENDED,       /* value: wait status; number: the same */
    NOTE_NOT_STARTED, /* value: errno */
    NOTE_NO_FOLDER,   /* value: errno */
    NOTE_TREE_GONE,
    /* From the supervisor, for a call that has a terminal. */
    NOTE_TERMINAL, /* before its start; followed by a struct terminal_order */
    NOTE_RESIZE,   /* number: the size; value: whether to make the program redraw */
    /* From the runner. */
    NOTE_STARTED, /* value: the PID */
};

struct note {
    uint16_t kind, call;
    int32_t value;
    uint64_t number;
};

/* The pty's keys travel as the call's stdin, and its output as the call's stdout. */
struct terminal_order {
    unsigned streams; /* a bit for each of the command's that is the pty */
    struct winsize size;
    struct termios settings;
    bool has_settings;
    bool lacks_signals; /* the kernel makes none of keys and resizes */
};

static inline uint64_t size_number(struct winsize size)
{
    return (uint64_t)size.ws_row << 16 | size.ws_col;
}

static inline struct winsize size_of_number(uint64_t number)
{
    return (struct winsize){ .ws_row = (uint16_t)(number >> 16), .ws_col = (uint16_t)number };
}
