#include "base/secrets/secrets.h"

#include <string.h>

#include "base/formats/json_text.h"
#include "base/secrets/judge.h"
#include "base/secrets/spans.h"

const struct secret_rule secret_unchecked = { .kind = "not checked, as cordon-scan failed" };

struct secret_spans secret_spans_find(const char *text, size_t size)
{
    return secret_spans_resume(text, size, (struct secret_span){ 0 });
}

void secret_add_mask(struct buffer *out, const char *kind)
{
    buffer_format(out, "[masked: %s]", kind);
}

const char *secret_locate(const char *text, size_t size, size_t *offset)
{
    AUTO_FREE struct secret_span *first = secret_spans_find(text, size).found.items;
    if (!first)
        return NULL;
    *offset = first->start;
    return first->rule->kind;
}

const char *secret_find(const char *text, size_t size)
{
    size_t offset;
    return secret_locate(text, size, &offset);
}

static const char *kind_by_name(const char *name, size_t name_size, const char *value)
{
    enum name_hint hint = judge_name(name, name_size);
    if (!judge_setting(hint, value, strlen(value)))
        return NULL;
    return hint == HINT_PASSWORD ? "password" : "credential";
}

const char *secret_in_variable(const char *name, const char *value)
{
    const char *kind = secret_find(value, strlen(value));
    return kind ? kind : kind_by_name(name, strlen(name), value);
}

char *secret_mask(const char *text)
{
    struct secret_spans spans = secret_spans_find(text, strlen(text));
    struct buffer masked = { 0 };
    size_t at = 0;
    VECTOR_EACH (span, &spans.found) {
        buffer_add(&masked, text + at, span->start - at);
        secret_add_mask(&masked, span->rule->kind);
        at = span->end;
    }
    buffer_add_text(&masked, text + at);
    free(spans.found.items);
    return buffer_take(&masked);
}

json_t *secret_mask_json(const char *text)
{
    AUTO_FREE char *masked = text ? secret_mask(text) : NULL;
    return json_text(masked);
}

/* The kind of credential that a word ends with, known from its own start or from the flag before
 * it. `*value` is where the credential starts. */
static const char *kind_in_word(const char *before, const char *word, const char **value)
{
    *value = word;
    if (*before == '-' && !strchr(before, '=') && *word != '-') {
        const char *colon = strchr(word, ':');
        if (colon && (strcmp(before, "-u") == 0 || strcmp(before, "--user") == 0)) {
            *value = colon + 1;
            return strspn(word, "0123456789:") == strlen(word)
                       ? NULL
                       : kind_by_name("password", strlen("password"), *value);
        }
        const char *kind = kind_by_name(before, strlen(before), word);
        if (kind)
            return kind;
    }
    size_t name = strcspn(word, "= \t\n");
    *value = word + name + (word[name] == '=');
    /* With a space, the word is more likely a script than one setting. */
    return word[name] == '=' && !strpbrk(*value, " \n") ? kind_by_name(word, name, *value) : NULL;
}

void secret_mask_words(const struct strings *words, struct strings *masked)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *value;
        const char *kind = kind_in_word(i ? words->items[i - 1] : "", word, &value);
        AUTO_FREE char *start = kind ? xstrndup(word, (size_t)(value - word)) : NULL;
        AUTO_FREE char *safe = secret_mask(kind ? start : word);
        AUTO_BUFFER struct buffer text = { 0 };
        buffer_add_text(&text, safe);
        if (kind) {
            const char *exact = secret_find(value, strlen(value));
            secret_add_mask(&text, exact ? exact : kind);
        }
        strings_add(masked, buffer_text(&text));
    }
}
