#include "job/session/wire.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "formats/json_text.h"
#include "secrets/secrets.h"

struct sockaddr_un wire_address(int sessions_fd, const char *id)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%.32s", fd_path(sessions_fd).text, id);
    return address;
}

int wire_reply(int fd, struct wire_reply reply, json_t *facts)
{
    json_auto_t *owned = facts;
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_CLOSE int file = owned ? memfd_create("answer", MFD_CLOEXEC) : -1;
    if (owned)
        json_write_line(owned, &text);
    if (owned && (file < 0 || write_all(file, text.data, text.size) < 0))
        return -1;
    return message_send(fd, &reply, sizeof(reply), &(struct message_fds){ { file }, file >= 0 });
}

bool wire_receive(int fd, struct wire_reply *reply, json_t **facts)
{
    struct message_fds fds = { .count = 0 };
    AUTO_BUFFER struct buffer text = { 0 };
    bool whole = message_receive(fd, reply, sizeof(*reply), &fds) == sizeof(*reply);
    *facts = NULL;
    if (whole && fds.count && lseek(fds.fds[0], 0, SEEK_SET) == 0 &&
        read_all(fds.fds[0], SIZE_MAX / 8, &text) == 0)
        *facts = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    message_fds_close(&fds);
    return whole && (*facts || reply->kind == REPLY_READING);
}

json_t *answer_new(int status)
{
    return json_pack("{si s[]}", "status", status, "notices");
}

void answer_add_notice(void *answer, const char *text)
{
    AUTO_FREE char *masked = secret_mask(text);
    json_array_append_new(json_object_get(answer, "notices"), json_text(masked));
}
