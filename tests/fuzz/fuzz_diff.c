/* A file that a job made, on its way to a terminal: its name, a line end, and its content. */
#include <string.h>

#include "base/text.h"
#include "fuzz.h"
#include "supervisor/gate/changes/diff.h"

static void require_harmless(const struct buffer *text)
{
    for (size_t at = 0; at < text->size;) {
        uint32_t character;
        int length = utf8_decode(text->data + at, text->size - at, &character);
        REQUIRE(length > 0);
        REQUIRE(!character_hides(character) || character == '\t' || character == '\n' ||
                (character == '\r' && text->data[at + 1] == '\n'));
        at += (size_t)length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = memchr(data, '\n', size);
    if (!end)
        return 0;
    size_t used = (size_t)(end - data) + 1;
    AUTO_FREE char *name = xstrndup((const char *)data, used - 1);
    for (int for_reader = 0; for_reader < 2; for_reader++) {
        struct file_diff diff = { { { name }, { name, { S_IFREG | 0644 } } } };
        struct error err;
        buffer_add(&diff.side[SIDE_AFTER].bytes, data + used, size - used);
        REQUIRE(diff_file(&diff, for_reader, &err) == 0 && diff.text.size);
        require_harmless(&diff.text);
        buffer_free(&diff.side[SIDE_AFTER].bytes);
        buffer_free(&diff.text);
    }
    return 0;
}
