#include "front/mcp/server.h"

#include <errno.h>

#include "api/outbox.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/outlet.h"
#include "front/mcp/calls.h"
#include "front/mcp/lines.h"

#define MOST_RUNNING 32
#define MOST_CALLS_WAITING 1024
/* A client that does not read its answers is not read from. */
#define MOST_UNSENT (64 * MIB)
#define PROGRESS_MS 5000
#define STALLED_READER_MS 2000
/* A guest that is starting may take two minutes before it can be ended. */
#define ENDING_MS 150000

enum own_wait {
    WAIT_INPUT,
    WAIT_OUTPUT,
    WAIT_SIGNAL,
    OWN_WAITS
};

/* The replies to a batch leave together. */
struct reply_group {
    json_t *replies;
    size_t awaited;
};

struct server {
    const struct ceiling *ceiling;
    int input_fd, signal_fd; /* the first is -1 once the server is ending */
    struct lines lines;
    struct peer peer;
    struct outlet outlet;
    VECTOR(struct call) calls; /* in the order of asking */
    size_t running;
    struct sandboxes sandboxes;
    uint64_t ending_at;
};

/* Takes the message, which may be NULL. */
static void send_message(struct server *server, json_t *message)
{
    if (message)
        json_write_exact_line(message, &server->outlet.pending);
    json_decref(message);
}

/* The same for one of a group, which may be NULL too. */
static void send_reply(struct server *server, struct reply_group *group, json_t *reply)
{
    if (!group) {
        send_message(server, reply);
        return;
    }
    if (reply)
        json_array_append_new(group->replies, reply);
    if (--group->awaited)
        return;
    if (json_array_size(group->replies))
        json_write_exact_line(group->replies, &server->outlet.pending);
    json_decref(group->replies);
    free(group);
}

static void take_message(struct server *server, json_t *value, struct reply_group *group)
{
    struct message message = protocol_read(&server->peer, value);
    VECTOR_EACH (call, &server->calls)
        if (json_equal(call->message.id, message.cancelled))
            call_cancel(call, &server->sandboxes);
    if (message.tool && server->calls.count < MOST_RUNNING + MOST_CALLS_WAITING) {
        uint64_t now = clock_steady_ms();
        *VECTOR_ADD(&server->calls) =
            (struct call){ message, group, .worker = NO_WORKER, .asked_ms = now, .told_ms = now };
        return;
    }
    if (message.tool)
        message.reply = protocol_answer(
            &message, reply_of_error(&(struct error){ .text = "too many calls wait; try later" }));
    send_message(server, json_incref(message.preface));
    send_reply(server, group, json_incref(message.reply));
    message_free(&message);
}

static void take_line(void *context, json_t *value, const struct error *err)
{
    struct server *server = context;
    if (!value) {
        send_message(server, protocol_unreadable(&server->peer, err));
    } else if (protocol_is_batch(&server->peer, value)) {
        struct reply_group *group = xcalloc(1, sizeof(*group));
        *group = (struct reply_group){ json_array(), json_array_size(value) };
        for (size_t i = 0; i < json_array_size(value); i++)
            take_message(server, json_array_get(value, i), group);
    } else {
        take_message(server, value, NULL);
    }
}

static void begin_ending(struct server *server)
{
    if (server->input_fd < 0)
        return;
    server->input_fd = -1;
    server->ending_at = clock_steady_ms() + ENDING_MS;
    VECTOR_EACH (call, &server->calls)
        call_cancel(call, &server->sandboxes);
    VECTOR_EACH (sandbox, &server->sandboxes)
        sandbox_cut(sandbox);
}

static void read_input(struct server *server)
{
    char block[65536];
    ssize_t got = read(server->input_fd, block, sizeof(block));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    lines_add(&server->lines, got > 0 ? block : "\n", got > 0 ? (size_t)got : 1, take_line, server);
    if (got <= 0)
        begin_ending(server);
}

