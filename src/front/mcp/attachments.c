/* Released files as blocks of a reply: images, text, and other bytes. */
#include <errno.h>
#include <sys/param.h>

#include "api/outbox.h"
#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/formats/digest.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/text.h"
#include "front/mcp/excerpt.h"
#include "front/mcp/reply.h"

/* Of one reply. In base64 that is 4M, which models take for an image. */
#define MOST_BINARY (3 * MIB)
#define MOST_IMAGES 8
#define MOST_LISTED 40
#define MOST_TEXT_UNASKED 20000
#define MOST_TEXT_ASKED 60000
#define ALTERED "without its credentials or control codes"

static const struct {
    size_t offset;
    const char *mark, *type;
} image_marks[] = {
    { 0, "\x89PNG\r\n\x1a\n", "image/png" },
    { 0, "\xff\xd8\xff", "image/jpeg" },
    { 0, "GIF87a", "image/gif" },
    { 0, "GIF89a", "image/gif" },
    { 8, "WEBPVP8", "image/webp" },
};

static const char *image_type(const struct buffer *bytes)
{
    for (size_t i = 0; i < ARRAY_LEN(image_marks); i++)
        if (bytes->size > image_marks[i].offset &&
            starts_with(bytes->data + image_marks[i].offset, image_marks[i].mark) &&
            !is_text(bytes->data, bytes->size))
            return image_marks[i].type;
    return NULL;
}

static int read_released(int outbox_fd, const char *path, size_t most, struct buffer *bytes)
{
    AUTO_CLOSE int fd = open_beneath(outbox_fd, path, O_RDONLY | O_NOFOLLOW, 0);
    return fd < 0 ? -1 : read_all(fd, most, bytes);
}

static void add_image(struct reply *reply, const struct buffer *bytes)
{
    AUTO_FREE char *data = base64_text(bytes->data, bytes->size);
    json_array_append_new(reply->blocks, json_pack("{ss ss ss}", "type", "image", "data", data,
                                                   "mimeType", image_type(bytes)));
}

static void add_bytes(struct reply *reply, const char *path, const char *bytes, size_t size)
{
    AUTO_FREE char *data = base64_text(bytes, size);
    AUTO_BUFFER struct buffer uri = { 0 };
    buffer_add_text(&uri, "cordon:///workspace/");
    for (; *path; path++) {
        bool is_safe = (*path >= '-' && *path <= '9') || (*path >= 'a' && *path <= 'z');
        buffer_format(&uri, is_safe ? "%c" : "%%%02X", (unsigned char)*path);
    }
    json_array_append_new(reply->blocks, json_pack("{ss s{ss ss ss}}", "type", "resource",
                                                   "resource", "uri", uri.data, "mimeType",
                                                   "application/octet-stream", "blob", data));
}

/* One of a job's outputs. */
struct attachment {
    json_t *entry;   /* a copy of the record's */
    const char *how; /* it came back, in words for the list; or NULL */
};

struct room reply_room(void)
{
    return (struct room){ MOST_IMAGES, MOST_BINARY, MOST_TEXT_UNASKED };
}

bool reply_attach_image(struct reply *reply, const struct buffer *bytes, struct room *room)
{
    if (!room->images || bytes->size > room->binary || !image_type(bytes))
        return false;
    room->images--;
    room->binary -= bytes->size;
    add_image(reply, bytes);
    return true;
}

static bool read_output(int outbox_fd, const json_t *entry, size_t most, struct buffer *bytes)
{
    return json_field_is(entry, "verdict", "released") &&
           read_released(outbox_fd, json_field(entry, "path"), most, bytes) == 0;
}

static const char *attach_image(struct reply *reply, int outbox_fd, const json_t *entry,
                                struct room *room)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    if (!room->images || !read_output(outbox_fd, entry, room->binary, &bytes) ||
        !reply_attach_image(reply, &bytes, room))
        return NULL;
    return "shown as an image";
}

