/* The index of a change set: a line about the set, and then one for each change. Names need not be
 * UTF-8, so all text is spelled in hexadecimal. That leaves nothing to escape, and the lines are
 * printed directly, since a release adds one for each file. */
#include <inttypes.h>
#include <nettle/base16.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/formats/json_text.h"
#include "base/path.h"
#include "supervisor/gate/changes/change_set.h"

#define SCHEMA "cordon.change-set/1"
/* It has all its changes in the first line's "entries", and of each input only the digest. */
#define QUARANTINE_SCHEMA "cordon.quarantine/1"

static void put_bytes(struct buffer *text, const char *key, const void *data, size_t size)
{
    buffer_format(text, ",\"%s\":\"", key);
    base16_encode_update(buffer_reserve(text, 2 * size), size, data);
    buffer_commit(text, 2 * size);
    buffer_add_text(text, "\"");
}

static void put_text(struct buffer *text, const char *key, const char *value)
{
    if (value)
        put_bytes(text, key, value, strlen(value));
}

static void put_number(struct buffer *text, const char *key, uint64_t value)
{
    if (value)
        buffer_format(text, ",\"%s\":%" PRIu64, key, value);
}

static void put_kinds(struct buffer *text, const char *key, unsigned kinds)
{
    if (!kinds)
        return;
    buffer_format(text, ",\"%s\":[", key);
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (kinds & 1U << kind)
            buffer_format(text, "\"%s\"%s", finding_kinds[kind].name,
                          kinds >> kind > 1 ? "," : "]");
}

/* Writes no closing brace, so that the caller can add fields. */
static void put_state(struct buffer *text, const struct file_state *state)
{
    buffer_format(text, "{\"mode\":%u", state->mode);
    put_number(text, "size", state->size);
    put_number(text, "modified", state->modified_ns & INT64_MAX);
    if (state->has_owner)
        buffer_format(text, ",\"uid\":%u,\"gid\":%u", state->uid, state->gid);
    if (state->stored)
        buffer_format(text, ",\"offset\":%" PRIu64, state->offset);
    if (state->hashed)
        put_bytes(text, "sha256", &state->digest, sizeof(struct digest));
    if (state->staged.known)
        put_bytes(text, "staged", &state->staged.digest, sizeof(struct digest));
    put_text(text, "target", state->target);
    put_text(text, "attributes", state->attributes);
}

static void put_ancestry(struct buffer *text, const struct ancestry *ancestry)
{
    buffer_add_text(text, ",\"ancestry\":");
    put_state(text, &ancestry->input);
    put_number(text, "own", ancestry->input_is_own);
    put_text(text, "origin", ancestry->origin);
    if (ancestry->origin)
        put_bytes(text, "origin_sha256", &ancestry->origin_digest, sizeof(struct digest));
    put_kinds(text, "old_in_structure", ancestry->old_in_structure);
    put_kinds(text, "old_in_content", ancestry->old_in_content);
    buffer_add_text(text, "}");
}

void change_format(const struct change *change, struct buffer *text)
{
    put_state(text, &change->side[SIDE_AFTER]);
    put_text(text, "path", change->path);
    put_kinds(text, "allowed", change->allowed);
    put_number(text, "refused", change->refused);
    if (change->side[SIDE_BEFORE].mode) {
        buffer_add_text(text, ",\"before\":");
        put_state(text, &change->side[SIDE_BEFORE]);
        buffer_add_text(text, "}");
    }
    if (change->ancestry)
        put_ancestry(text, change->ancestry);
    VECTOR_EACH (finding, &change->findings) {
        buffer_format(text, "%s{\"kind\":\"%s\"",
                      finding == change->findings.items ? ",\"findings\":[" : ",",
                      finding_kinds[finding->kind].name);
        put_text(text, "detail", finding->detail);
        put_number(text, "allowed", finding->allowed);
        put_number(text, "final", finding->final);
        buffer_add_text(text, "}");
    }
    buffer_add_text(text, change->findings.count ? "]}\n" : "}\n");
}

