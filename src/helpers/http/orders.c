/* Asking cordon-serve, which has the rights that this process lacks. */
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "helpers/http/server.h"

static int ask(const struct server_order *order, const struct buffer *details,
               const struct message_fds *streams, struct order_answer *answer, struct error *err)
{
    int pair[2];
    if (details->size > LONGEST_ORDER_DETAILS) {
        error_set(err, "a command and its variables may take at most %s",
                  amount_format(LONGEST_ORDER_DETAILS, UNIT_BYTES).text);
        return error_classify(err, ERROR_USAGE, REMEDY_NONE, NULL);
    }
    AUTO_CLOSE int file = memory_file("order", details->data, details->size);
    if (file < 0 || message_pair(pair) < 0)
        return error_errno(err, "pass the request on");
    AUTO_CLOSE int ours = pair[0], theirs = pair[1];
    struct message_fds sent = { { theirs, file }, 2 }, given = { .count = 0 };
    for (size_t i = 0; streams && i < streams->count; i++)
        sent.fds[sent.count++] = streams->fds[i];
    if (message_send(HTTP_CONTROL_FD, order, sizeof(*order), &sent) < 0)
        return error_errno(err, "pass the request on");
    close_fd(&theirs);
    if (message_receive(ours, answer, sizeof(*answer), &given) != sizeof(*answer))
        return error_set(err, "the request got no answer from cordon-serve");
    return *answer->error.text ? -1 : given.count ? given.fds[0] : 0;
}

int order_send(struct server_order order, const json_t *details, const struct message_fds *streams,
               struct order_answer *answer)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (details)
        json_write_line(details, &text);
    else
        buffer_add_text(&text, "{}");
    return ask(&order, &text, streams, answer, &answer->error);
}

int order_brief(const struct hosted *box, enum request_kind kind, uint64_t number,
                const struct message_fds *streams, struct answer *answer)
{
    struct order_answer passed;
    struct wire_reply reply;
    struct error *err = &answer->result.error;
    AUTO_CLOSE int fd =
        order_send((struct server_order){ ORDER_REQUEST, box->key, box->id, kind, number }, NULL,
                   streams, &passed);
    if (fd < 0) {
        *err = passed.error;
        return -1;
    }
    poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1);
    if (wire_receive(fd, &reply, answer) == 0)
        return *err->text ? -1 : 0;
    error_set(err, "sandbox %s has ended", box->name.text);
    return error_classify(err, ERROR_NO_SANDBOX, REMEDY_NONE, NULL);
}
