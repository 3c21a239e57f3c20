/* The server's small parsers, each on the same bytes: a request's names, frames, what the runner
 * says of files, and the key file. */
#include <string.h>
#include <sys/param.h>

#include "base/formats/json_text.h"
#include "base/text.h"
#include "front/serve/serve.h"
#include "fuzz.h"
#include "helpers/http/entries.h"
#include "helpers/http/names.h"

#define MOST_IN_A_FRAME 300

static void check_host(const char *text)
{
    struct sandbox_host named;
    if (!parse_sandbox_host(text, &named))
        return;
    AUTO_FREE char *rest = xformat("-%s.%s", named.name.text, named.next_label);
    REQUIRE(named.port == strtoul(text, NULL, 10) && named.port &&
            sandbox_name_valid(named.name.text));
    REQUIRE(starts_with(strchr(text, '-'), rest));
}

static void check_names(const char *text)
{
    AUTO_FREE char *path = served_path(text), *again = path ? served_path(path) : NULL;
    REQUIRE(!path || (*path == '/' && again && strcmp(path, again) == 0));
    REQUIRE(!path || (!strstr(path, "/../") && !ends_with(path, "/..") && !strstr(path, "//")));

    AUTO_FREE char *parameter = NULL;
    if (pattern_fits("/sandboxes/*/pause", text, &parameter)) {
        AUTO_FREE char *whole = xformat("/sandboxes/%s/pause", parameter);
        REQUIRE(*parameter && !strchr(parameter, '/') && strcmp(whole, text) == 0);
    }

    AUTO_FREE char *key = key_in_authorization(text);
    REQUIRE(!key || strlen(key) < strlen(text));

    json_auto_t *filter = parse_metadata_filter(text);
    const char *name;
    const json_t *value;
    json_object_foreach (filter, name, value)
        REQUIRE(json_is_string(value) && strlen(name) + json_string_length(value) < strlen(text));
}

static void check_frames(const struct buffer *bytes)
{
    AUTO_BUFFER struct buffer written = { 0 };
    struct frame frame;
    size_t offset = 0;
    while (frame_next(bytes, &offset, MOST_IN_A_FRAME, &frame) > 0) {
        REQUIRE(frame.size <= MOST_IN_A_FRAME);
        frame_add(&written, frame.kind, frame.data, frame.size);
    }
    REQUIRE(written.size == offset && !memcmp(buffer_text(&written), buffer_text(bytes), offset));
}

static json_t *entries_in_pieces(const struct buffer *bytes, size_t piece)
{
    AUTO_BUFFER struct buffer unread = { 0 }, line = { 0 };
    json_t *entries = json_array();
    bool is_sound = true;
    for (size_t at = 0; is_sound && at < bytes->size; at += piece) {
        buffer_add(&unread, bytes->data + at, MIN(piece, bytes->size - at));
        is_sound = entries_take(&unread, entries);
    }
    json_write_line(entries, &line);
    REQUIRE(line.size >= strlen("[]\n"));
    return entries;
}

/* The first key is printed for a shell, and sent in a header. No error may quote a key. */
static void check_keys(const struct buffer *bytes)
{
    __attribute__((cleanup(keys_free))) struct keys keys = { 0 };
    struct error err;
    if (keys_parse(bytes, &keys, &err) < 0) {
        REQUIRE(!strstr(err.text, "canary"));
        return;
    }
    REQUIRE(keys.all.count && strlen(keys.first) >= 16);
    for (const char *at = keys.first; *at; at++)
        REQUIRE(*at > ' ' && *at <= '~' && *at != '\'');
    REQUIRE(strcmp(keys.all.items[0].digest.text,
                   digest_hex(digest_of(keys.first, strlen(keys.first))).text) == 0);
    for (size_t i = 1; i < keys.all.count; i++)
        REQUIRE(strcmp(keys.all.items[i].digest.text, keys.all.items[0].digest.text) != 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    buffer_add(&bytes, data, size);
    check_host(buffer_text(&bytes));
    check_names(buffer_text(&bytes));
    check_frames(&bytes);
    check_keys(&bytes);
    json_auto_t *whole = entries_in_pieces(&bytes, size);
    json_auto_t *cut = entries_in_pieces(&bytes, 1 + size % 7);
    REQUIRE(json_equal(whole, cut));
    return 0;
}
