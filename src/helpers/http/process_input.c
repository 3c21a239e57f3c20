/* What a client sends to a command's stdin, or types at its terminal. */
#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/frame.h"
#include "helpers/http/processes.h"

static int send_input(struct exchange *exchange, struct process *process, const json_t *input)
{
    const char *text = json_field_or(input, "stdin", json_field_or(input, "pty", ""));
    AUTO_BUFFER struct buffer bytes = { 0 };
    if (!base64_read(text, strlen(text), &bytes))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the input is not base64");
    HOLD(&process->input_lock);
    if (process->input_fd < 0)
        return refuse(exchange, MHD_HTTP_PRECONDITION_FAILED,
                      "stdin is not enabled or was closed; start the command with stdin");
    if (!write_for_client(process->input_fd, bytes.data, bytes.size, exchange->client_fd))
        return refuse(exchange, MHD_HTTP_PRECONDITION_FAILED,
                      "the command reads no more of its stdin");
    return 0;
}

int answer_input(struct exchange *exchange)
{
    AUTO_PROCESS struct process *process = process_select(exchange, exchange->json);
    if (!process || send_input(exchange, process, json_object_get(exchange->json, "input")) < 0)
        return -1;
    return reply_json(exchange, MHD_HTTP_OK, json_object());
}

int answer_input_end(struct exchange *exchange)
{
    AUTO_PROCESS struct process *process = process_select(exchange, exchange->json);
    if (!process)
        return -1;
    if (process->has_terminal)
        return refuse(exchange, MHD_HTTP_PRECONDITION_FAILED,
                      "a terminal cannot be closed; send Ctrl-D");
    HOLD(&process->input_lock);
    close_fd(&process->input_fd);
    return reply_json(exchange, MHD_HTTP_OK, json_object());
}

static void release_target(void *process)
{
    process_release(process);
}

static int begin_stream(struct exchange *exchange)
{
    exchange_keep(exchange, sizeof(struct process *), release_target);
    exchange->most_received = UINT64_MAX;
    return 0;
}

static int take_message(struct exchange *exchange, struct process **process)
{
    const json_t *start = json_object_get(exchange->json, "start"),
                 *data = json_object_get(exchange->json, "data");
    if (start && !*process)
        return (*process = process_select(exchange, start)) ? 0 : -1;
    if (!*process)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the stream must begin by naming a process");
    return data ? send_input(exchange, *process, json_object_get(data, "input")) : 0;
}

static int take_stream(struct exchange *exchange, const char *data, size_t size)
{
    size_t offset = 0;
    struct frame frame;
    int found;
    if (exchange_buffer(exchange, data, size) < 0)
        return -1;
    while ((found = frame_next(&exchange->body, &offset, LONGEST_BODY, &frame)) > 0)
        if (exchange_parse(exchange, frame.data, frame.size) < 0 ||
            take_message(exchange, exchange->state) < 0)
            return -1;
    buffer_drop(&exchange->body, offset);
    return found ? refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "a message is past its limit of %s",
                          amount_format(LONGEST_BODY, UNIT_BYTES).text)
                 : 0;
}

const struct body_reader input_reader = { begin_stream, take_stream };

int answer_input_stream(struct exchange *exchange)
{
    AUTO_BUFFER struct buffer frames = { 0 };
    if (exchange->body.size)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the stream ends within a message");
    stream_add(&frames, json_object());
    stream_end(&frames, MHD_HTTP_OK, NULL);
    return reply_bytes(exchange, MHD_HTTP_OK, STREAM_TYPE, &frames);
}
