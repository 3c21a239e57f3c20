/* The broker's first thread: the job's resolver, its listeners, and its attempts at other places.
 */
#pragma once

#include "supervisor/network/protocol.h"
#include "supervisor/network/rules.h"

struct gateway {
    struct rules rules;
    /* Each later grant has rules of its own, since other threads are reading the earlier ones. */
    VECTOR(struct rules *) later;
    struct strings names; /* the Nth has the stand-in address N + 1 */
    uint64_t last_id;
    int stop_fd;
    unsigned running; /* connections; their threads count it down */
};

void gateway_grant(struct gateway *gateway, const struct late_grant *grant);
/* Each takes one waiting thing from a socket. False if there was none. */
bool gateway_answer(struct gateway *gateway, int resolver);
bool gateway_accept(struct gateway *gateway, int listener);
bool gateway_note_attempt(struct gateway *gateway, int raw_socket);