static void put_shown(struct buffer *text, const struct strings *folders)
{
    VECTOR_EACH (folder, folders) {
        buffer_add_text(text, folder == folders->items ? ",\"shown\":[" : ",");
        buffer_add_text(text, "{\"read_only\":1");
        put_text(text, "path", *folder);
        buffer_add_text(text, "}");
    }
    buffer_add_text(text, folders->count ? "]" : "");
}

void change_set_format(const struct change_set *set, struct buffer *text)
{
    buffer_format(text, "{\"undone\":%d,\"schema\":\"" SCHEMA "\",\"job\":\"%s\"", set->undone,
                  set->job.text);
    put_text(text, "folder", set->folder);
    put_text(text, "destination", set->destination);
    put_text(text, "reason", set->reason);
    put_number(text, "in_place", set->in_place);
    put_number(text, "project", set->project.top != NULL);
    put_text(text, "part", set->project.part && *set->project.part ? set->project.part : NULL);
    put_text(text, "git_folder", set->project.git_folder);
    put_text(text, "repository", set->project.repository);
    put_shown(text, &set->project.shown);
    put_number(text, "passed", set->passed);
    put_number(text, "also_waits", set->also_waits);
    put_number(text, "max_size", set->max_size);
    put_number(text, "max_entries", set->max_entries);
    put_number(text, "max_depth", set->max_depth);
    buffer_add_text(text, "}\n");
    VECTOR_EACH (change, &set->changes)
        change_format(change, text);
}

static uint64_t get_number(const json_t *object, const char *key)
{
    return (uint64_t)MAX(0, json_count(object, key));
}

/* NULL if it is missing or damaged. */
static char *get_text(const json_t *object, const char *key)
{
    const json_t *hex = json_object_get(object, key);
    size_t length = json_string_length(hex), decoded = BASE16_DECODE_LENGTH(length);
    char *text = xcalloc(decoded + 1, 1);
    struct base16_decode_ctx decoder;
    base16_decode_init(&decoder);
    if (length &&
        base16_decode_update(&decoder, &decoded, (uint8_t *)text, length, json_string_value(hex)) &&
        *text)
        return text;
    free(text);
    return NULL;
}

static bool get_digest(const json_t *object, const char *key, struct digest *digest)
{
    const char *hex = json_field(object, key);
    return hex && digest_parse_hex(hex, digest);
}

/* -1 for a name that is none. */
static int kind_named(const char *name)
{
    for (int kind = 0; name && kind < FINDING_KIND_COUNT; kind++)
        if (strcmp(name, finding_kinds[kind].name) == 0)
            return kind;
    return -1;
}

static unsigned get_kinds(const json_t *object, const char *key)
{
    const json_t *names = json_object_get(object, key);
    unsigned kinds = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        int kind = kind_named(json_string_value(json_array_get(names, i)));
        kinds |= kind < 0 ? 0 : 1U << kind;
    }
    return kinds;
}

static struct file_state get_state(const json_t *object)
{
    struct file_state state = {
        .mode = (mode_t)get_number(object, "mode"),
        .size = get_number(object, "size"),
        .modified_ns = get_number(object, "modified"),
        .has_owner = json_object_get(object, "uid"),
        .uid = (uid_t)get_number(object, "uid"),
        .gid = (gid_t)get_number(object, "gid"),
        .stored = json_object_get(object, "offset"),
        .offset = get_number(object, "offset"),
        .target = get_text(object, "target"),
        .attributes = get_text(object, "attributes"),
    };
    state.hashed = get_digest(object, "sha256", &state.digest);
    state.staged.known = get_digest(object, "staged", &state.staged.digest);
    return state;
}

static struct ancestry *get_ancestry(const json_t *entry)
{
    const json_t *object = json_object_get(entry, "ancestry");
    if (!object && !json_object_get(entry, "input"))
        return NULL;
    struct ancestry *ancestry = xcalloc(1, sizeof(*ancestry));
    *ancestry = (struct ancestry){ .input = get_state(object),
                                   .input_is_own = get_number(object, "own"),
                                   .origin = get_text(object, "origin"),
                                   .old_in_structure = get_kinds(object, "old_in_structure"),
                                   .old_in_content = get_kinds(object, "old_in_content") };
    get_digest(object, "origin_sha256", &ancestry->origin_digest);
    if (!object) {
        ancestry->input.mode = (mode_t)get_number(entry, "mode") & S_IFMT;
        ancestry->input.hashed = get_digest(entry, "input", &ancestry->input.digest);
    }
    return ancestry;
}

