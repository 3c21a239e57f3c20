#include "supervisor/gate/output.h"

#include <string.h>

#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/gate/usual.h"

/* An ending such as *.html stands for a format, which says nothing of the files in a folder of that
 * name. */
static bool covers(const struct output_allowance *allowance, const char *path)
{
    const char *name = allowance->match ? path_name(allowance->match) : NULL;
    if (name && allowance->kind == FINDING_ACTIVE && starts_with(name, "*.") &&
        !glob_matches(name, path_name(path)))
        return false;
    return !name || glob_matches(allowance->match, path);
}

static bool is_allowed(const struct output_rules *rules, enum finding_kind kind, const char *path)
{
    VECTOR_EACH (allowance, &rules->allow)
        if (allowance->kind == kind && covers(allowance, path))
            return finding_kinds[kind].allowable;
    return rules->usual & 1U << kind && finding_is_usual(kind, path);
}

struct finding *output_find(struct output *output, const struct output_rules *rules,
                            enum finding_kind kind, const char *format, ...)
{
    FORMATTED(text, format);
    struct finding *finding = VECTOR_ADD(&output->findings);
    *finding = (struct finding){ kind,
                                 output->allowed_before & 1U << kind ||
                                     is_allowed(rules, kind, output->path),
                                 finding_kinds[kind].final, xstrdup(text) };
    return finding;
}

bool output_has(const struct output *output, enum finding_kind kind)
{
    VECTOR_EACH (finding, &output->findings)
        if (finding->kind == kind)
            return true;
    return false;
}

const struct finding *output_obstacle(const struct output *output)
{
    const struct finding *first = NULL;
    VECTOR_EACH (finding, &output->findings) {
        if (finding->final)
            return finding;
        if (!finding->allowed && !first)
            first = finding;
    }
    return first;
}

unsigned output_allowed_kinds(const struct output *output, const struct output_rules *rules)
{
    unsigned kinds = output->allowed_before;
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        kinds |= (unsigned)is_allowed(rules, kind, output->path) << kind;
    return kinds;
}

struct file_state output_state(const struct output *output)
{
    return (struct file_state){ .mode = output->mode,
                                .size = output->size,
                                .modified_ns = output->modified_ns,
                                .hashed = output->hashed,
                                .digest = output->digest,
                                .target = xstrdup_or_null(output->target) };
}

struct ancestry *ancestry_copy(const struct ancestry *ancestry)
{
    if (!ancestry)
        return NULL;
    struct ancestry *copy = xcalloc(1, sizeof(*copy));
    *copy = *ancestry;
    copy->input = file_state_copy(&ancestry->input);
    copy->origin = xstrdup_or_null(ancestry->origin);
    return copy;
}

struct findings findings_copy(const struct findings *findings)
{
    struct findings copy = { 0 };
    VECTOR_EACH (finding, findings)
        *VECTOR_ADD(&copy) = (struct finding){ finding->kind, finding->allowed, finding->final,
                                               xstrdup(finding->detail) };
    return copy;
}

/* A job chooses its outputs' names and link targets, and a record never holds a credential. */
static void set_masked(json_t *object, const char *key, const char *text)
{
    AUTO_FREE char *masked = secret_mask(text);
    json_set_bytes(object, key, masked, strlen(masked));
}

json_t *findings_json(const struct findings *all)
{
    json_t *findings = json_array();
    VECTOR_EACH (finding, all) {
        json_t *item = json_pack("{ss}", "kind", finding_kinds[finding->kind].name);
        set_masked(item, "detail", finding->detail);
        json_object_set_new(item, "allowed", json_boolean(finding->allowed && !finding->final));
        json_array_append_new(findings, item);
    }
    return findings;
}

static json_t *output_json(const struct output *output)
{
    json_t *findings = findings_json(&output->findings), *object = json_object();
    set_masked(object, "path", output->path);
    json_object_update_new(
        object,
        json_pack("{sI ss? ss so}", "size", (json_int_t)output->size, "sha256",
                  output->hashed ? digest_hex(output->digest).text : NULL, "verdict",
                  output->verdict == OUTPUT_RELEASED ? "released" : "held", "findings", findings));
    if (output->verdict == OUTPUT_HELD)
        json_object_set_new(object, "quarantined", json_boolean(output->quarantined));
    if (output->replaced)
        json_object_set_new(object, "replaced", json_true());
    if (output->failure)
        json_object_set_new(object, "error", json_text(strerror(output->failure)));
    return object;
}

json_t *outputs_json(const struct outputs *outputs)
{
    json_t *list = json_array();
    VECTOR_EACH (output, outputs)
        if (!S_ISDIR(output->mode) || output_obstacle(output) || output->failure)
            json_array_append_new(list, output_json(output));
    return list;
}

void ancestry_free(struct ancestry *ancestry)
{
    if (!ancestry)
        return;
    file_state_free(&ancestry->input);
    free(ancestry->origin);
    free(ancestry);
}

void findings_free(struct findings *findings)
{
    VECTOR_EACH (finding, findings)
        free(finding->detail);
    free(findings->items);
    *findings = (struct findings){ 0 };
}

void outputs_free(struct outputs *outputs)
{
    VECTOR_EACH (output, outputs) {
        findings_free(&output->findings);
        ancestry_free(output->ancestry);
        free(output->path);
        free(output->target);
    }
    free(outputs->items);
    *outputs = (struct outputs){ 0 };
}
