/* A mux that one thread carries while others open streams and wait for them. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "supervisor/boundary/channel/mux_parts.h"

int mux_run(struct mux *mux, struct error *err)
{
    AUTO_FREE struct pollfd *waits = xcalloc(MUX_MOST_WAITS, sizeof(*waits));
    int going = 1;
    pthread_mutex_lock(&mux->lock);
    while (going > 0) {
        size_t count = mux_waits(mux, waits);
        pthread_mutex_unlock(&mux->lock);
        int ready = (int)TEMP_FAILURE_RETRY(poll(waits, count, -1));
        pthread_mutex_lock(&mux->lock);
        going =
            ready < 0 ? error_errno(err, "watch the channel") : mux_move(mux, waits, count, err);
        pthread_cond_broadcast(&mux->moved);
    }
    pthread_mutex_unlock(&mux->lock);
    return going;
}

int mux_connect(struct mux *mux, uint16_t kind)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    mux_open(mux, (struct stream_opening){ .kind = kind }, stream_ends_of(pair[1]));
    return pair[0];
}

/* False once nothing of those kinds is on its way. */
static bool is_under_way(const struct mux *mux, uint32_t kinds, uint64_t *progress)
{
    bool any = false;
    VECTOR_EACH (stream, &mux->streams)
        any |= kinds & 1U << stream->opening.kind && !stream_is_delivered(stream);
    *progress = 0;
    for (unsigned kind = 0; kind < MUX_MOST_KINDS; kind++)
        *progress += kinds & 1U << kind ? mux->acknowledged[kind] : 0;
    return any;
}

bool mux_await(struct mux *mux, uint32_t kinds, int patience_ms)
{
    uint64_t progress, seen = UINT64_MAX, give_up = 0;
    pthread_mutex_lock(&mux->lock);
    while (is_under_way(mux, kinds, &progress)) {
        if (progress != seen)
            give_up = clock_steady_ms() + (uint64_t)patience_ms;
        seen = progress;
        struct timespec until = { (time_t)(give_up / 1000), (long)(give_up % 1000) * 1000000 };
        if (patience_ms < 0)
            pthread_cond_wait(&mux->moved, &mux->lock);
        else if (pthread_cond_clockwait(&mux->moved, &mux->lock, CLOCK_MONOTONIC, &until))
            break;
    }
    bool delivered = !is_under_way(mux, kinds, &progress);
    pthread_mutex_unlock(&mux->lock);
    return delivered;
}

uint64_t mux_bytes_read(struct mux *mux, uint16_t kind, int pipe_fd)
{
    int unread = 0;
    pthread_mutex_lock(&mux->lock);
    ioctl(pipe_fd, FIONREAD, &unread);
    uint64_t written = mux->written[kind];
    pthread_mutex_unlock(&mux->lock);
    return written - MIN(written, (uint64_t)unread);
}