static const char *attach_other(struct reply *reply, int outbox_fd, json_t *entry,
                                struct room *room)
{
    AUTO_BUFFER struct buffer bytes = { 0 }, safe = { 0 };
    const char *path = json_field(entry, "path");
    if (!read_output(outbox_fd, entry, MAX(room->binary, room->text), &bytes))
        return NULL;
    bool textual = is_text(buffer_text(&bytes), bytes.size);
    bool exact = !textual || make_safe(buffer_text(&bytes), bytes.size, &safe);
    const struct buffer *sent = textual ? &safe : &bytes;
    bool shown = textual && safe.size <= room->text;
    if (!shown && sent->size > room->binary)
        return NULL;
    *(shown ? &room->text : &room->binary) -= sent->size;
    json_object_set_new(entry, "exact", json_boolean(exact));
    if (!shown) {
        add_bytes(reply, path, sent->data, sent->size);
        return exact ? "attached" : "attached, " ALTERED;
    }
    AUTO_FREE char *name = text_escape(path), *title = xformat("file %s", name);
    if (safe.size)
        reply_add_text(reply, title, safe.data);
    json_object_set_new(entry, "text", json_text(buffer_text(&safe)));
    return exact ? "shown" : "shown, " ALTERED;
}

static bool is_left_behind(const struct attachment *attachment)
{
    return !attachment->how && json_field_is(attachment->entry, "verdict", "released");
}

static bool was_altered(const struct attachment *attachment)
{
    return json_is_false(json_object_get(attachment->entry, "exact"));
}

/* The outbox goes with the call, so what the result cannot carry is kept for the user. */
static void keep_the_rest(struct reply *reply, const struct outbox *outbox,
                          const struct output_rules *rules, const char *job,
                          const struct attachment *all, size_t count)
{
    struct notifier notifier = reply_notifier(reply);
    AUTO_STRINGS struct strings paths = { 0 };
    struct job_id kept;
    struct error err;
    for (size_t i = 0; i < count; i++)
        if (is_left_behind(&all[i]) || was_altered(&all[i]))
            strings_add(&paths, json_field(all[i].entry, "path"));
    if (!paths.count)
        return;
    bool waits = outbox_keep(outbox, &paths, rules, job, &kept, &err) == 0;
    for (size_t i = 0; i < count; i++)
        if (is_left_behind(&all[i]))
            json_object_set_new(all[i].entry, "verdict",
                                json_string(waits ? "waiting" : "discarded"));
    if (waits)
        notify(&notifier,
               "one result cannot carry %zu of the files as they are; the user gets them with: "
               "cordon release "
               "--job %s DIR; to read large files yourself, use sandbox_create and file_read",
               paths.count, kept.text);
    else
        notify(&notifier, "discarded %zu file%s that one result cannot carry exactly: %s",
               paths.count, plural(paths.count), err.text);
}

static void list_attachments(struct reply *reply, const struct attachment *all, size_t count)
{
    AUTO_BUFFER struct buffer list = { 0 };
    json_t *files = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *entry = all[i].entry;
        if (i >= MOST_LISTED && !all[i].how)
            continue;
        AUTO_FREE char *name = text_escape(json_field(entry, "path"));
        json_array_append(files, entry);
        buffer_format(&list, "%s (%" JSON_INTEGER_FORMAT " bytes): %s\n", name,
                      json_count(entry, "size"),
                      all[i].how ? all[i].how : json_field(entry, "verdict"));
    }
    size_t omitted = count - json_array_size(files);
    if (omitted)
        buffer_format(&list, "and %zu more\n", omitted);
    if (list.size)
        reply_add_text(reply, "files written", list.data);
    json_object_set_new(reply->facts, "files", files);
    json_object_set_new(reply->facts, "files_omitted", json_integer((json_int_t)omitted));
}

