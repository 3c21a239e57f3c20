#include "supervisor/boundary/feed.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/fd.h"

#define BATCH ((size_t)48 << 10)

static void send_pending(struct feed *feed)
{
    struct pollfd waits[] = { { feed->fd, POLLOUT, 0 }, { feed->cancel_fd, POLLIN, 0 } };
    for (size_t sent = 0; sent < feed->pending.size && !feed->failure;) {
        int ready = poll(waits, ARRAY_LEN(waits), feed->patience_ms ? feed->patience_ms : -1);
        if (!ready || (ready > 0 && waits[1].revents)) {
            feed->failure = ready ? ECANCELED : ETIMEDOUT;
            break;
        }
        ssize_t wrote = write(feed->fd, feed->pending.data + sent, feed->pending.size - sent);
        if (wrote >= 0)
            sent += (size_t)wrote;
        else if (errno != EAGAIN && errno != EINTR)
            feed->failure = errno;
    }
    feed->pending.size = 0;
}

void feed_record(struct feed *feed, struct step_header header, const char *first, const void *data,
                 size_t size)
{
    size_t first_size = first ? strlen(first) : 0;
    if (first_size + size > STEP_MOST_TEXT && !feed->failure)
        feed->failure = E2BIG;
    if (feed->failure)
        return;
    header.first_size = (uint32_t)first_size;
    header.second_size = (uint32_t)size;
    buffer_add(&feed->pending, &header, sizeof(header));
    buffer_add(&feed->pending, first, first_size);
    buffer_add(&feed->pending, "", 1);
    buffer_add(&feed->pending, data, size);
    buffer_add(&feed->pending, "", 1);
    if (feed->pending.size >= BATCH)
        send_pending(feed);
}

void feed_step(struct feed *feed, struct step_header header, const char *first, const char *second)
{
    feed_record(feed, header, first, second, second ? strlen(second) : 0);
}

void feed_text(struct feed *feed, uint32_t kind, const char *first, const char *second)
{
    feed_step(feed, (struct step_header){ .kind = kind }, first, second);
}

void feed_bytes(struct feed *feed, uint32_t kind, const char *first, const char *data, size_t size)
{
    size_t at = 0;
    do {
        size_t piece = size - at < STEP_MOST_TEXT / 2 ? size - at : STEP_MOST_TEXT / 2;
        feed_record(feed, (struct step_header){ .kind = kind }, first, data + at, piece);
        at += piece;
    } while (at < size);
}

int feed_flush(struct feed *feed, struct error *err)
{
    send_pending(feed);
    errno = feed->failure;
    return feed->failure ? error_errno(err, "send the job to its sandbox") : 0;
}

void feed_close(struct feed *feed)
{
    close_fd(&feed->fd);
    buffer_free(&feed->pending);
}
