/* Reading and writing one end of a connection, plain or in TLS. */
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "helpers/egress/broker.h"

#define FIRST_READ ((size_t)4 << 10)
/* A larger one measures slower. */
#define PIPE_SIZE (256 << 10)

/* Turns OpenSSL's result into the return value and errno of recv() or send(). */
static ssize_t tls_result(struct side *side, int result, short *wanted)
{
    if (result > 0)
        return result;
    int problem = SSL_get_error(side->tls, result);
    ERR_clear_error();
    if (problem == SSL_ERROR_ZERO_RETURN)
        return 0;
    *wanted = problem == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    errno = problem == SSL_ERROR_WANT_READ || problem == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
    return -1;
}

static size_t note_read(struct side *side, ssize_t got, short wanted)
{
    if (got < 0 && errno == EAGAIN) {
        side->waits_for = (short)(side->waits_for | wanted);
    } else if (got <= 0) {
        side->ended = true;
        side->reset = got < 0;
    }
    return (size_t)MAX(got, 0);
}

static size_t read_once(struct side *side, size_t size)
{
    short wanted = POLLIN;
    char *room = buffer_reserve(&side->in, size);
    ssize_t got = side->tls ? tls_result(side, SSL_read(side->tls, room, (int)size), &wanted)
                            : recv(side->fd, room, size, 0);
    buffer_commit(&side->in, note_read(side, got, wanted));
    return (size_t)MAX(got, 0);
}

/* OpenSSL gives one record at a time. Those that it has read ahead are passed on together. */
size_t side_read(struct side *side)
{
    size_t size = side->eager ? LARGE_READ : FIRST_READ, total = 0, got;
    do
        total += got = read_once(side, size - total);
    while (got && total < size && side->tls && SSL_has_pending(side->tls));
    side->eager |= total == size;
    return total;
}

size_t side_splice_in(struct side *from, struct side *to, uint64_t most)
{
    if (to->pipe[0] < 0) {
        if (pipe2(to->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
            return note_read(from, -1, 0);
        fcntl(to->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
        /* A thread that does not interrupt the sender moves larger pieces. */
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    }
    ssize_t got =
        splice(from->fd, NULL, to->pipe[1], NULL, (size_t)MIN(most, PIPE_SIZE), SPLICE_F_NONBLOCK);
    to->piped += note_read(from, got, POLLIN);
    return (size_t)MAX(got, 0);
}

static size_t write_once(struct side *side, size_t offset, size_t size)
{
    short wanted = POLLOUT;
    ssize_t wrote =
        side->piped ? splice(side->pipe[0], NULL, side->fd, NULL, size, SPLICE_F_NONBLOCK)
        : side->tls
            ? tls_result(side, SSL_write(side->tls, side->out.data + offset, (int)size), &wanted)
            : send(side->fd, side->out.data + offset, size, MSG_NOSIGNAL);
    if (wrote < 0 && errno == EAGAIN)
        side->waits_for = (short)(side->waits_for | wanted);
    else if (wrote <= 0)
        side->deaf = true;
    return (size_t)MAX(wrote, 0);
}

static void cork(const struct side *side, int on)
{
    setsockopt(side->fd, IPPROTO_TCP, TCP_CORK, &on, sizeof(on));
}

/* OpenSSL writes each record by itself. Corked, they leave together and wake the reader once. */
static size_t write_records(struct side *side, size_t size)
{
    size_t total = 0, wrote;
    cork(side, 1);
    do
        total += wrote = write_once(side, total, size - total);
    while (wrote && total < size);
    cork(side, 0);
    return total;
}

size_t side_write(struct side *side, size_t most)
{
    size_t size = MIN(most, side->piped ? side->piped : side->out.size);
    size_t wrote = side->tls && size > SSL3_RT_MAX_PLAIN_LENGTH ? write_records(side, size)
                                                                : write_once(side, 0, size);
    if (side->piped)
        side->piped -= wrote;
    else
        buffer_drop(&side->out, wrote);
    return wrote;
}

/* Whether the peer closed without close_notify. After one, OpenSSL never reads as far as EOF. */
static bool ended_unannounced(const struct side *side)
{
    return side->tls && BIO_eof(SSL_get_rbio(side->tls));
}

void side_finish_writing(struct side *side, const struct side *source)
{
    if (side->tls && !ended_unannounced(source) && SSL_shutdown(side->tls) < 0) {
        tls_result(side, -1, &side->waits_for);
        if (errno == EAGAIN)
            return;
    }
    shutdown(side->fd, SHUT_WR);
    side->deaf = true;
}

/* Abort: a graceful close would let a cut-off download look complete. A reset drops what is still
 * unsent, so that gets a moment first. */
void side_close(struct side *side, bool abort)
{
    int unsent = 0;
    for (int tries = 0;
         abort && !side->reset && tries < 200 && !ioctl(side->fd, SIOCOUTQ, &unsent) && unsent;
         tries++)
        sleep_ms(5);
    if (abort)
        setsockopt(side->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
                   sizeof(struct linger));
    if (side->pipe[0] >= 0)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
    SSL_free(side->tls);
    close_fd(&side->fd);
    close_fd(&side->pipe[0]);
    close_fd(&side->pipe[1]);
    buffer_free(&side->in);
    buffer_free(&side->out);
}
