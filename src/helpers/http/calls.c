#include "helpers/http/calls.h"

#include <errno.h>

#include "base/fd.h"
#include "base/formats/json_text.h"

#define BLOCK (64 * KIB)
/* A supervisor that drops a request because it is ending is gone within this time. */
#define ENDING_MS 5000

/* `ours` does not block. */
static int add_pipe(struct message_fds *streams, int *ours)
{
    int ends[2];
    bool is_input = !streams->count;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    *ours = ends[is_input];
    streams->fds[streams->count++] = ends[!is_input];
    return 0;
}

static int ask(struct call *call, const struct command *command, struct order_answer *answer)
{
    const struct hosted *box = call->box;
    __attribute__((cleanup(message_fds_close))) struct message_fds streams = { .count = 0 };
    if (add_pipe(&streams, &call->input_fd) < 0 || add_pipe(&streams, &call->output_fds[0]) < 0 ||
        (!command->terminal_size && add_pipe(&streams, &call->output_fds[1]) < 0))
        return error_errno(&answer->error, "make the command's pipes");
    json_auto_t *details = json_pack("{so sO* so sb}", "words", json_texts(command->words),
                                     "variables", command->variables, "path",
                                     json_text(command->folder), "crowded", command->is_crowded);
    struct server_order order = { ORDER_REQUEST,
                                  box->key,
                                  box->id,
                                  REQUEST_EXEC,
                                  command->timeout_ms ? command->timeout_ms
                                                      : box->limits.of[LIMIT_TIMEOUT],
                                  command->terminal_size };
    return call->fd = order_send(order, details, &streams, answer);
}

int call_take_place(struct exchange *exchange, bool is_long, struct call *call)
{
    struct hosted *box = call->box = exchange->box;
    if (is_long && !share_take(&box->long_calls, 1))
        return refuse(
            exchange, MHD_HTTP_TOO_MANY_REQUESTS,
            "a sandbox runs at most %d commands, cells and watches at once, and the server %d",
            MOST_LONG_CALLS, MOST_LONG_CALLS_IN_ALL);
    if (!is_long && !share_await(&box->short_calls, exchange->client_fd))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, CLIENT_LEFT);
    call->place = is_long ? &box->long_calls : &box->short_calls;
    return 0;
}

int call_open(struct exchange *exchange, const struct command *command, struct call *call)
{
    struct order_answer answer;
    if (call_take_place(exchange, command->is_long, call) < 0)
        return -1;
    return ask(call, command, &answer) < 0 ? refuse_error(exchange, &answer.error) : 0;
}

bool call_lost_sandbox(const struct call *call)
{
    return call->answer.result.session_ended || call->answer.result.error.code == ERROR_NO_SANDBOX;
}

/* A client asks whether the sandbox lives as soon as its stream breaks, so that is noted first. */
static void hear(struct call *call)
{
    struct wire_reply reply;
    if (wire_receive(call->fd, &reply, &call->answer) < 0) {
        reply.kind = REPLY_ANSWER;
        struct sandbox_result *result = &call->answer.result;
        result->session_ended =
            poll(&(struct pollfd){ call->box->lifeline_fd, POLLIN, 0 }, 1, ENDING_MS) > 0;
        result->status = STATUS_FAILED;
        result->outcome.exit_code = -1;
        if (!result->session_ended)
            error_set(&result->error, "the sandbox's supervisor gave no answer");
    }
    if (reply.kind == REPLY_STARTED)
        call->pid = reply.pid;
    call->is_over = reply.kind == REPLY_ANSWER;
    if (call->is_over && call_lost_sandbox(call))
        hosted_end(call->box, FAREWELL_NONE);
}

