#include "supervisor/gate/members.h"

#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/gate/protocol.h"

#define CUT_SHORT "its members were cut short"

struct reading {
    const struct member_stream *stream;
    uint64_t packed;
};

static bool read_exactly(const struct reading *reading, void *data, size_t size)
{
    return reading->stream->read(reading->stream->context, data, size) == (ssize_t)size;
}

static char *read_text(const struct reading *reading, uint32_t size)
{
    char *text = size < PATH_MAX ? xcalloc(size + 1, 1) : NULL;
    if (text && read_exactly(reading, text, size) && strlen(text) == size)
        return text;
    free(text);
    return NULL;
}

static const char *read_bytes(struct reading *reading, struct output *output)
{
    char block[65536];
    output->offset = reading->packed;
    for (uint32_t left; read_exactly(reading, &left, sizeof(left));) {
        if (!left)
            return NULL;
        if (left > reading->stream->rules->max_size - reading->packed)
            return "it inflates past --max-size";
        reading->packed += left;
        output->size += left;
        for (size_t size; (size = MIN(left, sizeof(block))); left -= (uint32_t)size) {
            if (!read_exactly(reading, block, size))
                return CUT_SHORT;
            if (write_all(reading->stream->pack_fd, block, size) < 0)
                return "there is no room to unpack it";
        }
    }
    return CUT_SHORT;
}

/* In Shift JIS, GBK and Big5, the second byte of a character may be that of a backslash. Windows
 * with another code page takes it for a separator, so ".." may not come after it. */
bool member_has_backslash(const char *name)
{
    bool is_legacy = !utf8_valid(name, strlen(name));
    for (const char *at = name; (at = strchr(at, '\\')); at++) {
        bool ends_character = is_legacy && at > name && (unsigned char)at[-1] > 0x80;
        if (!ends_character || starts_with(at + 1, ".."))
            return true;
    }
    return false;
}

/* NULL for a name that is not plainly inside. */
static char *inside_name(const char *name)
{
    AUTO_FREE char *slashed = xformat("/%s/", name);
    bool has_drive = *name && name[1] == ':' && (name[2] == '/' || name[2] == '\\');
    if (*name == '/' || has_drive || member_has_backslash(name) || strstr(slashed, "/../"))
        return NULL;
    return path_normal(name);
}

/* A hard link is left with its target and no type, until all members are known. */
static const char *read_member(struct reading *reading, const struct member_header *header,
                               struct outputs *outputs)
{
    AUTO_FREE char *name = read_text(reading, header->name_size);
    AUTO_FREE char *target = name ? read_text(reading, header->target_size) : NULL;
    if (!target)
        return CUT_SHORT;
    struct output *output = VECTOR_ADD(outputs);
    char *inside = inside_name(name);
    output->path = inside ? inside : xstrdup(name);
    output->mode = header->mode & (header->is_hard_link ? 0 : S_IFMT | 07777);
    if (!header->is_hard_link && !(output->mode & S_IFMT))
        output->mode |= S_IFREG;
    if (header->is_hard_link || S_ISLNK(output->mode))
        output->target = xstrdup(target);
    if (!inside || (!*inside && !S_ISDIR(output->mode)))
        output_find(output, reading->stream->rules, FINDING_PATH,
                    "a name that leads out of the destination");
    return read_bytes(reading, output);
}

static int by_path(const void *first, const void *second)
{
    return strcmp(((const struct output *)first)->path, ((const struct output *)second)->path);
}

static struct output *find(const struct outputs *outputs, const char *path)
{
    struct output key = { .path = (char *)path };
    return path ? bsearch(&key, outputs->items, outputs->count, sizeof(key), by_path) : NULL;
}

static void resolve_hard_link(const struct outputs *outputs, struct output *link,
                              const struct output_rules *rules)
{
    AUTO_FREE char *target = inside_name(link->target);
    const struct output *file = find(outputs, target);
    free(link->target);
    link->target = NULL;
    if (!file || !S_ISREG(file->mode)) {
        output_find(link, rules, FINDING_PATH, "a hard link to no file of the archive");
        return;
    }
    link->mode = file->mode;
    link->offset = file->offset;
    link->size = file->size;
}

static bool lies_under_link(const struct outputs *outputs, const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        const struct output *above = find(outputs, folder);
        if (above && !S_ISDIR(above->mode))
            return true;
    }
    return false;
}

static void compare_members(struct outputs *outputs, const struct output_rules *rules)
{
    qsort(outputs->items, outputs->count, sizeof(struct output), by_path);
    for (size_t i = 0; i < outputs->count; i++) {
        struct output *output = &outputs->items[i];
        bool repeated = (i && !by_path(output, output - 1)) ||
                        (i + 1 < outputs->count && !by_path(output, output + 1));
        if (repeated && !S_ISDIR(output->mode))
            output_find(output, rules, FINDING_PATH, "the archive has this name twice");
        if (lies_under_link(outputs, output->path))
            output_find(output, rules, FINDING_PATH, "it would be written through another member");
        if (!output->mode && output->target)
            resolve_hard_link(outputs, output, rules);
    }
}

const char *members_read(const struct member_stream *stream, struct outputs *outputs)
{
    struct reading reading = { .stream = stream };
    struct member_header header;
    for (ssize_t got; (got = stream->read(stream->context, &header, sizeof(header))) != 0;) {
        if (outputs->count >= stream->rules->max_entries)
            return "it has more entries than --max-entries";
        const char *trouble =
            got == sizeof(header) ? read_member(&reading, &header, outputs) : CUT_SHORT;
        if (trouble)
            return trouble;
    }
    if (outputs->count)
        compare_members(outputs, stream->rules);
    return NULL;
}
