#include "supervisor/boundary/channel/mux_parts.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/fd.h"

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
        FRAME_NOTE,     /* followed by `size` bytes, and of no stream */
    } type;
    uint32_t stream, size;
};

struct stream_ends stream_ends_of(int fd)
{
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        close_fd(&fd);
    return (struct stream_ends){ fd, copy };
}

static void unblock(int fd)
{
    if (fd >= 0)
        fcntl(fd, F_SETFL, O_NONBLOCK);
}

struct mux *mux_new(struct stream_ends channel, struct mux_hooks hooks)
{
    int wake_fd = channel.sink < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return NULL;
    struct mux *mux = xcalloc(1, sizeof(*mux));
    *mux = (struct mux){ channel, wake_fd, hooks, .lock = PTHREAD_MUTEX_INITIALIZER,
                         .moved = PTHREAD_COND_INITIALIZER };
    unblock(channel.source);
    unblock(channel.sink);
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

static void add_stream(struct mux *mux, uint32_t id, struct stream_opening opening,
                       struct stream_ends ends)
{
    unblock(ends.source);
    unblock(ends.sink);
    *VECTOR_ADD(&mux->streams) = (struct stream){ id, MUX_WINDOW, opening, ends };
}

static void drop_sink(struct mux *mux, struct stream *stream)
{
    close_fd(&stream->ends.sink);
    buffer_free(&stream->pending);
    post(mux, (struct frame){ FRAME_STOP, stream->id, 0 });
}

/* The peer has been told of its end, and what it still brings is thrown away. */
static bool is_spent(const struct stream *stream)
{
    return stream->finishing && !stream->left;
}

static void end_source(struct mux *mux, struct stream *stream, bool by_reset)
{
    close_fd(&stream->ends.source);
    if (!is_spent(stream))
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
        mux->written[stream->opening.kind] += (uint64_t)wrote;
        if (stream->ends.written)
            *stream->ends.written += (uint64_t)wrote;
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

static void end_if_drained(struct mux *mux, struct stream *stream)
{
    if (stream->draining && stream->ends.source >= 0 && !is_readable(stream->ends.source))
        end_source(mux, stream, false);
}

static void read_source(struct mux *mux, struct stream *stream)
{
    struct frame frame = { FRAME_DATA, stream->id, MIN(stream->credit, MUX_LONGEST_DATA) };
    if (stream->finishing)
        frame.size = is_spent(stream) ? MUX_LONGEST_DATA : MIN(frame.size, stream->left);
    char *room = buffer_reserve(&mux->outbox, sizeof(frame) + frame.size);
    ssize_t got = read(stream->ends.source, room + sizeof(frame), frame.size);
    if (got > 0 && !is_spent(stream)) {
        frame.size = (uint32_t)got;
        stream->credit -= frame.size;
        memcpy(room, &frame, sizeof(frame));
        buffer_commit(&mux->outbox, sizeof(frame) + frame.size);
        if (stream->finishing && !(stream->left -= frame.size))
            post(mux, (struct frame){ FRAME_END, stream->id, 0 });
    } else if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        end_source(mux, stream, stream->reset || (got < 0 && errno != EIO));
    }
    end_if_drained(mux, stream);
}

static bool take_opening(struct mux *mux, uint32_t id, const char *body)
{
    struct stream_opening opening;
    memcpy(&opening, body, sizeof(opening));
    if (!mux->hooks.accept || id <= mux->last_id || opening.kind >= MUX_MOST_KINDS)
        return false;
    mux->last_id = id;
    struct stream_ends ends = { -1, -1 };
    if (mux->streams.count < MUX_MOST_STREAMS)
        ends = mux->hooks.accept(mux->hooks.context, &opening);
    if (ends.source < 0)
        post(mux, (struct frame){ FRAME_END, id, ends.sink < 0 });
    if (ends.sink < 0)
        post(mux, (struct frame){ FRAME_STOP, id, 0 });
    if (ends.source >= 0 || ends.sink >= 0)
        add_stream(mux, id, opening, ends);
    return true;
}

static size_t admitted(const struct mux *mux, const struct stream *stream, const char *data,
                       size_t size)
{
    const struct mux_hooks *hooks = &mux->hooks;
    return hooks->admit && size ? hooks->admit(hooks->context, &stream->opening, data, size) : size;
}

static bool take_for_stream(struct mux *mux, struct stream *stream, struct frame frame,
                            const char *body)
{
    if (frame.type == FRAME_CREDIT) {
        /* Bytes that were on their way when the stream was stopped have been credited already. */
        stream->credit += MIN(frame.size, MUX_WINDOW - stream->credit);
        mux->acknowledged[stream->opening.kind] += frame.size;
    } else if (frame.type == FRAME_STOP) {
        if (!is_spent(stream))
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
            buffer_add(&stream->pending, body, admitted(mux, stream, body, frame.size));
        write_sink(mux, stream);
    }
    return true;
}

static bool take_frame(struct mux *mux, struct frame frame, const char *body)
{
    if (frame.type == FRAME_OPEN)
        return take_opening(mux, frame.stream, body);
    if (frame.type == FRAME_NOTE)
        return mux->hooks.hear && mux->hooks.hear(mux->hooks.context, body, frame.size);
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
        size_t body = frame.type == FRAME_OPEN ? sizeof(struct stream_opening)
                      : frame.type == FRAME_DATA || frame.type == FRAME_NOTE ? frame.size
                                                                             : 0;
        if (frame.type < FRAME_OPEN || frame.type > FRAME_NOTE || body > MUX_LONGEST_DATA)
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

static void sweep(struct mux *mux)
{
    size_t kept = 0;
    VECTOR_EACH (stream, &mux->streams) {
        if (stream_is_delivered(stream) && stream->ends.sink < 0)
            close_stream(stream);
        else
            mux->streams.items[kept++] = *stream;
    }
    mux->streams.count = kept;
}

size_t mux_waits(const struct mux *mux, struct pollfd *waits)
{
    size_t waiting = mux->outbox.size, count = 3;
    waits[0] = (struct pollfd){ mux->channel.source, waiting < OUTBOX_STUCK ? POLLIN : 0, 0 };
    waits[1] = (struct pollfd){ waiting ? mux->channel.sink : -1, POLLOUT, 0 };
    waits[2] = (struct pollfd){ mux->wake_fd, POLLIN, 0 };
    VECTOR_EACH (stream, &mux->streams) {
        bool wanted = is_spent(stream) || (stream->credit && waiting < OUTBOX_FULL);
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

static int move_channel(struct mux *mux, short events, struct error *err)
{
    if (events) {
        size_t room = (size_t)2 * MUX_LONGEST_DATA;
        ssize_t got = read(mux->channel.source, buffer_reserve(&mux->inbox, room), room);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            return 0;
        buffer_commit(&mux->inbox, got < 0 ? 0 : (size_t)got);
        if (!take_frames(mux))
            return error_set(err, "the other side broke the channel's protocol");
    }
    ssize_t wrote =
        mux->outbox.size ? write(mux->channel.sink, mux->outbox.data, mux->outbox.size) : 0;
    /* If the other side has left, its last frames are still to be read. */
    if (wrote > 0)
        buffer_drop(&mux->outbox, (size_t)wrote);
    else if (wrote < 0 && (errno == EPIPE || errno == ECONNRESET))
        mux->outbox.size = 0;
    else if (wrote < 0 && errno != EAGAIN && errno != EINTR)
        return error_errno(err, "write to the channel");
    return 1;
}

int mux_move(struct mux *mux, const struct pollfd *waits, size_t count, struct error *err)
{
    if (waits[2].revents)
        eventfd_read(mux->wake_fd, &(eventfd_t){ 0 });
    move_streams(mux, waits + 3, count - 3);
    int going = move_channel(mux, waits[0].revents, err);
    sweep(mux);
    return going;
}

void mux_free(struct mux *mux)
{
    VECTOR_EACH (stream, &mux->streams)
        close_stream(stream);
    free(mux->streams.items);
    buffer_free(&mux->inbox);
    buffer_free(&mux->outbox);
    close(mux->channel.source);
    close(mux->channel.sink);
    close(mux->wake_fd);
    free(mux);
}

void mux_open(struct mux *mux, struct stream_opening opening, struct stream_ends ends)
{
    pthread_mutex_lock(&mux->lock);
    if (mux->streams.count < MUX_MOST_STREAMS) {
        post(mux, (struct frame){ FRAME_OPEN, ++mux->last_id, 0 });
        buffer_add(&mux->outbox, &opening, sizeof(opening));
        add_stream(mux, mux->last_id, opening, ends);
    } else {
        close_stream(&(struct stream){ .ends = ends });
    }
    pthread_mutex_unlock(&mux->lock);
    eventfd_write(mux->wake_fd, 1);
}

void mux_drain(struct mux *mux, uint16_t kind)
{
    pthread_mutex_lock(&mux->lock);
    VECTOR_EACH (stream, &mux->streams) {
        stream->draining |= stream->opening.kind == kind;
        end_if_drained(mux, stream);
    }
    pthread_mutex_unlock(&mux->lock);
    eventfd_write(mux->wake_fd, 1);
}

void mux_note(struct mux *mux, const void *note, size_t size)
{
    post(mux, (struct frame){ FRAME_NOTE, 0, (uint32_t)size });
    buffer_add(&mux->outbox, note, size);
}

void mux_finish(struct mux *mux, uint16_t port)
{
    VECTOR_EACH (stream, &mux->streams) {
        int left = 0;
        if (stream->opening.port != port || stream->finishing)
            continue;
        if (stream->ends.sink >= 0)
            drop_sink(mux, stream);
        stream->finishing = ioctl(stream->ends.source, FIONREAD, &left) == 0;
        stream->left = (uint32_t)left;
        if (is_spent(stream))
            post(mux, (struct frame){ FRAME_END, stream->id, 0 });
    }
}

void mux_drop(struct mux *mux, uint16_t port)
{
    VECTOR_EACH (stream, &mux->streams) {
        if (stream->opening.port != port)
            continue;
        if (stream->ends.sink >= 0)
            drop_sink(mux, stream);
        if (stream->ends.source >= 0)
            end_source(mux, stream, false);
        stream->credit = MUX_WINDOW;
    }
}

enum mux_arrival mux_arrival(const struct mux *mux, uint16_t port)
{
    enum mux_arrival arrival = MUX_ARRIVED;
    VECTOR_EACH (stream, &mux->streams) {
        if (stream->opening.port != port || stream->ends.sink < 0)
            continue;
        if (stream->pending.size)
            return MUX_AWAITS_READER;
        arrival = MUX_AWAITS_PEER;
    }
    return arrival;
}
