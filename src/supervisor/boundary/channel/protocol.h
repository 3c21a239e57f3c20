/* What travels on the channel's streams. The guest trusts the host, but the host does not trust the
 * guest. The worst that a guest can do with these messages is to misreport its own job. */
#pragma once

#include <termios.h>

#include "supervisor/boundary/channel/mux.h"
#include "supervisor/boundary/protocol.h"
#include "supervisor/plan/limit.h"

/* cordon-bridge's descriptors, after the job's stdin, stdout and stderr. */
#define BRIDGE_CONTROL_FD 3
#define BRIDGE_COMPLAINTS_FD 4

/* For the agent's streams, and for the job. */
#define GUEST_OPEN_FILES 20000

/* Each but a connection and a workspace is opened once. */
enum stream_kind {
    STREAM_STDIN,
    STREAM_STDOUT,
    STREAM_STDERR,
    STREAM_TERMINAL,
    STREAM_CONTROL,    /* steps from the supervisor, and struct guest_report to it */
    STREAM_SHARE,      /* inside/bridge/share.h */
    STREAM_PACKETS,    /* struct packet, both ways */
    STREAM_CONNECTION, /* to the opening's address and port in the outer sandbox's network */
    STREAM_WORKSPACE,  /* tree.h */
    /* These two carry no data. ENDING says that the job has ended and its output is on the way.
     * FAREWELL says that all of it has been sent. */
    STREAM_ENDING,
    STREAM_FAREWELL,
    STREAM_KIND_COUNT,
};

/* Steps for the guest, beside those of the feed for inputs, variables and arguments. Up to
 * GUEST_BUILD they describe the sandbox. From GUEST_START on they are orders. */
enum guest_step {
    GUEST_LIMIT = STEP_KIND_COUNT, /* flags: enum limit; number: its value */
    GUEST_MOUNT,                   /* first: target; flags: whether it is a folder */
    GUEST_FILE,                    /* first: a provided file's path; second: more of its content */
    GUEST_DOOR,                    /* second: struct boundary_door; it is also an order */
    GUEST_PROJECT,                 /* first: its path */
    GUEST_REPOSITORY, /* first: its path, if it lies apart; second: the project's git folder */
    GUEST_BUILD, /* first: the job's id; second: workdir; flags: enum guest_flags; number: umask */
    GUEST_START,
    GUEST_GO,     /* second: the terminal's struct termios */
    GUEST_RESIZE, /* second: its struct winsize */
    GUEST_SIGNAL, /* number */
    GUEST_FREEZE, /* first: the part of the workspace that a VM is to send */
    GUEST_THAW,
    GUEST_SAMPLE,
    GUEST_CLOCK,
    GUEST_CALL_BACK, /* number: a port, as network/inbound_protocol.h describes */
    GUEST_STOP,      /* flags: whether to send the workspace */
};

enum guest_flags {
    GUEST_TERMINAL_STREAMS = 7, /* as in struct boundary_streams */
    GUEST_MERGED = 8,           /* stderr is stdout's pipe */
    GUEST_HAS_IMAGE = 16,
    GUEST_IS_SESSION = 32,
    GUEST_ON_DISK = 64, /* the outer sandbox has the job's files there */
    GUEST_IS_SERVED = 128,
    GUEST_IS_PREPARED = 256, /* it starts before its job, whose deadline waits for GUEST_CLOCK */
    GUEST_WANTS_WORKSPACE = 512,
};

struct guest_report {
    enum {
        GUEST_FAILED = 1, /* value: errno; text: why */
        GUEST_SEES,       /* text: a mount's path; value: whether it is writable */
        GUEST_READY,      /* value: Landlock's version; text: the kernel's release */
        GUEST_USAGE,
        GUEST_EXITED,      /* value: the status */
        GUEST_SIGNALED,    /* value: the signal */
        GUEST_NOT_STARTED, /* value: errno */
        GUEST_DEADLINE,
        GUEST_LOST,
        GUEST_FROZEN, /* value: whether it is; text: why not */
        GUEST_SAMPLED,
        GUEST_OPENED, /* value: whether the door is open; text: why not */
    } kind;
    int32_t value;
    /* Every report has the usage so far. */
    uint64_t hit; /* a bit for each limit, and then one for cut_a_writer */
    uint64_t peak_memory, memory_kills, input_read;
    char text[472];
};

/* A look-up and its answer, or the first packet of a connection that no door leads on. */
struct packet {
    uint16_t is_attempt;
    uint16_t port;    /* the asker's, or the attempt's */
    uint32_t address; /* the same; both as on the wire */
    uint32_t size;
    uint8_t data[512];
};
