/* A `docker run` or `podman run` command line. */
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "judges/audit/container.h"
#include "judges/audit/readers.h"

#define PODMAN_PIDS "2048"

/* Takes one character, or one escape, of a word. */
static const char *take_character(const char *at, char *quote, struct buffer *word)
{
    if (*at == '\\' && at[1] && *quote != '\'' && (!*quote || strchr("\"\\$\n", at[1]))) {
        buffer_add(word, at + 1, at[1] != '\n');
        return at + 2;
    }
    if (starts_with(at, "`pwd`")) {
        buffer_add_text(word, "$(pwd)");
        return at + strlen("`pwd`");
    }
    size_t length = starts_with(at, "$(") && *quote != '\'' ? strcspn(at, ")") : 1;
    if (*quote ? *at == *quote : *at == '"' || *at == '\'')
        *quote = (char)(*quote ? '\0' : *at);
    else
        buffer_add(word, at, length);
    return at + length;
}

int command_split(const char *line, struct strings *words, struct error *err)
{
    for (const char *at = line; *at;) {
        if (strchr(" \t\r\n", *at) || starts_with(at, "\\\n") || starts_with(at, "\\\r")) {
            at++;
            continue;
        }
        AUTO_BUFFER struct buffer word = { 0 };
        char quote = '\0';
        while (*at && (quote || !strchr(" \t\r\n", *at))) {
            if (!quote && strchr(";&|", *at))
                return error_set(err, "the line has several commands; audit one at a time");
            at = take_character(at, &quote, &word);
        }
        if (quote)
            return error_set(err, "the command line has a %c that is not closed", quote);
        strings_add(words, buffer_text(&word));
    }
    return 0;
}

/* The index of the engine's name, which may follow sudo, env and the like. */
static size_t find_engine(const struct strings *words)
{
    size_t at = 0;
    while (at < words->count && !is_one_of(path_name(words->items[at]),
                                           "docker docker.exe podman podman-remote nerdctl"))
        at++;
    return at;
}

/* The index after "run", past the engine's own flags and their values. 0 for another command. */
static size_t find_flags(const struct strings *words, size_t engine)
{
    for (size_t at = engine + 1; at < words->count; at++) {
        const char *word = words->items[at], *before = words->items[at - 1];
        if (is_one_of(word, "run create"))
            return at + 1;
        bool is_value = *before == '-' && !strchr(before, '=') &&
                        !is_one_of(word, "compose service exec volume network pod");
        if (*word != '-' && !is_value && strcmp(word, "container") != 0)
            break;
    }
    return 0;
}

static void read_operands(struct container *container, const struct fact *words, size_t count)
{
    if (container->partial)
        return;
    if (!count) {
        source_refuse(container->source, 0, "it names no image");
        return;
    }
    if (words->open && *words->text == '$' && count > 1 && !strpbrk(words->text, "/:@")) {
        container->partial = true;
        finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, words->line, "Write the flags out.",
                    "the variable %s may hold more flags", words->variable);
        read_run_flags(container, words + 1, count - 1);
        return;
    }
    container_add(container, FACT_IMAGE, *words);
    for (size_t i = 1; i < count; i++)
        container_add(container, FACT_WORD, words[i]);
}

void read_command(const struct source *source)
{
    size_t engine = find_engine(&source->words), first = find_flags(&source->words, engine);
    if (!first) {
        source_refuse(source, 0, "expected docker run or podman run");
        return;
    }
    struct container *container = container_new(source, DIALECT_COMMAND, "container", 1);
    if (starts_with(path_name(source->words.items[engine]), "podman"))
        container_add(container, FACT_PIDS, (struct fact){ PODMAN_PIDS, "--pids-limit", 1 });
    size_t count = source->words.count - first;
    AUTO_FREE struct fact *words = xcalloc(count + 1, sizeof(*words));
    for (size_t i = 0; i < count; i++)
        words[i] = fact_expand(source, DIALECT_COMMAND,
                               (struct fact){ source->words.items[first + i], "the image", 1 });
    size_t used = read_run_flags(container, words, count);
    read_operands(container, words + used, count - used);
}
