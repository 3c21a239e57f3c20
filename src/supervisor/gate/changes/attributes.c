#include "supervisor/gate/changes/attributes.h"

#include <limits.h>
#include <nettle/base16.h>
#include <stdbool.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/buffer.h"

static void add_hex(struct buffer *text, const void *data, size_t size, const char *after)
{
    base16_encode_update(buffer_reserve(text, 2 * size), size, data);
    buffer_commit(text, 2 * size);
    buffer_add_text(text, after);
}

char *attributes_read(int fd)
{
    char names[4096], value[XATTR_SIZE_MAX];
    struct buffer text = { 0 };
    ssize_t length = flistxattr(fd, names, sizeof(names));
    for (const char *name = names; length > 0 && name < names + length; name += strlen(name) + 1) {
        ssize_t size = fgetxattr(fd, name, value, sizeof(value));
        if (size < 0 || strcmp(name, "security.capability") == 0)
            continue;
        add_hex(&text, name, strlen(name), " ");
        add_hex(&text, value, (size_t)size, "\n");
    }
    return text.data;
}

static bool decode(const char *hex, struct buffer *bytes)
{
    struct base16_decode_ctx decoder;
    size_t size = BASE16_DECODE_LENGTH(strlen(hex));
    base16_decode_init(&decoder);
    if (!base16_decode_update(&decoder, &size, (uint8_t *)buffer_reserve(bytes, size), strlen(hex),
                              hex))
        return false;
    buffer_commit(bytes, size);
    return true;
}

void attributes_write(int fd, const char *attributes)
{
    AUTO_FREE char *lines = xstrdup_or_null(attributes);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        AUTO_BUFFER struct buffer name = { 0 }, value = { 0 };
        if (decode(strsep(&line, " "), &name) && line && decode(line, &value))
            fsetxattr(fd, buffer_text(&name), value.data, value.size, 0);
    }
}
