/* What the supervisor and the inspector say to each other, one datagram each. The supervisor
 * treats every reply as hostile. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "supervisor/plan/finding.h"

/* The inspector's descriptors. The spool is a nameless file for members too large for memory. */
#define INSPECTOR_SOCKET_FD 3
#define INSPECTOR_SPOOL_FD 4

/* What archives may still inflate to, for the whole release. */
struct budget {
    uint64_t bytes, entries;
    /* How much more work bombs may waste. A bomb is charged here and not to `bytes`, so that later
     * outputs keep their budget. Once this is spent, each archive may inflate only a little. */
    uint64_t patience;
    uint32_t depth;
};

/* With the file, and for COMPARE its original or for UNPACK a pipe, as descriptors. */
struct inspect_request {
    enum {
        REQUEST_INSPECT = 1,
        REQUEST_COMPARE,
        REQUEST_UNPACK
    } kind;
    uint32_t sets_budget; /* only an inspector's first request does; then it keeps count */
    uint32_t same_bytes;  /* for COMPARE: the file is its original, under another name */
    struct budget budget;
    /* The file's, and after its NUL the original's. Sent up to the second NUL. */
    char paths[2 * PATH_MAX];
};

/* The kinds of finding that are not reported if the job's input had them already. */
#define KINDS_THAT_CAN_BE_OLD                                                                      \
    (1U << FINDING_UNINSPECTED | 1U << FINDING_SYMLINK | 1U << FINDING_EXECUTABLE |                \
     1U << FINDING_ACTIVE | 1U << FINDING_AUTORUN | 1U << FINDING_SECRET)

#define FINDING_DETAIL 240
/* The inspector says that it is working after each this many bytes. */
#define HEARTBEAT_BYTES ((uint64_t)4 << 20)

struct inspect_reply {
    enum {
        REPLY_DONE = 1,
        REPLY_WORKING,
        REPLY_NEEDS_LIBRARIES, /* ask cordon-gate-full */
    } kind;
    uint32_t found; /* a bit for each kind of finding */
    uint32_t old;   /* the same for those that it left out, as the original had them too */
    struct budget budget;
    char details[FINDING_KIND_COUNT][FINDING_DETAIL]; /* sent only if something was found */
};

/* UNPACK writes each member to the pipe as this, its name, its link target, and then its bytes in
 * chunks, each after its size as a uint32_t, up to an empty one. */
struct member_header {
    uint32_t mode; /* type and permissions */
    uint32_t is_hard_link;
    uint32_t name_size, target_size; /* below PATH_MAX */
};
