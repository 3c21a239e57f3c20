#include "helpers/egress/hello.h"

#include "base/buffer.h"
#include "base/cursor.h"

#define CLIENT_HELLO 1
#define SERVER_NAME 0

/* With two names, a server might believe the other one. */
static bool read_names(struct cursor extension, char host[HOST_SIZE])
{
    struct cursor names = cursor_counted(&extension, 2);
    bool is_host_name = cursor_number(&names, 1) == 0;
    struct cursor name = cursor_counted(&names, 2);
    return !*host && is_host_name && !name.failed && !names.left && !extension.left &&
           host_normalize((const char *)name.at, name.left, host);
}

static enum hello_result read_body(struct cursor body, char host[HOST_SIZE])
{
    cursor_take(&body, 2 + 32); /* version and random */
    cursor_counted(&body, 1);   /* session */
    cursor_counted(&body, 2);   /* ciphers */
    cursor_counted(&body, 1);   /* compression */
    struct cursor extensions = body.left ? cursor_counted(&body, 2) : body;
    while (extensions.left) {
        uint32_t type = cursor_number(&extensions, 2);
        struct cursor extension = cursor_counted(&extensions, 2);
        if (type == SERVER_NAME && !read_names(extension, host))
            return HELLO_MALFORMED;
    }
    return extensions.failed || body.left ? HELLO_MALFORMED : HELLO_READ;
}

enum hello_result hello_server_name(const void *data, size_t size, char host[HOST_SIZE])
{
    struct cursor records = { data, size, false };
    AUTO_BUFFER struct buffer joined = { 0 };
    *host = '\0';
    while (records.left >= 5) {
        if (cursor_number(&records, 2) != (TLS_HANDSHAKE << 8 | 3))
            return HELLO_MALFORMED;
        cursor_take(&records, 1);
        struct cursor record = cursor_counted(&records, 2);
        if (record.failed)
            break;
        buffer_add(&joined, record.at, record.left);
        struct cursor message = { (const uint8_t *)joined.data, joined.size, false };
        if (cursor_number(&message, 1) != CLIENT_HELLO)
            return HELLO_MALFORMED;
        struct cursor body = cursor_counted(&message, 3);
        if (!body.failed)
            return message.left ? HELLO_MALFORMED : read_body(body, host);
    }
    return size < HELLO_LONGEST ? HELLO_INCOMPLETE : HELLO_MALFORMED;
}