void reply_attach_all(struct reply *reply, const struct outbox *outbox,
                      const struct output_rules *rules, const struct sandbox_result *result)
{
    const json_t *outputs = result->parts[RESULT_OUTPUTS];
    int outbox_fd = outbox->fd;
    struct room room = reply_room();
    size_t count = json_array_size(outputs);
    AUTO_FREE struct attachment *all = xcalloc(count + 1, sizeof(*all));
    /* A plot is wanted even if it sorts after a thousand other files. */
    for (size_t i = 0; i < count; i++) {
        all[i].entry = json_copy(json_array_get(outputs, i));
        all[i].how = attach_image(reply, outbox_fd, all[i].entry, &room);
    }
    for (size_t i = 0; i < MIN(count, MOST_LISTED); i++)
        if (!all[i].how)
            all[i].how = attach_other(reply, outbox_fd, all[i].entry, &room);
    keep_the_rest(reply, outbox, rules, result->id.text, all, count);
    list_attachments(reply, all, count);
    for (size_t i = 0; i < count; i++)
        json_decref(all[i].entry);
}

static void describe_page(struct reply *reply, size_t offset, size_t end, size_t whole)
{
    bool cut = offset || end < whole;
    json_object_update_new(reply->facts,
                           json_pack("{sb sI so}", "cut", cut, "offset", (json_int_t)offset,
                                     "next_offset",
                                     end < whole ? json_integer((json_int_t)end) : json_null()));
    if (end < whole)
        reply_headline(reply, "bytes %zu to %zu of %zu; for more, call again with offset %zu",
                       offset, end, whole, end);
    else if (cut)
        reply_headline(reply, "bytes %zu to %zu, which is the end", offset, end);
}

static int refuse_offset(size_t offset, struct error *err)
{
    return error_set(err, "no page starts at offset %zu; give 0, or a page's next_offset", offset);
}

/* The whole file is masked first, since a credential may lie across two pages. */
static int add_text_page(struct reply *reply, const struct buffer *bytes, size_t offset,
                         struct error *err)
{
    struct notifier notifier = reply_notifier(reply);
    AUTO_BUFFER struct buffer safe = { 0 };
    bool exact = make_safe(buffer_text(bytes), bytes->size, &safe);
    const char *text = buffer_text(&safe);
    if (offset > safe.size || character_start(text, offset) != offset)
        return refuse_offset(offset, err);
    size_t end = character_start(text, MIN(safe.size, offset + MOST_TEXT_ASKED));
    AUTO_FREE char *page = xstrndup(text + offset, end - offset);
    json_object_set_new(reply->facts, "text", json_text(page));
    json_object_set_new(reply->facts, "exact", json_boolean(exact));
    if (*page)
        reply_add_text(reply, NULL, page);
    if (!bytes->size)
        reply_headline(reply, "the file is empty");
    if (!exact)
        notify(&notifier, "the file is shown " ALTERED ", so do not write this text back");
    describe_page(reply, offset, end, safe.size);
    return 0;
}

int reply_attach_page(struct reply *reply, int outbox_fd, const char *path, size_t offset,
                      bool as_bytes, struct error *err)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    if (read_released(outbox_fd, path, OUTBOX_BYTES, &bytes) < 0)
        return errno == EISDIR  ? error_set(err, "%s is a folder; use file_list", path)
               : errno == ELOOP ? error_set(err, "%s is a link; name the file itself", path)
                                : error_errno(err, "read %s", path);
    const char *data = buffer_text(&bytes);
    json_object_set_new(reply->facts, "size", json_integer((json_int_t)bytes.size));
    json_object_set_new(reply->facts, "sha256",
                        json_string(digest_hex(digest_of(data, bytes.size)).text));
    if (!as_bytes && is_text(data, bytes.size))
        return add_text_page(reply, &bytes, offset, err);
    if (offset > bytes.size)
        return refuse_offset(offset, err);
    size_t end = MIN(bytes.size, offset + MOST_BINARY);
    if (!as_bytes && end - offset == bytes.size && image_type(&bytes)) {
        add_image(reply, &bytes);
    } else {
        reply_headline(reply, "%zu bytes, as a resource", bytes.size);
        add_bytes(reply, path, data + offset, end - offset);
    }
    json_object_set_new(reply->facts, "exact", json_true());
    describe_page(reply, offset, end, bytes.size);
    return 0;
}
