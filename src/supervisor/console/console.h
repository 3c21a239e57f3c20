/* Carries stdin to the job, and its output back. The job only ever holds pipes and a pty that were
 * made for it. Nothing here waits, but console_deliver(). */
#pragma once

#include <poll.h>

#include "base/error.h"
#include "base/host/outlet.h"
#include "base/host/terminal.h"
#include "supervisor/console/allowance.h"
#include "supervisor/console/inlet.h"
#include "supervisor/console/transcript.h"

struct console_options {
    int input_fd; /* -1 for an empty stdin */
    int output_fds[2];
    bool capture;               /* keep the output in each stream's `captured` instead */
    int log_fd;                 /* -1 for none */
    bool pty_is_remote;         /* a session makes it, so its streams are pipes here too */
    const struct buffer *input; /* in the place of `input_fd`; or NULL */
    bool limit_refills;         /* if the job has the keyboard */
};

struct console_stream {
    int source; /* -1 once it has ended */
    struct transcript transcript;
    struct buffer captured;
    struct outlet outlet;
    bool to_terminal, mid_line;
    struct terminal_filter filter;
};

struct console {
    struct console_options options;
    struct allowance allowance;
    bool over_limit;
    int job_fds[3];            /* the job's ends; -1 for a stream that is the pty */
    unsigned terminal_streams; /* a bit for each that is */
    bool merged;               /* stderr shares stdout's pipe or pty, which keeps their order */
    struct terminal terminal;
    int master, own_input_fd;
    struct inlet input;
    struct console_stream streams[2];
};

#define CONSOLE_WAITS 3

/* Leaves the console safe to close, without making anything. */
void console_prepare(struct console *console, const struct console_options *options,
                     uint64_t limit);
int console_open(struct console *console, struct error *err);
/* For a console that was opened with no input, until it is connected. `input` may be NULL. */
int console_give_input(struct console *console, const struct buffer *input, struct error *err);
/* Once the job holds its ends. Takes the pty's master, or -1. */
void console_connect(struct console *console, int master);
/* For a remote pty: takes the terminal, and says whether `inner` has the settings for that pty. */
bool console_take_terminal(struct console *console, struct termios *inner);
/* Passes on a change in the terminal's size, and says whether there was one. */
bool console_resize(struct console *console);

void console_waits(const struct console *console, struct pollfd waits[CONSOLE_WAITS]);
void console_move(struct console *console, const struct pollfd waits[CONSOLE_WAITS]);
/* After the job's end: reads the rest of its output, and gives the terminal back. */
void console_collect(struct console *console);
/* For a console that is never opened: takes what an earlier job printed, to be delivered. */
void console_replay(struct console *console, const struct buffer output[2]);
/* Writes the remaining output to its readers. It gives up on a reader after `patience_ms` without
 * progress; -1 waits forever. */
void console_deliver(struct console *console, int patience_ms);
/* Moves what was captured to `output`, whose earlier bytes are freed. */
void console_take_output(struct console *console, struct buffer output[2]);
void console_close(struct console *console);
/* A supervisor that is stuck in a write enforces nothing, so a notice waits until stderr has room.
 */
bool console_can_take_notice(const struct console *console);
