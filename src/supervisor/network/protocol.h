/* What the supervisor, the broker and the dialer say to each other, one datagram each.
 *
 * The broker reads the job's bytes and holds its secrets, but cannot open a file or a socket. The
 * dialer resolves and connects, by its own copy of the grants, but reads nothing of the job's. */
#pragma once

#include "base/host/address.h"

/* The broker's and the dialer's descriptors. Each has a control socket of its own. */
#define EGRESS_RULES_FD 3
#define EGRESS_DIAL_FD 4
#define EGRESS_CONTROL_FD 5
/* The broker's, if it is to end any TLS. Both files are in DER: the key and then the certificate of
 * the job's authority, and the authorities for checking servers. */
#define EGRESS_AUTHORITY_FD 6
#define EGRESS_TRUSTED_FD 7

/* After the job's end, what it sent is delivered while the server takes it, for this long at most.
 */
#define EGRESS_LONGEST_FINISH_MS 20000

/* The job's resolver answers a granted name with an address of 127.77.0.0/16. */
#define STAND_IN_NETWORK 0x7f4d0000U

enum gateway_socket {
    GATEWAY_RESOLVER = 1,
    GATEWAY_LISTENER,
    GATEWAY_ATTEMPTS, /* a raw socket that sees the first packet of each connection */
};

/* A public host that the owner has granted to a job that runs. */
struct late_grant {
    char host[HOST_SIZE + 2]; /* it may be a wildcard */
    uint16_t port;            /* 0 stands for 80 and 443 */
};

/* To the broker, with one socket of the job's network; or to either helper, with a grant and no
 * socket. Closing for writing means "finish", and not to wait for a server that has stalled. */
struct egress_order {
    enum gateway_socket kind;
    struct late_grant grant;
    bool is_last; /* to the broker: finish, and wait for such a server until the closing */
};

enum refusal {
    REFUSAL_NONE,
    REFUSAL_NOT_GRANTED,
    REFUSAL_PRIVATE,
    REFUSAL_FORBIDDEN,
    REFUSAL_WRONG_NAME,
    REFUSAL_PROTOCOL,
    REFUSAL_REQUEST,
    REFUSAL_SENT_CAP,
    REFUSAL_PACKAGE,
    REFUSAL_EXPIRED,
    REFUSAL_TOO_MANY,
    REFUSAL_UNTRUSTED,
    REFUSAL_COMPRESSED,
    REFUSAL_UNREACHABLE, /* allowed, but it did not work */
    REFUSAL_COUNT,
};

struct objection {
    enum refusal refusal;
    char detail[200];
};

enum stray_place {
    STRAY_NONE,
    STRAY_IN_HEADER,
    STRAY_IN_QUERY,
    STRAY_IN_PATH,
    STRAY_IN_BODY,
    STRAY_PLACE_COUNT,
};

/* A placeholder that was sent on as it was. */
struct stray {
    enum stray_place place;
    char secret[128];
    char name[128]; /* of the header or the query parameter */
};

/* From the broker: when a connection is made or refused, for each stray, and when it ends. */
struct egress_event {
    uint64_t id; /* 0 for a refusal with no connection */
    uint64_t time_ms, sent, received;
    uint32_t port; /* 0 for a look-up */
    uint32_t ended_tls;
    char host[HOST_SIZE];
    struct address_text address;
    struct objection objection;
    struct stray stray;
};

/* To the dialer, with a socket for the answer. That brings the connection, unless it objects. */
struct dial_request {
    char host[HOST_SIZE];
    uint16_t port;
};

struct dial_answer {
    struct address_text address;
    struct objection objection;
};

/* Returns -1. */
int object(struct objection *objection, enum refusal refusal, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
