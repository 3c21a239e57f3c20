/* Holding a call's arguments to its tool's schema, in words that a model can act on. Those schemas
 * are flat. A null counts as left out, as many clients send one for that. */
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "front/mcp/tools.h"

static json_t *schema_of(const struct tool *tool)
{
    size_t index;
    json_t *described;
    json_array_foreach (tools_described(), index, described)
        if (json_field_is(described, "name", tool->name))
            return json_object_get(described, "inputSchema");
    abort();
}

static void list_word(struct buffer *list, const char *word)
{
    buffer_format(list, "%s%s", list->size ? ", " : "", word);
}

static int check_string(const char *name, const json_t *rule, const json_t *value,
                        struct error *err)
{
    if (!json_is_string(value))
        return error_set(err, "%s must be a string", name);
    bool is_data = strcmp(name, "content") == 0 || strcmp(name, "stdin") == 0;
    if (!is_data && strlen(json_string_value(value)) != json_string_length(value))
        return error_set(err, "%s must not hold a NUL character", name);
    AUTO_BUFFER struct buffer choices = { 0 };
    size_t index;
    const json_t *choice;
    json_array_foreach (json_object_get(rule, "enum"), index, choice) {
        if (json_equal(choice, value))
            return 0;
        list_word(&choices, json_string_value(choice));
    }
    return choices.size ? error_set(err, "%s must be one of: %s", name, choices.data) : 0;
}

static int check_value(const char *name, const json_t *rule, json_t *value, struct error *err)
{
    if (json_field_is(rule, "type", "string"))
        return check_string(name, rule, value, err);
    if (json_field_is(rule, "type", "number"))
        return json_number_value(value) > 0 ? 0
                                            : error_set(err, "%s must be a number above 0", name);
    if (json_field_is(rule, "type", "integer")) {
        double number = json_is_number(value) ? json_number_value(value) : -1;
        return number >= 0 && number <= UINT32_MAX && number == (uint32_t)number
                   ? 0
                   : error_set(err, "%s must be a whole number from 0 to %u", name, UINT32_MAX);
    }
    bool fits = json_is_object(value);
    const char *key;
    const json_t *member;
    json_object_foreach (value, key, member)
        fits &= json_is_string(member);
    return fits ? 0 : error_set(err, "%s must be an object whose values are strings", name);
}

static int refuse_unknown(const struct tool *tool, const char *name, json_t *rules,
                          struct error *err)
{
    AUTO_BUFFER struct buffer known = { 0 };
    const char *key;
    const json_t *rule;
    json_object_foreach (rules, key, rule)
        list_word(&known, key);
    return error_set(err,
                     "%s has no argument \"%.200s\"; it takes %s. Only the operator sets what a "
                     "sandbox may reach and use",
                     tool->name, name, known.size ? known.data : "none");
}

int arguments_check(const struct tool *tool, const json_t *arguments, struct error *err)
{
    if (tool->kind == TOOL_DECIDES)
        return 0;
    json_t *schema = schema_of(tool), *rules = json_object_get(schema, "properties"), *value;
    const char *name;
    json_object_foreach ((json_t *)arguments, name, value) {
        const json_t *rule = json_object_get(rules, name);
        if (!rule)
            return refuse_unknown(tool, name, rules, err);
        if (!json_is_null(value) && check_value(name, rule, value, err) < 0)
            return -1;
    }
    size_t index;
    json_array_foreach (json_object_get(schema, "required"), index, value) {
        const json_t *given = json_object_get(arguments, json_string_value(value));
        if (!given || json_is_null(given))
            return error_set(err, "%s needs the argument %s", tool->name, json_string_value(value));
    }
    return 0;
}

int arguments_timeout(const json_t *arguments, uint64_t most_ms, uint64_t *timeout_ms,
                      struct error *err)
{
    double wanted = json_number_value(json_object_get(arguments, "timeout_seconds")) * 1000;
    if (wanted > (double)most_ms)
        return error_set(err,
                         "timeout_seconds can be at most %.12g; ask for less, or ask the operator "
                         "to raise --timeout",
                         (double)most_ms / 1000);
    if (wanted > 0)
        *timeout_ms = wanted < 1 ? 1 : (uint64_t)(wanted + 0.001);
    return 0;
}

struct buffer arguments_stdin(const json_t *arguments)
{
    const json_t *text = json_object_get(arguments, "stdin");
    struct buffer input = { 0 };
    if (json_string_length(text))
        buffer_add(&input, json_string_value(text), json_string_length(text));
    return input;
}
