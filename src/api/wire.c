#include "api/wire.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/formats/json_text.h"

struct sockaddr_un wire_address(int sessions_fd, const char *id)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%.32s", fd_path(sessions_fd).text, id);
    return address;
}

int reviews_open(const struct state *state, struct state *reviews, struct error *err)
{
    *reviews =
        (struct state){ xformat("%s/reviews", state->path), state_folder(state, "reviews", err) };
    return reviews->fd < 0 ? -1 : 0;
}

/* The struct as it is, and then as JSON what its pointers lead to. */
static int answer_to_file(const struct answer *answer)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    json_auto_t *rest = json_pack("{sO*}", "events", answer->events);
    for (int part = 0; part < RESULT_PART_COUNT; part++)
        if (answer->result.parts[part])
            json_object_set(rest, result_part_names[part], answer->result.parts[part]);
    buffer_add(&bytes, answer, sizeof(*answer));
    json_write_line(rest, &bytes);
    return memory_file("answer", bytes.data, bytes.size);
}

static bool answer_from_file(int fd, struct answer *answer)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    if (read_all(fd, SIZE_MAX / 8, &bytes) < 0 || bytes.size < sizeof(*answer))
        return false;
    json_auto_t *rest = json_loadb(bytes.data + sizeof(*answer), bytes.size - sizeof(*answer),
                                   JSON_ALLOW_NUL, NULL);
    if (!rest)
        return false;
    answer_free(answer);
    memcpy(answer, bytes.data, sizeof(*answer));
    answer->file_fd = 0;
    memset(answer->result.output, 0, sizeof(answer->result.output));
    answer->events = json_incref(json_object_get(rest, "events"));
    for (int part = 0; part < RESULT_PART_COUNT; part++)
        answer->result.parts[part] = json_incref(json_object_get(rest, result_part_names[part]));
    return true;
}

int wire_reply(int fd, struct wire_reply reply, const struct answer *answer)
{
    AUTO_CLOSE int file = answer ? answer_to_file(answer) : -1;
    if (answer && file < 0)
        return -1;
    int released = answer ? answer->file_fd : 0;
    return message_send(fd, &reply, sizeof(reply),
                        &(struct message_fds){ { file, released }, (file >= 0) + (released > 0) });
}

int wire_tell(int fd, enum request_kind kind, uint64_t number)
{
    struct wire_request request = { WIRE_VERSION, kind, number };
    return message_send(fd, &request, sizeof(request), NULL);
}

int wire_receive(int fd, struct wire_reply *reply, struct answer *answer)
{
    struct message_fds fds = { .count = 0 };
    bool whole = message_receive(fd, reply, sizeof(*reply), &fds) == sizeof(*reply);
    bool is_bare = whole && (reply->kind == REPLY_READING || reply->kind == REPLY_STARTED);
    bool read = is_bare || (whole && fds.count && answer_from_file(fds.fds[0], answer));
    if (read && !is_bare && fds.count == 2)
        answer->file_fd = fds.fds[--fds.count];
    message_fds_close(&fds);
    errno = whole ? EPROTO : EPIPE;
    return read ? 0 : -1;
}

static void keep_event(void *context, const struct event *event)
{
    struct answer *answer = context;
    if (!event->text)
        return;
    if (!answer->events)
        answer->events = json_array();
    json_array_append_new(answer->events,
                          json_pack("[i o i o]", event->kind, json_text(event->text), event->remedy,
                                    json_text(event->detail)));
}

struct notifier answer_notifier(struct answer *answer)
{
    return (struct notifier){ keep_event, answer };
}

void answer_replay(struct answer *answer, const struct notifier *notifier)
{
    size_t index;
    const json_t *event;
    json_array_foreach (answer->events, index, event)
        notify_send(notifier,
                    (struct event){
                        .kind = (enum event_kind)json_integer_value(json_array_get(event, 0)),
                        .text = json_string_value(json_array_get(event, 1)),
                        .remedy = (enum remedy_kind)json_integer_value(json_array_get(event, 2)),
                        .detail = json_string_value(json_array_get(event, 3)),
                    });
    json_array_clear(answer->events);
}

void answer_fail(struct answer *answer, const struct error *err)
{
    struct notifier notifier = answer_notifier(answer);
    answer->result.status = STATUS_FAILED;
    answer->result.error = *err;
    notify_error(&notifier, err);
}

void answer_free(struct answer *answer)
{
    result_clear(&answer->result);
    json_decref(answer->events);
    answer->events = NULL;
    if (answer->file_fd > 0)
        close(answer->file_fd);
    answer->file_fd = 0;
}
