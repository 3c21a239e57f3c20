#include "helpers/http/entries.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/job_names.h"
#include "base/path.h"

#define NS_PER_MS 1000000

/* Three paths, and a file's metadata. */
#define LONGEST_ENTRY 32768

static const char *const event_names[] = {
    [FILE_CREATED] = "EVENT_TYPE_CREATE",     [FILE_WRITTEN] = "EVENT_TYPE_WRITE",
    [FILE_REMOVED] = "EVENT_TYPE_REMOVE",     [FILE_RENAMED] = "EVENT_TYPE_RENAME",
    [FILE_MODE_CHANGED] = "EVENT_TYPE_CHMOD",
};

static json_t *permissions_json(uint32_t mode)
{
    char text[] = "-rwxrwxrwx";
    text[0] = (char)(S_ISDIR(mode) ? 'd' : S_ISLNK(mode) ? 'L' : '-');
    for (unsigned bit = 0; bit < 9; bit++)
        if (!(mode & 0400U >> bit))
            text[1 + bit] = '-';
    return json_string(text);
}

/* Of this machine's users, a job can tell only its own from all others. */
static const char *owner_name(uint32_t id)
{
    return id == JOB_UID ? SERVED_USER : id ? "nobody" : "root";
}

static const char *next_text(const char **at, const char *end)
{
    const char *text = *at;
    *at += *at < end ? strlen(text) + 1 : 0;
    return text < end ? text : "";
}

static json_t *entry_json(const struct file_facts *facts, const char *at, const char *end)
{
    const char *path = next_text(&at, end), *target = next_text(&at, end);
    const char *type = S_ISDIR(facts->target_mode)   ? "FILE_TYPE_DIRECTORY"
                       : S_ISLNK(facts->target_mode) ? "FILE_TYPE_SYMLINK"
                                                     : "FILE_TYPE_FILE";
    json_t *metadata = json_object();
    while (at < end) {
        const char *key = next_text(&at, end);
        json_object_set_new(metadata, key, json_text(next_text(&at, end)));
    }
    return json_pack("{so ss so so si so ss ss ss so* so}", "name", json_text(path_name(path)),
                     "type", type, "path", json_text(path), "size",
                     json_sprintf("%lld", (long long)facts->size), "mode",
                     (int)(facts->target_mode & 0777), "permissions", permissions_json(facts->mode),
                     "owner", owner_name(facts->user), "group", owner_name(facts->group),
                     "modifiedTime", clock_timestamp(facts->modified_ns / NS_PER_MS).text,
                     "symlinkTarget", *target ? json_text(target) : NULL, "metadata", metadata);
}

static json_t *frame_json(const struct frame *frame)
{
    struct file_facts facts;
    if (frame->kind == FILE_WATCHED)
        return json_null();
    if (frame->kind >= ARRAY_LEN(event_names) || frame->size <= sizeof(facts) ||
        frame->data[frame->size - 1])
        return NULL;
    memcpy(&facts, frame->data, sizeof(facts));
    const char *at = frame->data + sizeof(facts), *end = frame->data + frame->size;
    const char *name = next_text(&at, end);
    if (frame->kind == FILE_LISTED)
        return entry_json(&facts, at, end);
    return json_pack("{so ss so*}", "name", json_text(name), "type", event_names[frame->kind],
                     "entry", facts.mode ? entry_json(&facts, at, end) : NULL);
}

bool entries_take(struct buffer *in, json_t *out)
{
    size_t offset = 0;
    struct frame frame;
    int found;
    while ((found = frame_next(in, &offset, LONGEST_ENTRY, &frame)) > 0)
        if (json_array_append_new(out, frame_json(&frame)) < 0)
            return false;
    buffer_drop(in, offset);
    return found == 0;
}
