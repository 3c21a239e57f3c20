#include "supervisor/gate/changes/patch.h"

#include <errno.h>
#include <nettle/base16.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/fd.h"
#include "base/formats/digest.h"
#include "base/host/tool.h"
#include "base/spawn.h"
#include "base/text.h"

#define BYTES_PER_LINE 52

void patch_name(struct buffer *text, const char *prefix, const char *path)
{
    AUTO_FREE char *escaped = text_escape(path);
    if (strcmp(escaped, path) == 0 && !strpbrk(path, "\"\\ ")) {
        buffer_format(text, "%s%s", prefix, path);
        return;
    }
    buffer_format(text, "\"%s", prefix);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buffer_format(text,
                      *at < ' ' || *at > '~' ? "\\%03o"
                      : strchr("\"\\", *at)  ? "\\%c"
                                             : "%c",
                      *at);
    buffer_add_text(text, "\"");
}

static void add_all_lines(struct buffer *text, const struct buffer *file, char sign)
{
    const char *end = file->data + file->size;
    size_t count = end[-1] != '\n';
    for (const char *at = file->data; at < end; at++)
        count += *at == '\n';
    buffer_format(text, sign == '+' ? "@@ -0,0 +1,%zu @@\n" : "@@ -1,%zu +0,0 @@\n", count);
    for (const char *line = file->data, *next; line < end; line = next) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        next = newline ? newline + 1 : end;
        buffer_add(text, &sign, 1);
        buffer_add(text, line, (size_t)(next - line));
    }
    if (end[-1] != '\n')
        buffer_add_text(text, "\n\\ No newline at end of file\n");
}

/* diff exits 1 if the files differ. */
static int run_diff(const char *program, int before, int after, int out)
{
    const struct program_start start = {
        (const char *[]){ "diff", "-a", "-u", "/proc/self/fd/3", "/proc/self/fd/4", NULL },
        (const char *[]){ "LC_ALL=C", NULL },
        (int[]){ -1, out, STDERR_FILENO, before, after },
        5,
        program,
    };
    struct error unused;
    AUTO_CLOSE int child = program_start(&start, NULL, &unused);
    int status = child < 0 ? -1 : process_wait(child, -1);
    if (status > 1)
        errno = EIO;
    return status == 0 || status == 1 ? 0 : -1;
}

int patch_hunks(struct buffer *text, const struct buffer *before, const struct buffer *after,
                struct error *err)
{
    if (!before->size || !after->size) {
        if (before->size || after->size)
            add_all_lines(text, after->size ? after : before, after->size ? '+' : '-');
        return 0;
    }
    AUTO_FREE char *program = tool_find("diff", "diffutils", err);
    if (!program)
        return -1;
    AUTO_BUFFER struct buffer printed = { 0 };
    AUTO_CLOSE int first = memory_file("before", before->data, before->size),
                   second = memory_file("after", after->data, after->size),
                   out = memory_file("diff", "", 0);
    if (first < 0 || second < 0 || out < 0 || run_diff(program, first, second, out) < 0 ||
        lseek(out, 0, SEEK_SET) < 0 || read_all(out, SIZE_MAX / 2, &printed) < 0)
        return error_errno(err, "run %s", program);
    const char *hunks = strstr(buffer_text(&printed), "\n@@");
    if (hunks)
        buffer_add(text, hunks + 1, (size_t)(printed.data + printed.size - hunks - 1));
    return 0;
}

static void add_object_id(struct buffer *text, const struct buffer *file)
{
    uint8_t id[SHA1_DIGEST_SIZE] = { 0 };
    if (file) {
        AUTO_FREE char *head = xformat("blob %zu", file->size);
        sha1_with_prefix(head, strlen(head) + 1, buffer_text(file), file->size, id);
    }
    base16_encode_update(buffer_reserve(text, 2 * sizeof(id)), sizeof(id), id);
    buffer_commit(text, 2 * sizeof(id));
}

/* A letter for the number of bytes, and then each four of them as five digits in base 85. */
static void add_binary_line(struct buffer *text, const uint8_t *data, size_t size)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    buffer_add(text, &digits[9 + size], 1);
    for (size_t at = 0; at < size; at += 4) {
        uint32_t value = 0;
        char group[5];
        for (size_t i = at; i < at + 4; i++)
            value = value << 8 | (i < size ? data[i] : 0);
        for (int i = 4; i >= 0; i--, value /= 85)
            group[i] = digits[value % 85];
        buffer_add(text, group, sizeof(group));
    }
    buffer_add_text(text, "\n");
}

void patch_binary(struct buffer *text, const struct buffer *before, const struct buffer *after)
{
    size_t size = after ? after->size : 0;
    uLongf packed_size = compressBound(size);
    AUTO_FREE uint8_t *packed = xrealloc(NULL, packed_size, 1);
    if (compress(packed, &packed_size, (const Bytef *)(after ? buffer_text(after) : ""), size) !=
        Z_OK)
        abort();
    buffer_add_text(text, "index ");
    add_object_id(text, before);
    buffer_add_text(text, "..");
    add_object_id(text, after);
    buffer_format(text, "\nGIT binary patch\nliteral %zu\n", size);
    for (size_t at = 0; at < packed_size; at += BYTES_PER_LINE)
        add_binary_line(text, packed + at, MIN(BYTES_PER_LINE, packed_size - at));
    buffer_add_text(text, "\n");
}
