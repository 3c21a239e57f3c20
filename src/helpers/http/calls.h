/* Commands in a sandbox. Their bytes go between this process and the sandbox's supervisor, through
 * pipes. Each function that takes an exchange refuses it when it fails. */
#pragma once

#include "helpers/http/exchange.h"

struct command {
    const struct strings *words;
    const json_t *variables; /* or NULL */
    const char *folder;      /* absolute; or NULL */
    uint64_t timeout_ms;     /* 0 for as long as the sandbox can live */
    uint64_t terminal_size;  /* or 0 */
    bool is_long;            /* it counts against MOST_LONG_CALLS */
    bool is_crowded;         /* see DETAIL_CROWDED */
};

struct call {
    struct hosted *box; /* borrowed */
    int fd, input_fd, output_fds[2];
    int pid;
    size_t input_written;
    struct share *place; /* that it has taken; or NULL */
    bool is_over;
    struct answer answer; /* once it is over */
};

/* What a sandbox prints takes about this many times its size once it is parsed. */
#define PARSED_GROWTH 16
#define CLIENT_LEFT "the client closed its connection"
#define NO_CALL ((struct call){ .fd = -1, .input_fd = -1, .output_fds = { -1, -1 } })
#define AUTO_CALL __attribute__((cleanup(call_close)))

/* call_open() does this first. A short call waits for its place. */
int call_take_place(struct exchange *exchange, bool is_long, struct call *call);
int call_open(struct exchange *exchange, const struct command *command, struct call *call);
/* Waits until it has a PID, and refuses if it could not be started. */
int call_await_start(struct exchange *exchange, struct call *call);

/* What call_step() waits on beside the call. */
struct call_wait {
    int client_fd;              /* or -1 */
    int timeout_ms;             /* or -1 */
    const struct buffer *input; /* to write, after which stdin is closed; or NULL */
};

/* Waits for the next thing to happen, and appends what was printed unless `output` is NULL. 1 if
 * something did, 0 at the timeout, and -1 if the client has left. */
int call_step(struct call *call, struct call_wait wait, struct buffer output[2]);
/* Whether it is over, and all that it printed has been read. */
bool call_is_done(const struct call *call);
bool call_lost_sandbox(const struct call *call);
/* For one that is over: refuses if the sandbox has ended, or would not run it. */
int call_refuse_failure(struct exchange *exchange, const struct call *call);
/* Writes all the bytes to a pipe or a socket. False if its reader or the client has gone. */
bool write_for_client(int fd, const char *data, size_t size, int client_fd);
/* Gives it the input, which may be NULL, and collects up to `most` bytes. */
int call_finish(struct exchange *exchange, struct call *call, const struct buffer *input,
                size_t most, struct buffer output[2]);
/* Why it did not go well, in cordon's words; "" if cordon has none. The caller frees. */
RETURNS_MEMORY char *call_explanation(struct call *call);
/* It ends the command, if that still runs. */
void call_close(struct call *call);

/* filesystem.c: for the runner's file commands. */
/* The path that a client means. The caller frees; NULL if it is refused. */
char *path_for(struct exchange *exchange, const char *given);
/* Starts `file VERB PATH MORE...`. `more` may be NULL. */
int file_start(struct exchange *exchange, const char *verb, const char *path,
               const struct strings *more, struct call *call);
/* Waits for it, and appends its entries. `doing` is for an error: "write /tmp/a". */
int file_finish(struct exchange *exchange, struct call *call, const struct buffer *input,
                const char *doing, json_t *entries);
/* download.c: a descriptor of the file as the gate released it. */
int file_fetch(struct exchange *exchange, const char *path);
