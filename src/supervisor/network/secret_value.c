#include "supervisor/network/secret_value.h"

#include <string.h>

#include "base/text.h"

static void drop_last(struct buffer *value, char byte)
{
    if (value->size && value->data[value->size - 1] == byte)
        value->data[--value->size] = '\0';
}

void secret_value_trim(struct buffer *value)
{
    if (starts_with(buffer_text(value), "\xef\xbb\xbf"))
        buffer_drop(value, 3);
    drop_last(value, '\n');
    drop_last(value, '\r');
}

const char *secret_value_fault(const struct buffer *value)
{
    if (!value->size)
        return "is empty";
    if (value->size > SECRET_MOST_BYTES)
        return "is longer than 16K";
    for (size_t i = 0; i < value->size; i++)
        if ((unsigned char)value->data[i] < ' ' || value->data[i] == 0x7f)
            return "has a line break or a control character, which a header cannot carry";
    /* A server drops it, and its echo would then not be recognized. */
    if (value->data[0] == ' ' || value->data[value->size - 1] == ' ')
        return "starts or ends with a space, which a header cannot carry";
    return NULL;
}

void secret_value_wipe(struct buffer *value)
{
    if (value->data)
        explicit_bzero(value->data, value->capacity);
    buffer_free(value);
}
