/* A job's published ports: listeners on the host's 127.0.0.1, whose connections go to the job. */
#pragma once

#include <jansson.h>

#include "base/verdict.h"
#include "supervisor/network/inbound.h"
#include "supervisor/plan/network.h"

struct listener {
    struct published_port ports;
    int fd;
    uint64_t connections;
};

struct publisher {
    VECTOR(struct listener) listeners;
    int watch_fd;         /* readable when publish_attend() has something to do; or -1 */
    struct error trouble; /* why the ports were closed early, or empty */
    struct observation closed;
};

#define NO_PUBLISHER ((struct publisher){ .watch_fd = -1, .closed.verdict = VERDICT_PASS })

/* Takes the host's ports. Connections wait there until publish_attend() is called. */
int publish_open(struct publisher *publisher, const struct network_plan *network,
                 struct error *err);
void publish_attend(struct publisher *publisher, struct inbound *inbound,
                    struct boundary *boundary);
/* Stops listening, and notes in `closed` what the kernel then says of each socket. */
void publish_close(struct publisher *publisher);
/* As a record has it. The caller owns it. */
json_t *publish_json(const struct publisher *publisher);
void publish_free(struct publisher *publisher);
