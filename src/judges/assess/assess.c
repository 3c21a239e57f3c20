#include "judges/assess/assess.h"

#include "judges/assess/conform.h"
#include "judges/assess/ruling.h"
#include "judges/assess/screen.h"

static json_t *refuse(struct sighting secret, uint64_t now_ms)
{
    AUTO_RULING struct ruling ruling = { 0 };
    AUTO_FREE char *where = secret.line ? xformat("line %u", secret.line) : xstrdup("the input");
    ruling_object(&ruling, RULE_SECRET, "%s holds a secret (%s)", where, secret.kind);
    ruling_note(&ruling.unknowns, "everything else, and whether there are more secrets: nothing "
                                  "was assessed");
    return ruling_json(&ruling, NULL, now_ms);
}

static json_t *read_input(const struct tree *tree, struct error *err)
{
    if (!tree->documents.count) {
        error_write(err, "it is empty; it needs a version, a target and an action");
        return NULL;
    }
    const struct node *last = tree->documents.items[tree->documents.count - 1];
    if (tree->documents.count > 1 || last->text_size > SCREEN_MOST_TEXT) {
        error_write(err, "line %u, column %u: %s", last->at.line, last->at.column,
                    tree->documents.count > 1
                        ? "another document starts; keep one"
                        : "this holds too much, counting what aliases stand for");
        return NULL;
    }
    json_auto_t *schema = json_loads(assess_schema_text, 0, NULL);
    return conform(schema, last, err);
}

static json_t *decide(const json_t *input, uint64_t now_ms, struct error *err)
{
    AUTO_FACTS struct facts facts = { 0 };
    AUTO_RULING struct ruling ruling = { 0 };
    if (facts_gather(input, now_ms, &facts, err) < 0)
        return NULL;
    ruling_note(&ruling.unknowns,
                "whether the input is true and complete: it is taken as declared");
    rule_on_bounds(input, &ruling);
    rule_on_evidence(input, &facts, &ruling);
    size_t index;
    const json_t *other;
    json_array_foreach (json_object_get(json_object_get(input, "action"), "alternatives"), index,
                        other)
        ruling_note(&ruling.alternatives, "%s", json_string_value(other));
    ruling_note(&ruling.alternatives, "Leave the target as it is, and ask its owner.");
    return ruling_json(&ruling, json_object_get(input, "target"), now_ms);
}

json_t *assess(const char *data, size_t size, uint64_t now_ms, struct error *err)
{
    if (size > ASSESS_MOST_BYTES) {
        error_write(err, "it is too large: the most is %s",
                    amount_format(ASSESS_MOST_BYTES, UNIT_BYTES).text);
        return NULL;
    }
    /* A parser's error may quote the input, so it waits until no secret is found. */
    AUTO_TREE struct tree tree = { 0 };
    struct error unreadable = { 0 };
    bool parsed = tree_parse(&tree, data, size, &unreadable) == 0;
    struct sighting secret = screen_tree(&tree);
    if (!secret.kind && !parsed && !tree.nodes.count)
        secret = screen_bytes(data, size);
    if (secret.kind)
        return refuse(secret, now_ms);
    if (!parsed) {
        *err = unreadable;
        return NULL;
    }
    json_auto_t *input = read_input(&tree, err);
    return input ? decide(input, now_ms, err) : NULL;
}
