/* What changed since an earlier report. That one is anybody's file, and may be of an older cordon,
 * so whatever it lacks is not compared. */
#include <string.h>

#include "base/fd.h"
#include "base/formats/encoding.h"
#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "judges/verify/report/report.h"

#define MOST_BYTES (16 * MIB)
#define MOST_VALUES 200000
#define MOST_COMPARED 5000

json_t *baseline_parse(const char *data, size_t size, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_error_t fault = { .text = "it is too large or too deeply nested" };
    if (encoding_normalize(data, size, &text, err) < 0)
        return NULL;
    json_t *read = json_is_bounded(buffer_text(&text), text.size, MOST_VALUES)
                       ? json_loadb(buffer_text(&text), text.size, 0, &fault)
                       : NULL;
    if (!read) {
        error_set(err, "it is not JSON that verify wrote: %s", fault.text);
        return NULL;
    }
    if (json_field_is(read, "schema", "cordon.verify/1"))
        read = json_pack("{so}", "verify", read);
    size_t count = json_array_size(json_object_get(json_object_get(read, "verify"), "checks"));
    size_t listed = json_array_size(json_object_get(read, "grants")) +
                    json_array_size(json_object_get(read, "safeguards"));
    if (count && count + listed <= MOST_COMPARED)
        return read;
    json_decref(read);
    error_set(err, "it is neither a report.json nor what verify --json prints");
    return NULL;
}

json_t *baseline_read(int dir_fd, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer data = { 0 };
    AUTO_CLOSE int folder = openat(dir_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (read_file(folder < 0 ? dir_fd : folder, folder < 0 ? path : REPORT_RECORD, MOST_BYTES,
                  &data) < 0) {
        error_errno(err, "read %s%s", path, folder < 0 ? "" : "/" REPORT_RECORD);
        return NULL;
    }
    json_t *baseline = baseline_parse(buffer_text(&data), data.size, err);
    if (!baseline)
        error_context(err, "%s", path);
    return baseline;
}

static void note(json_t *items, bool is_worse, const char *subject, const char *before,
                 const char *after)
{
    if (strcmp(before, after) != 0)
        json_array_append_new(
            items, json_pack("{ss so so so}", "kind", is_worse ? REGRESSION : "change", "subject",
                             secret_mask_json(subject), "before", secret_mask_json(before), "after",
                             secret_mask_json(after)));
}

static const json_t *find(const json_t *list, const json_t *like, const char *key,
                          const char *second_key)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (json_field_is(item, key, member_text(like, key)) &&
            json_field_is(item, second_key, member_text(like, second_key)))
            return item;
    }
    return NULL;
}

static size_t place_in(const char *const *order, const char *word)
{
    size_t place = 0;
    while (order[place] && strcmp(order[place], word) != 0)
        place++;
    return place;
}

static bool was_left_out(const json_t *check)
{
    return json_field_is(check, "observed", "not run");
}

/* A check that passed, did not apply or did not exist was no fault before. */
static void compare_checks(json_t *items, const json_t *before, const json_t *after)
{
    static const char *const worst_first[] = { "fail", "unknown", "waived", NULL };
    for (size_t i = 0; i < json_array_size(after); i++) {
        const json_t *now = json_array_get(after, i), *then = find(before, now, "id", "id");
        const char *old = then ? member_text(then, "verdict") : "absent",
                   *new = member_text(now, "verdict");
        bool is_worse = place_in(worst_first, new) < place_in(worst_first, old);
        if (!was_left_out(now) && !was_left_out(then) && (then || is_worse))
            note(items, is_worse, member_text(now, "id"), old, new);
    }
}

/* A list of things that are each there or not. */
struct listing {
    const char *key, *absent, *present;
    bool more_is_worse;
};

