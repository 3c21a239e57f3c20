/* The supervisor's end of a job's network. The broker and the dialer start only when the job first
 * uses it. With no broker, the job has no network. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "supervisor/network/job_authority.h"
#include "supervisor/network/journal.h"
#include "supervisor/network/rules.h"

struct gateway_fd {
    enum gateway_socket kind;
    int fd;
};

struct egress {
    struct rules rules;
    /* If it is to end any TLS; until the broker has them. */
    struct job_authority authority;
    struct buffer trusted;             /* for checking servers, as trust.h keeps them */
    VECTOR(struct gateway_fd) sockets; /* until the broker has them */
    int watch_fd;                      /* readable when egress_attend() has something to do */
    int control_fd, broker_pidfd, dialer_pidfd;
    int dialer_control_fd;
    int dial_fd; /* the dialer's end, until a grant makes it worth starting */
    bool started;
    struct error trouble; /* why the job lost its network, or empty */
    struct journal journal;
};

#define NO_EGRESS                                                                                  \
    ((struct egress){ .watch_fd = -1,                                                              \
                      .control_fd = -1,                                                            \
                      .broker_pidfd = -1,                                                          \
                      .dialer_pidfd = -1,                                                          \
                      .dialer_control_fd = -1,                                                     \
                      .dial_fd = -1 })

/* Takes one socket of the job's network. */
void egress_add_socket(struct egress *egress, enum gateway_socket kind, int fd);
/* Once it has them all. */
int egress_connect(struct egress *egress, struct error *err);
void egress_attend(struct egress *egress);
/* For a job that runs: starts the helpers if need be, and hands over the sockets added since. */
int egress_wake(struct egress *egress, struct error *err);
/* After that, opens one more public host. It changes nothing that an earlier grant covers. */
int egress_grant(struct egress *egress, const char *host, uint16_t port, struct error *err);
/* Kills the broker, so that egress_stop() lets nothing finish. */
void egress_cut(struct egress *egress);
/* Once the job has ended: lets the broker finish, and reaps both. False if one is still there. A
 * server that has stalled is waited for if `is_patient`, until `signal_fd` is readable. */
bool egress_stop(struct egress *egress, bool is_patient, int signal_fd);
void egress_free(struct egress *egress);
