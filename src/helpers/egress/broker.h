/* cordon-egress, the broker. Its first thread answers DNS and accepts; each connection then has a
 * thread of its own. */
#pragma once

#include <openssl/types.h>

#include "helpers/egress/exchange.h"

#define MOST_CONNECTIONS 1024
#define LARGE_READ ((size_t)64 << 10)

/* One end of a connection. */
struct side {
    int fd;
    SSL *tls;
    short waits_for; /* what the latest calls that could not go on need, for poll() */
    struct buffer in, out;
    bool ended;  /* it sends no more */
    bool reset;  /* and did not end cleanly */
    bool deaf;   /* it takes no more */
    bool eager;  /* it has filled a whole read, so a pipe is worth making */
    int pipe[2]; /* bytes on their way to this side, which never enter this process */
    size_t piped;
};

struct connection {
    struct egress_event event;
    struct route route;
    struct exchange exchange;
    struct side job, server;
    size_t strays_reported;
    bool concluded; /* nothing more will come for the job */
    bool is_stalled;
    int stop_fd; /* readable once the job is over and its time to finish has passed */
};

/* main.c */
extern uint64_t broker_bytes_sent; /* by all connections, to tell whether any still moves */
extern unsigned broker_stalled;    /* connections that wait for a server to take the job's bytes */
void broker_report(struct egress_event *event);

/* connection.c: runs one accepted connection to its end. */
void connection_run(struct connection *connection);
/* Has the dialer connect. False, with an objection, if that fails. */
bool connection_dial(struct connection *connection);
/* False if it was stopped, or the time passed. */
bool connection_wait(const struct connection *connection, int fd, short events, int timeout_ms);

/* relay.c: moves bytes both ways until both have ended. False if the job must see a reset. */
bool relay(struct connection *connection);

/* side.c. Neither waits; each returns the bytes moved. */
size_t side_read(struct side *side);
size_t side_write(struct side *side, size_t most);
size_t side_splice_in(struct side *from, struct side *to, uint64_t most);
/* Ends it in the way that `source`, the other side, has ended. */
void side_finish_writing(struct side *side, const struct side *source);
void side_close(struct side *side, bool abort);

/* tls.c. The first reads the two files of authorities. */
bool tls_start(void);
bool tls_accept(struct connection *connection);
bool tls_connect(struct connection *connection);

/* trusted.c: the authorities for checking servers. The first takes a file of them in DER. */
bool trusted_read(int fd);
/* Checks a server's chain against them, for SSL_CTX_set_cert_verify_callback(). */
int trusted_verify(X509_STORE_CTX *check, void *unused);

/* authority.c */
/* Signs as the authority in this file, which it closes. */
bool authority_read(int fd);
/* Signs as a new one, and appends its PEM. */
bool authority_create(struct buffer *pem);
/* Gives a server's session a certificate for this host. */
bool authority_certify(SSL *session, const char *host);
