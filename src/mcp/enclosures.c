/* Released files as blocks of a result: images, text, and other bytes. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "formats/base64.h"
#include "formats/json_text.h"
#include "mcp/excerpt.h"
#include "mcp/result.h"
#include "mcp/tray.h"

/* Of one result. In base64 that is 4M, which models take for an image. */
#define MOST_BINARY (3 * MIB)
#define MOST_IMAGES 8
#define MOST_LISTED 40
#define MOST_TEXT_UNASKED 20000
#define MOST_TEXT_ASKED 60000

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

static int read_released(int tray_fd, const char *path, size_t most, struct buffer *bytes)
{
    AUTO_CLOSE int fd = open_beneath(tray_fd, path, O_RDONLY | O_NOFOLLOW, 0);
    return fd < 0 ? -1 : read_all(fd, most, bytes);
}

static void add_image(struct result *result, const struct buffer *bytes)
{
    AUTO_FREE char *data = base64_text(bytes->data, bytes->size);
    json_array_append_new(result->blocks, json_pack("{ss ss ss}", "type", "image", "data", data,
                                                    "mimeType", image_type(bytes)));
}

static void add_bytes(struct result *result, const char *path, const struct buffer *bytes)
{
    AUTO_FREE char *data = base64_text(bytes->data, bytes->size);
    AUTO_BUFFER struct buffer uri = { 0 };
    buffer_add_text(&uri, "cordon:///workspace/");
    for (; *path; path++) {
        bool is_safe = (*path >= '-' && *path <= '9') || (*path >= 'a' && *path <= 'z');
        buffer_format(&uri, is_safe ? "%c" : "%%%02X", (unsigned char)*path);
    }
    json_array_append_new(result->blocks, json_pack("{ss s{ss ss ss}}", "type", "resource",
                                                    "resource", "uri", uri.data, "mimeType",
                                                    "application/octet-stream", "blob", data));
}

struct room {
    size_t images, binary, text;
};

/* Returns how the file was enclosed, for the list. */
static const char *enclose(struct result *result, const char *name, const struct buffer *bytes,
                           struct room *room, json_t *entry)
{
    if (image_type(bytes) && room->images && bytes->size <= room->binary) {
        room->images--;
        room->binary -= bytes->size;
        add_image(result, bytes);
        return "shown as an image";
    }
    if (bytes->size > room->text || !is_text(bytes->data, bytes->size))
        return NULL;
    AUTO_FREE char *text = excerpt(bytes->data, bytes->size, MOST_TEXT_UNASKED);
    AUTO_FREE char *title = xformat("file %s", name);
    room->text -= bytes->size;
    result_add_text(result, title, text);
    json_object_set_new(entry, "text", json_text(text));
    return "shown";
}

void result_enclose_all(struct result *result, int tray_fd, const json_t *outputs)
{
    struct room room = { MOST_IMAGES, MOST_BINARY, MOST_TEXT_UNASKED };
    struct notifier notifier = result_notifier(result);
    AUTO_BUFFER struct buffer list = { 0 };
    json_t *files = json_array(), *output;
    size_t index, lost = 0;
    json_array_foreach (outputs, index, output) {
        const char *path = json_field(output, "path"), *how = "held";
        AUTO_FREE char *name = text_escape(path);
        AUTO_BUFFER struct buffer bytes = { 0 };
        json_auto_t *entry = json_copy(output);
        /* A plot is wanted even if it sorts after a thousand other files. */
        room.text = index < MOST_LISTED ? room.text : 0;
        if (json_field_is(output, "verdict", "released")) {
            bool fits = read_released(tray_fd, path, MOST_BINARY, &bytes) == 0 && bytes.size;
            how = fits ? enclose(result, name, &bytes, &room, entry) : NULL;
            lost += !how && json_integer_value(json_object_get(output, "size"));
        }
        if (index >= MOST_LISTED && (!how || strcmp(how, "held") == 0))
            continue;
        json_array_append(files, entry);
        buffer_format(&list, "%s (%" JSON_INTEGER_FORMAT " bytes): %s\n", name,
                      json_integer_value(json_object_get(output, "size")), how ? how : "not shown");
    }
    if (json_array_size(outputs) > json_array_size(files))
        buffer_format(&list, "and %zu more\n", json_array_size(outputs) - json_array_size(files));
    if (list.size)
        result_add_text(result, "files written", list.data);
    if (lost)
        notify(&notifier,
               "%zu file%s could not be shown, and did not outlast the call; to keep files, use "
               "sandbox_create",
               lost, plural(lost));
    json_object_set_new(result->facts, "files", files);
}

int result_enclose_one(struct result *result, int tray_fd, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    if (read_released(tray_fd, path, TRAY_BYTES, &bytes) < 0)
        return errno == EISDIR  ? error_set(err, "%s is a folder; use file_list", path)
               : errno == ELOOP ? error_set(err, "%s is a link; name the file itself", path)
                                : error_errno(err, "read %s", path);
    json_object_set_new(result->facts, "size", json_integer((json_int_t)bytes.size));
    if (is_text(buffer_text(&bytes), bytes.size)) {
        AUTO_FREE char *text = excerpt(buffer_text(&bytes), bytes.size, MOST_TEXT_ASKED);
        json_object_set_new(result->facts, "text", json_text(text));
        if (*text)
            result_add_text(result, NULL, text);
        else
            result_headline(result, "the file is empty");
    } else if (bytes.size > MOST_BINARY) {
        return error_set(err,
                         "%s has %zu bytes, and the most for what is not text is %s; make it "
                         "smaller, or split it",
                         path, bytes.size, amount_format(MOST_BINARY, UNIT_BYTES).text);
    } else if (image_type(&bytes)) {
        add_image(result, &bytes);
    } else {
        result_headline(result, "%zu bytes that are not plain UTF-8 text", bytes.size);
        add_bytes(result, path, &bytes);
    }
    return 0;
}