static void read_output(int *fd, struct buffer *output)
{
    ssize_t got = read(*fd, buffer_reserve(output, BLOCK), BLOCK);
    if (got > 0)
        buffer_commit(output, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        close_fd(fd);
}

int call_step(struct call *call, struct call_wait wait, struct buffer output[2])
{
    if (wait.input && wait.input->size == call->input_written)
        close_fd(&call->input_fd);
    struct pollfd waits[] = {
        { output ? call->output_fds[0] : -1, POLLIN, 0 },
        { output ? call->output_fds[1] : -1, POLLIN, 0 },
        { call->is_over ? -1 : call->fd, POLLIN, 0 },
        { wait.input ? call->input_fd : -1, POLLOUT, 0 },
        { wait.client_fd, POLLRDHUP, 0 },
    };
    if (poll(waits, ARRAY_LEN(waits), wait.timeout_ms) <= 0)
        return 0;
    for (int i = 0; output && i < 2; i++)
        if (waits[i].revents)
            read_output(&call->output_fds[i], &output[i]);
    if (waits[2].revents)
        hear(call);
    if (wait.input && waits[3].revents) {
        ssize_t wrote = write(call->input_fd, wait.input->data + call->input_written,
                              wait.input->size - call->input_written);
        call->input_written = wrote >= 0        ? call->input_written + (size_t)wrote
                              : errno == EAGAIN ? call->input_written
                                                : wait.input->size;
    }
    return waits[4].revents ? -1 : 1;
}

bool call_is_done(const struct call *call)
{
    return call->is_over && call->output_fds[0] < 0 && call->output_fds[1] < 0;
}

int call_refuse_failure(struct exchange *exchange, const struct call *call)
{
    const struct sandbox_result *result = &call->answer.result;
    if (call_lost_sandbox(call) && call->box->is_for_run)
        return refuse(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "the sandbox has ended: %s",
                      result->outcome.reason.text);
    if (call_lost_sandbox(call))
        return refuse_as_gone(exchange, call->box->name.text);
    return *result->error.text ? refuse_error(exchange, &result->error) : 0;
}

int call_await_start(struct exchange *exchange, struct call *call)
{
    while (!call->pid && !call->is_over)
        if (call_step(call, (struct call_wait){ exchange->client_fd, -1 }, NULL) < 0)
            return refuse(exchange, MHD_HTTP_BAD_REQUEST, CLIENT_LEFT);
    if (call->pid || call_refuse_failure(exchange, call) < 0)
        return call->pid ? 0 : -1;
    return refuse(exchange, MHD_HTTP_BAD_REQUEST, "%s", call->answer.result.outcome.reason.text);
}

bool write_for_client(int fd, const char *data, size_t size, int client_fd)
{
    while (size) {
        struct pollfd waits[] = { { fd, POLLOUT, 0 }, { client_fd, POLLRDHUP, 0 } };
        ssize_t wrote = write(fd, data, size);
        if (wrote < 0 &&
            (errno != EAGAIN || (poll(waits, ARRAY_LEN(waits), -1) > 0 && !waits[0].revents)))
            return false;
        data += wrote < 0 ? 0 : wrote;
        size -= wrote < 0 ? 0 : (size_t)wrote;
    }
    return true;
}

int call_finish(struct exchange *exchange, struct call *call, const struct buffer *input,
                size_t most, struct buffer output[2])
{
    struct call_wait wait = { exchange->client_fd, -1, input ? input : &(struct buffer){ 0 } };
    while (!call_is_done(call)) {
        if (call_step(call, wait, output) < 0)
            return refuse(exchange, MHD_HTTP_BAD_REQUEST, CLIENT_LEFT);
        if (exchange_charge(exchange, PARSED_GROWTH * output[0].size + output[1].size) < 0)
            return -1;
        if (output[0].size + output[1].size > most)
            return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                          "the answer would be past its limit of %s",
                          amount_format(most, UNIT_BYTES).text);
    }
    return 0;
}

static void add_cause(void *context, const struct event *event)
{
    struct buffer *text = context;
    buffer_format(text, "%s%s", text->size ? "; " : "", event->text);
}

char *call_explanation(struct call *call)
{
    struct buffer text = { 0 };
    answer_replay(&call->answer, &(struct notifier){ add_cause, &text });
    return buffer_take(&text);
}

void call_close(struct call *call)
{
    int *fds[] = { &call->fd, &call->input_fd, &call->output_fds[0], &call->output_fds[1] };
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        close_fd(fds[i]);
    if (call->place)
        share_give(call->place, 1);
    answer_free(&call->answer);
    *call = NO_CALL;
}
