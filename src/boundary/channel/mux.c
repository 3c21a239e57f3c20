#include "boundary/channel/mux.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"

#define LONGEST_DATA ((uint32_t)64 << 10)
/* Sources are left unread while this much waits for the channel. */
#define OUTBOX_FULL ((size_t)128 << 10)
/* A peer that sends without reading is not read either. An honest one never gets this far. */
#define OUTBOX_STUCK ((size_t)1 << 20)

struct frame {
    enum {
        FRAME_OPEN = 1, /* followed by a struct stream_opening */
        FRAME_DATA,     /* followed by `size` bytes */
        FRAME_CREDIT,   /* `size` bytes have been passed on */
        FRAME_END,      /* no more data; `size` says whether by a reset */
        FRAME_STOP,     /* nobody reads any more */
    } type;
    uint32_t stream, size;
};

struct stream {
    uint32_t id, credit;
    uint16_t kind;
    struct stream_ends ends;
    bool ended, reset; /* by the peer */
    struct buffer pending;
};

struct mux {
    int channel_fd, wake_fd;
    mux_acceptor *accept;
    void *context;
    pthread_mutex_t lock; /* held but in poll() */
    pthread_cond_t moved;
    uint32_t last_id;
    VECTOR(struct stream) streams;
    struct buffer inbox, outbox;
    uint64_t written[MUX_MOST_KINDS], acknowledged[MUX_MOST_KINDS];
};

struct stream_ends stream_ends_of(int fd)
{
    return (struct stream_ends){ fd, fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0) };
}

static void unblock(int fd)
{
    if (fd >= 0)
        fcntl(fd, F_SETFL, O_NONBLOCK);
}

struct mux *mux_new(int channel_fd, mux_acceptor *accept, void *context)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return NULL;
    struct mux *mux = xcalloc(1, sizeof(*mux));
    *mux = (struct mux){ channel_fd,
                         wake_fd,
                         accept,
                         context,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .moved = PTHREAD_COND_INITIALIZER };
    unblock(channel_fd);
    return mux;
}

static void post(struct mux *mux, struct frame frame)
{
    buffer_add(&mux->outbox, &frame, sizeof(frame));
}

static void close_stream(struct stream *stream)
{
    close_fd(&stream->ends.source);
    close_fd(&stream->ends.sink);
    buffer_free(&stream->pending);
}

static void add_stream(struct mux *mux, uint32_t id, uint16_t kind, struct stream_ends ends)
{
    unblock(ends.source);
    unblock(ends.sink);
    *VECTOR_ADD(&mux->streams) = (struct stream){ id, MUX_WINDOW, kind, ends };
}

static void drop_sink(struct mux *mux, struct stream *stream)
{
    close_fd(&stream->ends.sink);
    buffer_free(&stream->pending);
    post(mux, (struct frame){ FRAME_STOP, stream->id, 0 });
}

static void end_source(struct mux *mux, struct stream *stream, bool by_reset)
{
    close_fd(&stream->ends.source);
    post(mux, (struct frame){ FRAME_END, stream->id, by_reset });
}

/* A cut connection must not look like a finished one. */
static void end_sink(struct mux *mux, struct stream *stream)
{
    struct linger at_once = { .l_onoff = 1 };
    if (stream->reset &&
        setsockopt(stream->ends.sink, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)) == 0) {
        if (stream->ends.source >= 0)
            end_source(mux, stream, false);
    } else {
        shutdown(stream->ends.sink, SHUT_WR);
    }
    close_fd(&stream->ends.sink);
}

static void write_sink(struct mux *mux, struct stream *stream)
{
    struct buffer *pending = &stream->pending;
    ssize_t wrote = pending->size ? write(stream->ends.sink, pending->data, pending->size) : 0;
    if (wrote > 0) {
        buffer_drop(pending, (size_t)wrote);
        mux->written[stream->kind] += (uint64_t)wrote;
        post(mux, (struct frame){ FRAME_CREDIT, stream->id, (uint32_t)wrote });
    } else if (wrote < 0 && errno != EAGAIN && errno != EINTR) {
        /* The socket tells of its reset only once, so its source would see a plain end. */
        if (errno == ECONNRESET || errno == ECONNREFUSED)
            stream->reset = true;
        drop_sink(mux, stream);
        return;
    }
    if (stream->ended && !pending->size)
        end_sink(mux, stream);
}

