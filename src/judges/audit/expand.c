#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "judges/audit/container.h"
#include "judges/audit/source.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define MOST_NESTING 16

/* These mean the same to the rules, whatever their values. */
static const char *const known_variables[][2] = {
    { "PWD", "." },
    { "localWorkspaceFolder", "." },
    { "HOME", "~" },
    { "USERPROFILE", "~" },
    { "XDG_RUNTIME_DIR", "/run/user/UID" },
    { "localWorkspaceFolderBasename", "project" },
    { "containerWorkspaceFolderBasename", "project" },
    { "containerWorkspaceFolder", "/workspaces/project" },
    { "devcontainerId", "id" },
    { "COMPOSE_PROJECT_NAME", "project" },
};

struct expansion {
    const struct source *source;
    enum dialect dialect;
    struct fact fact;
    struct buffer out;
    size_t depth;
};

static void expand(struct expansion *expansion, const char *text);

static void depend_on(struct expansion *expansion, const char *name, bool open)
{
    if (!expansion->fact.variable)
        expansion->fact.variable = source_quote(expansion->source, name);
    expansion->fact.open |= open;
}

/* `fallback` is NULL if there is none. */
static void add_variable(struct expansion *expansion, const char *name, const char *fallback)
{
    for (size_t i = 0; i < ARRAY_LEN(known_variables); i++) {
        if (strcmp(name, known_variables[i][0]) != 0)
            continue;
        /* People write ${HOME}${USERPROFILE}, of which one is set. */
        if (strcmp(buffer_text(&expansion->out), "~") != 0 &&
            !ends_with(buffer_text(&expansion->out), "=~"))
            buffer_add_text(&expansion->out, known_variables[i][1]);
        return;
    }
    bool falls_back = fallback && expansion->depth < MOST_NESTING;
    depend_on(expansion, name, !falls_back);
    if (falls_back)
        expand(expansion, fallback);
    else
        buffer_format(&expansion->out, "${%s}", name);
}

/* NAME, NAME:-DEFAULT, NAME-DEFAULT and NAME:?ERROR, or SCOPE:NAME:DEFAULT in a dev container. */
static void add_braced(struct expansion *expansion, const char *inside)
{
    bool scoped = expansion->dialect == DIALECT_DEVCONTAINER && strchr(inside, ':');
    if (scoped)
        inside = strchr(inside, ':') + 1;
    AUTO_FREE char *name = xstrndup(inside, strspn(inside, NAME_CHARACTERS));
    const char *rest = inside + strlen(name), *sign = rest + (*rest == ':');
    if (scoped)
        add_variable(expansion, name, *rest == ':' ? sign : NULL);
    else
        add_variable(expansion, name, *sign == '-' || *sign == '=' ? sign + 1 : NULL);
}

/* The length up to the bracket that closes the one at `text`, or up to the end. */
static size_t closing(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length]; length++) {
        depth += (text[length] == *text) - (text[length] == (*text == '{' ? '}' : ')'));
        if (!depth)
            break;
    }
    return length;
}

/* Takes what starts with the $ at `text`, and gives its length. */
static size_t add_reference(struct expansion *expansion, const char *text)
{
    bool as_shell = expansion->dialect == DIALECT_COMPOSE || expansion->dialect == DIALECT_COMMAND;
    if (text[1] == '{' || (text[1] == '(' && expansion->dialect == DIALECT_COMMAND)) {
        size_t length = closing(text + 1);
        AUTO_FREE char *inside = xstrndup(text + 2, length - 1);
        if (text[1] == '{')
            add_braced(expansion, inside);
        else
            add_variable(expansion, is_one_of(inside, "pwd") ? "PWD" : "a command", NULL);
        return length + 1 + (text[length + 1] != '\0');
    }
    if (as_shell && (isalpha((unsigned char)text[1]) || text[1] == '_')) {
        AUTO_FREE char *name = xstrndup(text + 1, strspn(text + 1, NAME_CHARACTERS));
        add_variable(expansion, name, NULL);
        return strlen(name) + 1;
    }
    buffer_add_text(&expansion->out, "$");
    return expansion->dialect == DIALECT_COMPOSE && text[1] == '$' ? 2 : 1;
}

static void expand(struct expansion *expansion, const char *text)
{
    expansion->depth++;
    while (*text && source_spend(expansion->source, 16)) {
        size_t plain = strcspn(text, "$");
        buffer_add(&expansion->out, text, plain);
        text += plain;
        text += *text ? add_reference(expansion, text) : 0;
    }
    expansion->depth--;
}

struct fact fact_expand(const struct source *source, enum dialect dialect, struct fact fact)
{
    if (!fact.text || dialect == DIALECT_OCI || dialect == DIALECT_INSPECT)
        return fact;
    struct expansion expansion = { source, dialect, fact };
    if (strstr(fact.text, "{{"))
        depend_on(&expansion, "a template", true);
    if (!strchr(fact.text, '$'))
        return expansion.fact;
    expand(&expansion, fact.text);
    expansion.fact.text = source_text(source, "%s", buffer_text(&expansion.out));
    expansion.fact.rewritten = true;
    buffer_free(&expansion.out);
    return expansion.fact;
}