/* True once the call is over. One that is cancelled gets no reply. */
static bool advance(struct server *server, struct call *call, uint64_t now)
{
    struct error err;
    json_auto_t *result = NULL;
    if (call->worker.socket < 0 && !call->cancelled && server->running < MOST_RUNNING) {
        if (call_begin(call, server->ceiling, &server->sandboxes, server->signal_fd, &err) < 0)
            result = reply_of_error(&err);
        server->running += !result;
    } else if (is_readable(call->worker.socket)) {
        result = call_collect(call, &server->sandboxes);
        server->running--;
    }
    if (result || (call->cancelled && call->worker.socket < 0)) {
        send_reply(server, call->group,
                   call->cancelled ? NULL : protocol_answer(&call->message, json_incref(result)));
        return true;
    }
    if (call->message.progress_token && !call->cancelled && now - call->told_ms >= PROGRESS_MS) {
        call->told_ms = now;
        send_message(server,
                     protocol_progress(&call->message, (json_int_t)(now - call->asked_ms) / 1000));
    }
    return false;
}

/* Those that run come first, so the room that they leave is used in the same pass. */
static void advance_all(struct server *server)
{
    size_t kept = 0;
    VECTOR_EACH (call, &server->calls) {
        if (advance(server, call, clock_steady_ms()))
            call_free(call);
        else
            server->calls.items[kept++] = *call;
    }
    server->calls.count = kept;
}

static void take_turn(struct server *server)
{
    const struct outlet *outlet = &server->outlet;
    struct pollfd waits[OWN_WAITS + MOST_SANDBOXES + MOST_RUNNING] = {
        [WAIT_INPUT] = { server->input_fd,
                         outlet->pending.size < MOST_UNSENT ? POLLIN : POLLRDHUP },
        [WAIT_OUTPUT] = { outlet->pending.size ? outlet->fd : -1, POLLOUT },
        [WAIT_SIGNAL] = { server->signal_fd, POLLIN },
    };
    size_t count = OWN_WAITS + sandboxes_alive(&server->sandboxes, waits + OWN_WAITS);
    VECTOR_EACH (call, &server->calls)
        if (call->worker.socket >= 0)
            waits[count++] = (struct pollfd){ call->worker.socket, POLLIN, 0 };
    bool is_ending = server->input_fd < 0;
    poll(waits, count, is_ending ? 100 : server->calls.count ? 1000 : -1);
    if (waits[WAIT_INPUT].revents)
        read_input(server);
    if (waits[WAIT_SIGNAL].revents && signals_take(server->signal_fd))
        begin_ending(server);
    advance_all(server);
    outlet_flush(&server->outlet);
    if (outlet->failure)
        begin_ending(server);
}

static bool has_work(struct server *server)
{
    return server->calls.count || sandboxes_alive(&server->sandboxes, NULL);
}

static int conclude(struct server *server, struct error *err)
{
    struct outlet *outlet = &server->outlet;
    while (outlet->pending.size &&
           poll(&(struct pollfd){ outlet->fd, POLLOUT, 0 }, 1, STALLED_READER_MS) > 0)
        outlet_flush(outlet);
    if (has_work(server))
        return error_set(err, "some of the server's jobs have not ended yet; see cordon ps");
    return sandboxes_prove_gone(&server->sandboxes, server->ceiling->state, err);
}

int mcp_serve(const struct ceiling *ceiling, int input_fd, int output_fd, struct error *err)
{
    AUTO_CLOSE int signal_fd = signals_open(err);
    if (signal_fd < 0)
        return -1;
    AUTO_FREE char *instructions = instructions_for(ceiling->plan);
    struct server server = { ceiling, input_fd, signal_fd, .peer.instructions = instructions,
                             .outlet = outlet_on(output_fd) };
    outboxes_sweep(ceiling->state);
    while (server.input_fd >= 0 || (has_work(&server) && clock_steady_ms() < server.ending_at))
        take_turn(&server);
    int result = conclude(&server, err);
    VECTOR_EACH (call, &server.calls)
        call_free(call);
    free(server.calls.items);
    sandboxes_free(&server.sandboxes);
    outlet_close(&server.outlet);
    buffer_free(&server.lines.line);
    return result;
}