static void read_source(struct mux *mux, struct stream *stream)
{
    struct frame frame = { FRAME_DATA, stream->id, MIN(stream->credit, LONGEST_DATA) };
    char *room = buffer_reserve(&mux->outbox, sizeof(frame) + frame.size);
    ssize_t got = read(stream->ends.source, room + sizeof(frame), frame.size);
    if (got > 0) {
        frame.size = (uint32_t)got;
        stream->credit -= frame.size;
        memcpy(room, &frame, sizeof(frame));
        buffer_commit(&mux->outbox, sizeof(frame) + frame.size);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        end_source(mux, stream, stream->reset || (got < 0 && errno != EIO));
    }
}

static bool take_opening(struct mux *mux, uint32_t id, const char *body)
{
    struct stream_opening opening;
    memcpy(&opening, body, sizeof(opening));
    if (!mux->accept || id <= mux->last_id || opening.kind >= MUX_MOST_KINDS)
        return false;
    mux->last_id = id;
    struct stream_ends ends = { -1, -1 };
    if (mux->streams.count < MUX_MOST_STREAMS)
        ends = mux->accept(mux->context, &opening);
    if (ends.source < 0)
        post(mux, (struct frame){ FRAME_END, id, ends.sink < 0 });
    if (ends.sink < 0)
        post(mux, (struct frame){ FRAME_STOP, id, 0 });
    if (ends.source >= 0 || ends.sink >= 0)
        add_stream(mux, id, opening.kind, ends);
    return true;
}

static bool take_for_stream(struct mux *mux, struct stream *stream, struct frame frame,
                            const char *body)
{
    if (frame.type == FRAME_CREDIT) {
        /* What was in flight when a stop came is credited already. */
        stream->credit += MIN(frame.size, MUX_WINDOW - stream->credit);
        mux->acknowledged[stream->kind] += frame.size;
    } else if (frame.type == FRAME_STOP) {
        close_fd(&stream->ends.source);
        stream->credit = MUX_WINDOW;
    } else if (stream->ends.sink >= 0) {
        if (stream->ended ||
            (frame.type == FRAME_DATA && stream->pending.size + frame.size > MUX_WINDOW))
            return false;
        stream->ended = frame.type == FRAME_END;
        if (stream->ended)
            stream->reset = frame.size;
        else
            buffer_add(&stream->pending, body, frame.size);
        write_sink(mux, stream);
    }
    return true;
}

static bool take_frame(struct mux *mux, struct frame frame, const char *body)
{
    if (frame.type == FRAME_OPEN)
        return take_opening(mux, frame.stream, body);
    VECTOR_EACH (stream, &mux->streams)
        if (stream->id == frame.stream)
            return take_for_stream(mux, stream, frame, body);
    return frame.stream <= mux->last_id;
}

static bool take_frames(struct mux *mux)
{
    size_t at = 0;
    while (mux->inbox.size - at >= sizeof(struct frame)) {
        struct frame frame;
        memcpy(&frame, mux->inbox.data + at, sizeof(frame));
        size_t body = frame.type == FRAME_OPEN   ? sizeof(struct stream_opening)
                      : frame.type == FRAME_DATA ? frame.size
                                                 : 0;
        if (frame.type < FRAME_OPEN || frame.type > FRAME_STOP || body > LONGEST_DATA)
            return false;
        if (mux->inbox.size - at < sizeof(frame) + body)
            break;
        if (!take_frame(mux, frame, mux->inbox.data + at + sizeof(frame)))
            return false;
        at += sizeof(frame) + body;
    }
    buffer_drop(&mux->inbox, at);
    return true;
}

static bool is_delivered(const struct stream *stream)
{
    return stream->ends.source < 0 && stream->credit == MUX_WINDOW;
}

static void sweep(struct mux *mux)
{
    size_t kept = 0;
    VECTOR_EACH (stream, &mux->streams) {
        if (is_delivered(stream) && stream->ends.sink < 0)
            close_stream(stream);
        else
            mux->streams.items[kept++] = *stream;
    }
    mux->streams.count = kept;
}