static void note_lacking(json_t *items, const struct listing *listing, const json_t *record,
                         const json_t *other, bool are_new)
{
    const json_t *list = json_object_get(record, listing->key),
                 *others = json_object_get(other, listing->key);
    for (size_t i = 0; others && i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        AUTO_FREE char *subject =
            xformat("%s %s", member_text(item, "kind"), member_text(item, "what"));
        if (!find(others, item, "kind", "what"))
            note(items, are_new == listing->more_is_worse, subject,
                 are_new ? listing->absent : listing->present,
                 are_new ? listing->present : listing->absent);
    }
}

/* With no cache, its cap is 0. A new cache is a new grant. */
static void compare_budgets(json_t *items, const json_t *before, const json_t *after)
{
    static const char *const keys[] = { "max_size", "max_entries", "max_depth", "cache_size" };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        uint64_t old = (uint64_t)json_count(before, keys[i]),
                 new = (uint64_t)json_count(after, keys[i]);
        enum unit unit = ends_with(keys[i], "_size") ? UNIT_BYTES : UNIT_COUNT;
        if (old && new)
            note(items, new > old, keys[i], amount_format(old, unit).text,
                 amount_format(new, unit).text);
    }
}

/* A default depends on the machine, so the record has only the limits that are stated. */
static void compare_limits(json_t *items, const json_t *before, const json_t *after)
{
    for (enum limit limit = 0; before && limit < LIMIT_COUNT; limit++) {
        const char *key = limit_kinds[limit].key;
        uint64_t old = (uint64_t)json_count(before, key), new = (uint64_t)json_count(after, key);
        AUTO_FREE char *subject = xformat("limit %s", key);
        note(items, old && (!new || new > old), subject,
             old ? limit_format(limit, old).text : "default",
             new ? limit_format(limit, new).text : "default");
    }
}

static void compare_facts(json_t *items, const json_t *before, const json_t *after)
{
    static const char *const weakest_first[] = { "native", "gvisor", "vm", NULL };
    static const char *const facts[][3] = { { "profile", "profile", "digest" },
                                            { "kernel", "versions", "kernel" },
                                            { "cordon", "versions", "cordon" } };
    const char *old = json_field(before, "isolation"), *new = member_text(after, "isolation");
    if (old)
        note(items, place_in(weakest_first, new) < place_in(weakest_first, old), "isolation", old,
             new);
    before = json_object_get(before, "verify");
    after = json_object_get(after, "verify");
    note(items, false, "runner", json_field_or(before, "runner", "none"),
         json_field_or(after, "runner", "none"));
    for (size_t i = 0; i < ARRAY_LEN(facts); i++)
        note(items, false, facts[i][0],
             member_text(json_object_get(before, facts[i][1]), facts[i][2]),
             member_text(json_object_get(after, facts[i][1]), facts[i][2]));
}

json_t *changes_json(const json_t *earlier, const json_t *record)
{
    const json_t *then = json_object_get(earlier, "verify"),
                 *now = json_object_get(record, "verify");
    static const struct listing listings[] = { { "grants", "denied", "granted", true },
                                               { "safeguards", "off", "on", false } };
    json_t *items = json_array();
    compare_checks(items, json_object_get(then, "checks"), json_object_get(now, "checks"));
    for (size_t i = 0; i < ARRAY_LEN(listings); i++) {
        note_lacking(items, &listings[i], record, earlier, true);
        note_lacking(items, &listings[i], earlier, record, false);
    }
    compare_budgets(items, json_object_get(earlier, "budgets"), json_object_get(record, "budgets"));
    compare_limits(items, json_object_get(earlier, "limits"), json_object_get(record, "limits"));
    compare_facts(items, earlier, record);
    return json_pack("{so so}", "since",
                     secret_mask_json(json_field_or(then, "started", "unknown")), "items", items);
}

struct strings regressions_in(const json_t *record)
{
    const json_t *items = json_object_get(json_object_get(record, "changes"), "items");
    struct strings subjects = { 0 };
    for (size_t i = 0; i < json_array_size(items); i++)
        if (json_field_is(json_array_get(items, i), "kind", REGRESSION))
            strings_add(&subjects, member_text(json_array_get(items, i), "subject"));
    return subjects;
}