static bool is_sound(const struct file_state *state)
{
    return S_ISLNK(state->mode) == (state->target != NULL) && (state->hashed || !state->stored);
}

static bool take_change(const json_t *entry, struct change_set *set)
{
    struct change *change = VECTOR_ADD(&set->changes);
    *change = (struct change){
        .path = get_text(entry, "path"),
        .side = { get_state(json_object_get(entry, "before")), get_state(entry) },
        .ancestry = get_ancestry(entry),
        .allowed = get_kinds(entry, "allowed"),
        .refused = get_number(entry, "refused"),
    };
    const json_t *findings = json_object_get(entry, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        int kind = kind_named(json_field(finding, "kind"));
        char *detail = kind < 0 ? NULL : get_text(finding, "detail");
        if (detail)
            *VECTOR_ADD(&change->findings) =
                (struct finding){ kind, get_number(finding, "allowed"),
                                  get_number(finding, "final"), detail };
    }
    AUTO_FREE char *normal = change->path ? path_normal(change->path) : NULL;
    return normal && *normal && *normal != '/' && strcmp(normal, change->path) == 0 &&
           is_sound(&change->side[SIDE_BEFORE]) && is_sound(&change->side[SIDE_AFTER]);
}

static bool take_project(const json_t *head, struct change_set *set)
{
    if (!get_number(head, "project"))
        return true;
    AUTO_FREE char *part = get_text(head, "part");
    set->project = (struct project){ .top = xstrdup_or_null(set->destination),
                                     .part = xstrdup(part ? part : ""),
                                     .git_folder = get_text(head, "git_folder"),
                                     .repository = get_text(head, "repository") };
    const json_t *shown = json_object_get(head, "shown");
    for (size_t i = 0; i < json_array_size(shown); i++) {
        char *folder = get_text(json_array_get(shown, i), "path");
        if (folder)
            strings_take(&set->project.shown, folder);
    }
    return set->project.top && (set->project.git_folder || !set->project.repository);
}

static bool take_head(const json_t *head, struct change_set *set)
{
    const char *job = json_field(head, "job");
    snprintf(set->job.text, sizeof(set->job.text), "%s",
             job && job_id_valid(job) ? job : set->id.text);
    set->folder = get_text(head, "folder");
    set->destination = get_text(head, "destination");
    set->reason = get_text(head, "reason");
    set->in_place = get_number(head, "in_place");
    set->passed = get_number(head, "passed");
    set->undone = get_number(head, "undone");
    set->also_waits = get_number(head, "also_waits");
    set->max_size = get_number(head, "max_size");
    set->max_entries = get_number(head, "max_entries");
    set->max_depth = get_number(head, "max_depth");
    const json_t *entries = json_object_get(head, "entries");
    bool sound =
        json_field_is(head, "schema", SCHEMA) || json_field_is(head, "schema", QUARANTINE_SCHEMA);
    for (size_t i = 0; sound && i < json_array_size(entries); i++)
        sound = take_change(json_array_get(entries, i), set);
    return sound && take_project(head, set) &&
           (set->destination || !(set->passed || set->in_place));
}

bool change_set_parse(const char *text, size_t size, struct change_set *set)
{
    const char *line = text;
    for (const char *end; (end = memchr(line, '\n', (size_t)(text + size - line)));
         line = end + 1) {
        json_auto_t *object = json_loadb(line, (size_t)(end - line), 0, NULL);
        if (!(line == text ? take_head(object, set) : take_change(object, set)))
            return false;
    }
    if (set->changes.count)
        set->changes.items[set->changes.count - 1].is_last = true;
    change_set_sort(set);
    return line != text;
}
