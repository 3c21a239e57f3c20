/* credential. A finding names the variable and the kind, and never shows a value. */
#include <string.h>

#include "base/secrets/judge.h"
#include "base/secrets/secrets.h"
#include "judges/audit/judges.h"

#define KEEP_OUT "Keep it out of the container; cordon's --secret lets a job use one unseen."
#define REVOKE "Revoke it. " KEEP_OUT
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

/* In a manual, "changeme" stands for a password. Given to a container, it is one. */
static bool is_weak_password(enum name_hint hint, struct fact value)
{
    return hint == HINT_PASSWORD && *value.text && !strchr("/$<", *value.text) &&
           !fact_is_true(value) && !fact_is_false(value);
}

bool has_login(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        size_t length = strcspn(at, "/@ ");
        const char *colon = memchr(at, ':', length);
        if (at[length] == '@' && colon && !strchr("@$<{", colon[1]))
            return true;
    }
    return false;
}

static void judge_variable(const struct container *container, struct fact variable,
                           const char *what)
{
    size_t length = strcspn(variable.text, "=");
    AUTO_FREE char *name = xstrndup(variable.text, length);
    struct fact value =
        fact_saying(variable, variable.text + length + (variable.text[length] == '='));
    enum name_hint hint = judge_name(name, length);
    const char *kind = secret_find(name, length);
    kind = kind ? kind : secret_in_variable(name, value.text);
    kind = !kind && has_login(value.text) ? "password in a URL" : kind;
    bool inherited = variable.variable || !variable.text[length];
    if (!kind && hint < HINT_TOKEN)
        return;
    /* Text that cannot be a variable's name may be a bare secret, so it is not shown. */
    const char *shown = strspn(name, NAME_CHARACTERS) == length
                            ? source_quote(container->source, name)
                            : "with no proper name";
    if (kind &&
        (!variable.open || has_login(value.text) || secret_find(value.text, strlen(value.text))))
        finding_add(container, RULE_CREDENTIAL, SEVERITY_HIGH, variable.line, REVOKE,
                    "the %s %s holds a credential (%s)", what, shown, kind);
    else if (!variable.open && is_weak_password(hint, value))
        finding_add(container, RULE_CREDENTIAL, SEVERITY_MEDIUM, variable.line, KEEP_OUT,
                    "the %s %s holds a password that is easy to guess", what, shown);
    else if (inherited)
        finding_add(container, RULE_CREDENTIAL, SEVERITY_UNKNOWN, variable.line, KEEP_OUT,
                    "the %s %s is named like a credential, and gets its value from the caller",
                    what, shown);
}

/* A word may be a whole script, and may hold the value of the flag before it. */
static bool holds_credential(const char *before, const char *word)
{
    AUTO_STRINGS struct strings parts = { 0 }, masked = { 0 };
    AUTO_FREE char *copy = xstrdup(word);
    strings_add(&parts, strpbrk(before, " \n") ? "" : before);
    for (char *rest = copy, *part; (part = strsep(&rest, " \t\n\"'"));)
        if (*part)
            strings_add(&parts, part);
    secret_mask_words(&parts, &masked);
    for (size_t i = 1; i < parts.count; i++)
        if (strcmp(parts.items[i], masked.items[i]) != 0)
            return true;
    return secret_find(word, strlen(word)) != NULL;
}

static void judge_command(const struct container *container)
{
    const char *before = "";
    VECTOR_EACH (word, &container->facts[FACT_WORD]) {
        if (source_spend(container->source, 32 * strlen(word->text)) &&
            holds_credential(before, word->text))
            finding_add(container, RULE_CREDENTIAL, SEVERITY_HIGH, word->line, REVOKE,
                        "its command holds a credential");
        before = word->text;
    }
}

void judge_credentials(const struct container *container)
{
    VECTOR_EACH (variable, &container->facts[FACT_VARIABLE])
        judge_variable(container, *variable, "variable");
    VECTOR_EACH (argument, &container->facts[FACT_BUILD_ARGUMENT])
        judge_variable(container, *argument, "build argument");
    judge_command(container);
    VECTOR_EACH (secret, &container->facts[FACT_SECRET])
        finding_add(container, RULE_CREDENTIAL, SEVERITY_MEDIUM, secret->line, KEEP_OUT,
                    "it is given the secret %s", source_quote(container->source, secret->text));
    VECTOR_EACH (file, &container->facts[FACT_VARIABLES_FROM])
        finding_add(container, RULE_CREDENTIAL, SEVERITY_UNKNOWN, file->line,
                    "List the variables that it needs one by one.",
                    "it gets variables from %s, which was not read",
                    source_quote(container->source, file->text));
}
