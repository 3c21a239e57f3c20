/* The messages on a session's socket. The supervisor and its callers belong to the same user. A
 * connection carries one request and its answer. */
#pragma once

#include <sys/un.h>

#include "api/result.h"
#include "base/event.h"
#include "base/host/state.h"
#include "base/message.h"

#define SESSIONS_FOLDER "sessions"
/* A supervisor may be older than its caller. Any change here, or to a result, needs the next
 * number. */
#define WIRE_VERSION 4
#define OTHER_VERSION                                                                              \
    "another version of cordon started this session; use that one, or end it with cordon kill"

enum request_kind {
    REQUEST_EXEC = 1, /* with stdin, stdout and maybe stderr; number: the timeout */
    REQUEST_SIGNAL,   /* while that runs, and with no details; number: the signal */
    REQUEST_LIMITS,
    REQUEST_NOTE_INPUTS,
    REQUEST_CHANGES,
    REQUEST_RELEASE,
    REQUEST_DESTROY, /* number: whether it comes from a terminal */
    REQUEST_RESIZE,  /* as REQUEST_SIGNAL; number: the terminal's size */
    REQUEST_ENTER,   /* as REQUEST_EXEC, for a command that outlives its caller */
    REQUEST_RETURN,  /* the same, but it goes back to such a command if there is one */
    REQUEST_FOLDER,  /* where its changes go */
    REQUEST_REVIEW,  /* those changes as a change set */
    REQUEST_APPLY,
    REQUEST_PASS_SIGNAL, /* as REQUEST_SIGNAL, but the command need not end of it */
    REQUEST_READ,        /* any one file that the job can read, through the gate */
    REQUEST_PAUSE,
    REQUEST_RESUME,
    REQUEST_PORT, /* with a socket, to be joined to a port of the job; number: that port */
    REQUEST_USAGE,
};

/* The first descriptor sent with a request is a file of steps, whose kinds are enum detail. */
struct wire_request {
    uint32_t version, kind;
    uint64_t number;
};

enum detail {
    DETAIL_ARGUMENT = 1, /* first: as with all that name no other part */
    DETAIL_VARIABLE,
    DETAIL_FOLDER,
    DETAIL_PUT,   /* what a put copies, which the record shows in place of the command */
    DETAIL_INPUT, /* first: path; second: struct manifest_entry */
    DETAIL_PATH,
    DETAIL_DESTINATION,
    DETAIL_KEEP,
    DETAIL_REQUIRE,
    DETAIL_EXCLUDE,
    DETAIL_FLAGS,    /* those of an apply, which the command that goes on must repeat */
    DETAIL_ALLOW,    /* flags: enum finding_kind; first: the glob, or nothing */
    DETAIL_BUDGET,   /* flags: enum budget; number: its value */
    DETAIL_TERMINAL, /* first: the caller's TERM; second: struct terminal_order */
    DETAIL_OWNER,    /* the session answers only if it has this one */
    DETAIL_CROWDED,  /* the command's timeout leaves out its waits for a CPU */
};

/* How many such commands share a CPU, and so how many times its timeout one can take. */
#define RUNS_PER_CPU 4

/* A result, and the events that go with it. */
struct answer {
    struct sandbox_result result;
    struct limits limits; /* for REQUEST_LIMITS */
    struct {
        uint64_t cpu_ms, memory, files;
    } usage;        /* for REQUEST_USAGE */
    int file_fd;    /* for REQUEST_READ, if the gate released the file; else 0 */
    json_t *events; /* NULL while there are none */
};

#define AUTO_ANSWER __attribute__((cleanup(answer_free)))

struct wire_reply {
    enum {
        REPLY_ANSWER = 1, /* with a file that holds a struct answer */
        REPLY_EVENTS,     /* the same, ahead of the answer */
        REPLY_READING,
        REPLY_STARTED,
    } kind;
    uint64_t input_read;
    int32_t pid; /* for REPLY_STARTED: the command's, as the job sees it */
};

/* The socket's address goes through a descriptor, since the state folder's path may be too long for
 * sockaddr_un. */
struct sockaddr_un wire_address(int sessions_fd, const char *id);
/* The part of the state folder where a session leaves the change set of a review. It lies apart
 * from the sets that wait, so that nothing applies it. Close it after a failure too. */
int reviews_open(const struct state *state, struct state *reviews, struct error *err);
/* Sends what a running command takes: a signal, or a size from wire_size(). */
int wire_tell(int fd, enum request_kind kind, uint64_t number);

static inline uint64_t wire_size(uint16_t rows, uint16_t columns)
{
    return (uint64_t)rows << 16 | columns;
}

/* Never waits. `answer` may be NULL. */
int wire_reply(int fd, struct wire_reply reply, const struct answer *answer);
/* Replaces `*answer` if the reply has one. Fails with EPIPE once the supervisor is gone, and with
 * EPROTO if it is of another version. */
int wire_receive(int fd, struct wire_reply *reply, struct answer *answer);

/* Adds events to the answer. */
struct notifier answer_notifier(struct answer *answer);
/* Sends its events to the notifier, and forgets them. */
void answer_replay(struct answer *answer, const struct notifier *notifier);
/* Makes the error its result, and one of its events. */
void answer_fail(struct answer *answer, const struct error *err);
void answer_free(struct answer *answer);
