#include "helpers/inspect/reading.h"

#include <string.h>

#include "helpers/inspect/words.h"

const struct encoding plain_bytes = { 1, false, 0 };

static const struct {
    const char *bytes;
    struct encoding encoding;
} marks[] = {
    { "\xef\xbb\xbf", { 1, false, 3 } }, { "\xff\xfe\0\0", { 4, false, 4 } },
    { "\0\0\xfe\xff", { 4, true, 4 } },  { "\xff\xfe", { 2, false, 2 } },
    { "\xfe\xff", { 2, true, 2 } },
};

struct encoding encoding_of(const struct subject *subject)
{
    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        if (subject_has(subject, 0, marks[i].bytes, marks[i].encoding.mark))
            return marks[i].encoding;
    const char *head = subject->head;
    if (subject->head_size >= 4 && !head[0] != !head[1] && !head[0] == !head[2] &&
        !head[1] == !head[3])
        return (struct encoding){ 2, !head[0], 0 };
    return plain_bytes;
}

bool has_other_reading(struct encoding *encoding)
{
    if (encoding->width == 1 || encoding->mark == 2)
        return false;
    *encoding = encoding->width == 4 && !encoding->big_endian ? (struct encoding){ 2, false, 2 }
                                                              : plain_bytes;
    return true;
}

/* `to` may be `from`. */
static size_t narrow(struct encoding encoding, const char *from, size_t size, char *to)
{
    size_t count = size / encoding.width;
    for (size_t i = 0; i < count; i++, from += encoding.width) {
        uint32_t character = 0;
        for (unsigned k = 0; k < encoding.width; k++)
            character = character << 8 |
                        (unsigned char)from[encoding.big_endian ? k : encoding.width - 1 - k];
        to[i] = (char)(character < 0x80 ? character : 0x80);
    }
    return count;
}

bool read_text(struct inspection *inspection, const struct subject *subject,
               struct encoding encoding, text_receiver *receive, void *context)
{
    static char block[1 << 20];
    ssize_t got;
    for (uint64_t at = encoding.mark; (got = subject_read(subject, at, block, sizeof(block))) > 0;
         at += (uint64_t)got) {
        size_t size =
            encoding.width > 1 ? narrow(encoding, block, (size_t)got, block) : (size_t)got;
        inspection_progress(inspection, (uint64_t)got);
        if (!receive(context, block, size))
            return true;
    }
    if (got < 0)
        inspection_find(inspection, FINDING_UNINSPECTED, "it cannot be read");
    return got == 0;
}

const char *text_opening(const struct subject *subject)
{
    static char narrowed[SUBJECT_HEAD / 2 + 1];
    struct encoding encoding = encoding_of(subject);
    const char *text = subject->head + encoding.mark;
    if (encoding.width > 1) {
        narrowed[narrow(encoding, text, subject->head_size - encoding.mark, narrowed)] = '\0';
        text = narrowed;
    }
    return text + strspn(text, BLANKS);
}

const char *markup_opening(const struct subject *subject)
{
    const char *text = text_opening(subject);
    while (*text == '<') {
        const char *closer = begins_with(text, "<!--")    ? "-->"
                             : begins_with(text, "<?xml") ? "?>"
                                                          : NULL;
        const char *end = closer ? strstr(text, closer) : NULL;
        if (!end)
            break;
        text = end + strlen(closer);
        text += strspn(text, BLANKS);
    }
    return text;
}

bool opens_tag(const char *text, const char *list)
{
    char name[16] = "";
    size_t length = *text == '<' ? strcspn(text + 1, BLANKS "/>") : 0;
    if (!length || length >= sizeof(name))
        return false;
    memcpy(name, text + 1, length);
    return listed(list, name);
}
