/* What cordon-serve and cordon-http say to each other. The first has the caller's rights and reads
 * no HTTP. The second reads all that comes from the network, and is not trusted: it can ask only
 * for a sandbox within the ceiling, and reach only the sandboxes of the server's keys. */
#pragma once

#include <stdint.h>

#include "api/sandbox.h"

/* The helper's descriptors. The third is a file of JSON:
 * {"keys": [{"digest", "quota"}], "capacity", "run_slots", "domain", "drain_ms", "replica"}
 * Only a replica has the last, which leads to cordon-peers. */
#define HTTP_LISTENER_FD 3
#define HTTP_CONTROL_FD 4
#define HTTP_SETTINGS_FD 5
#define HTTP_PEERS_FD 6

/* Its exit status once cordon-peers has gone. */
#define HTTP_LOST_PEERS 3

/* One byte on the control socket. The helper sends the first, and gets the others. */
enum http_signal {
    HTTP_READY = 1,
    HTTP_DRAIN,
    HTTP_STOP,
};

#define LONGEST_ORDER_DETAILS ((size_t)4 << 20)

/* With it come a socket for the answer, a file of details in JSON, and the descriptors named here.
 */
enum order_kind {
    /* With the lifeline. {"template", "variables": {}, "hosts": [], "memory"}, each optional. */
    ORDER_CREATE = 1,
    /* With the request's streams. {"words": [], "variables": {}, "path", "crowded"}. It gives the
     * connection.
     */
    ORDER_REQUEST,
    ORDER_PROOF,  /* fails unless the sandbox is proved gone */
    ORDER_RECORD, /* gives a file that holds the closed record */
    ORDER_RECORD_SO_FAR,
};

struct server_order {
    uint32_t kind, key;
    struct job_id id;
    uint32_t request; /* this and the rest as in struct sandbox_request */
    uint64_t number, terminal_size;
};

struct order_answer {
    struct error error; /* empty if it was done */
    struct job_id id;   /* this and the next for ORDER_CREATE */
    struct limits limits;
};