static size_t list_waits(const struct mux *mux, struct pollfd *waits)
{
    short reading = mux->outbox.size < OUTBOX_STUCK ? POLLIN : 0;
    waits[0] =
        (struct pollfd){ mux->channel_fd, mux->outbox.size ? reading | POLLOUT : reading, 0 };
    waits[1] = (struct pollfd){ mux->wake_fd, POLLIN, 0 };
    size_t count = 2;
    VECTOR_EACH (stream, &mux->streams) {
        bool wanted = stream->credit && mux->outbox.size < OUTBOX_FULL;
        waits[count++] = (struct pollfd){ wanted ? stream->ends.source : -1, POLLIN, 0 };
        waits[count++] =
            (struct pollfd){ stream->pending.size ? stream->ends.sink : -1, POLLOUT, 0 };
    }
    return count;
}

/* Other threads only append to the streams, so those that were polled keep their places. */
static void move_streams(struct mux *mux, const struct pollfd *waits, size_t count)
{
    for (size_t i = 0; 2 * i < count; i++) {
        if (waits[2 * i + 1].revents)
            write_sink(mux, &mux->streams.items[i]);
        if (waits[2 * i].revents && mux->streams.items[i].ends.source >= 0)
            read_source(mux, &mux->streams.items[i]);
    }
}

/* 1 to go on, 0 at the channel's end. */
static int move_channel(struct mux *mux, short events, struct error *err)
{
    if (events & ~POLLOUT) {
        size_t room = (size_t)2 * LONGEST_DATA;
        ssize_t got = read(mux->channel_fd, buffer_reserve(&mux->inbox, room), room);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            return 0;
        buffer_commit(&mux->inbox, got < 0 ? 0 : (size_t)got);
        if (!take_frames(mux))
            return error_set(err, "the other side broke the channel's protocol");
    }
    ssize_t wrote =
        mux->outbox.size ? write(mux->channel_fd, mux->outbox.data, mux->outbox.size) : 0;
    if (wrote > 0)
        buffer_drop(&mux->outbox, (size_t)wrote);
    else if (wrote < 0 && errno != EAGAIN && errno != EINTR)
        mux->outbox.size = 0;
    return 1;
}

int mux_run(struct mux *mux, struct error *err)
{
    AUTO_FREE struct pollfd *waits = xcalloc(2 + 2 * MUX_MOST_STREAMS, sizeof(*waits));
    int going = 1;
    pthread_mutex_lock(&mux->lock);
    while (going > 0) {
        size_t count = list_waits(mux, waits);
        pthread_mutex_unlock(&mux->lock);
        int ready = (int)TEMP_FAILURE_RETRY(poll(waits, count, -1));
        pthread_mutex_lock(&mux->lock);
        if (ready < 0) {
            going = error_errno(err, "watch the channel");
            break;
        }
        if (waits[1].revents)
            eventfd_read(mux->wake_fd, &(eventfd_t){ 0 });
        move_streams(mux, waits + 2, count - 2);
        going = move_channel(mux, waits[0].revents, err);
        sweep(mux);
        pthread_cond_broadcast(&mux->moved);
    }
    pthread_mutex_unlock(&mux->lock);
    return going;
}

void mux_free(struct mux *mux)
{
    VECTOR_EACH (stream, &mux->streams)
        close_stream(stream);
    free(mux->streams.items);
    buffer_free(&mux->inbox);
    buffer_free(&mux->outbox);
    close(mux->channel_fd);
    close(mux->wake_fd);
    free(mux);
}

void mux_open(struct mux *mux, struct stream_opening opening, struct stream_ends ends)
{
    pthread_mutex_lock(&mux->lock);
    if (mux->streams.count < MUX_MOST_STREAMS) {
        post(mux, (struct frame){ FRAME_OPEN, ++mux->last_id, 0 });
        buffer_add(&mux->outbox, &opening, sizeof(opening));
        add_stream(mux, mux->last_id, opening.kind, ends);
    } else {
        close_stream(&(struct stream){ .ends = ends });
    }
    pthread_mutex_unlock(&mux->lock);
    eventfd_write(mux->wake_fd, 1);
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
        any |= kinds & 1U << stream->kind && !is_delivered(stream);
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
