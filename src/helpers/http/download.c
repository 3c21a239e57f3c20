/* GET /files: a file leaves a sandbox through the gate, and as an attachment. */
#include <errno.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "helpers/http/calls.h"

#define BLOCK (256 * KIB)

static int refuse_held(struct exchange *exchange, const char *path, const json_t *outputs)
{
    AUTO_BUFFER struct buffer why = { 0 };
    size_t index;
    const json_t *finding;
    json_array_foreach (json_object_get(json_array_get(outputs, 0), "findings"), index, finding)
        if (!json_is_true(json_object_get(finding, "allowed")))
            buffer_format(&why, "%s%s: %s", why.size ? "; " : "",
                          json_field_or(finding, "kind", ""), json_field_or(finding, "detail", ""));
    server.counters.held++;
    return refuse(exchange, MHD_HTTP_FORBIDDEN,
                  "cordon's gate holds %s (%s); it stays in the sandbox", path, buffer_text(&why));
}

int file_fetch(struct exchange *exchange, const char *path)
{
    struct hosted *box = exchange->box;
    struct order_answer passed;
    json_auto_t *details = json_pack("{so}", "path", json_text(path));
    AUTO_CALL struct call call = NO_CALL;
    if (call_take_place(exchange, false, &call) < 0)
        return -1;
    call.fd = order_send((struct server_order){ ORDER_REQUEST, box->key, box->id, REQUEST_READ },
                         details, NULL, &passed);
    if (call.fd < 0)
        return refuse_error(exchange, &passed.error);
    while (!call.is_over)
        if (call_step(&call, (struct call_wait){ exchange->client_fd, -1 }, NULL) < 0)
            return refuse(exchange, MHD_HTTP_BAD_REQUEST, CLIENT_LEFT);
    const struct sandbox_result *result = &call.answer.result;
    if (result->error.code == ERROR_USAGE)
        return refuse(exchange, status_of_errno(result->error.number), "%s", result->error.text);
    if (result->error.code == ERROR_LIMIT)
        return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "%s", result->error.text);
    if (call_refuse_failure(exchange, &call) < 0)
        return -1;
    if (call.answer.file_fd <= 0)
        return refuse_held(exchange, path, result->parts[RESULT_OUTPUTS]);
    lseek(call.answer.file_fd, 0, SEEK_SET);
    return take_fd(&call.answer.file_fd);
}

struct download {
    int fd;
    struct share *share;
    uint64_t taken;
};

static int pass_bytes(struct exchange *exchange, struct buffer *piece)
{
    return read_piece(((struct download *)exchange->state)->fd, piece, BLOCK);
}

static void download_close(void *state)
{
    struct download *download = state;
    close(download->fd);
    share_give(download->share, download->taken);
}

static char *disposition(const char *path)
{
    struct buffer text = { 0 };
    buffer_add_text(&text, "attachment; filename*=UTF-8''");
    for (const char *at = path_name(path); *at; at++) {
        bool is_plain = (*at >= '-' && *at <= '9') || ((*at | 32) >= 'a' && (*at | 32) <= 'z');
        buffer_format(&text, is_plain ? "%c" : "%%%02X", (unsigned char)*at);
    }
    return buffer_take(&text);
}

int answer_download(struct exchange *exchange)
{
    AUTO_FREE char *path = path_for(exchange, exchange_query(exchange, "path"));
    int fd = path ? file_fetch(exchange, path) : -1;
    if (fd < 0)
        return -1;
    struct download *download = exchange_keep(exchange, sizeof(*download), download_close);
    *download = (struct download){ fd, &exchange->box->downloads };
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return refuse(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "cannot read the copy of %s: %s",
                      path, strerror(errno));
    /* Each copy stays on this machine's disk until the client has read it. */
    uint64_t due = MIN((uint64_t)size, download->share->most);
    if (!share_take(download->share, due))
        return refuse(
            exchange, MHD_HTTP_TOO_MANY_REQUESTS,
            "the files that are being read from this sandbox are past its disk limit together");
    download->taken = due;
    AUTO_FREE char *attachment = disposition(path);
    reply_stream(exchange, MHD_HTTP_OK, "application/octet-stream", (uint64_t)size, pass_bytes);
    MHD_add_response_header(exchange->response, "Content-Disposition", attachment);
    MHD_add_response_header(exchange->response, "Content-Security-Policy", "sandbox");
    MHD_add_response_header(exchange->response, "Cross-Origin-Resource-Policy", "same-origin");
    MHD_add_response_header(exchange->response, "Cache-Control", "no-store");
    return 0;
}
