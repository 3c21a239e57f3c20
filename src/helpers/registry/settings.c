#include "helpers/registry/settings.h"

#include <ctype.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

#define MOST_NESTING 8

const char *setting(const json_t *settings, const char *format, ...)
{
    FORMATTED(key, format);
    const char *value = json_field(settings, key);
    return value && *value ? value : NULL;
}

void settings_file(const char *path, struct buffer *text)
{
    AUTO_FREE char *absolute = xformat("/%s", path);
    AUTO_CLOSE int fd = open(absolute, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        read_all(fd, 4 * MIB, text);
}

char *settings_place(const char *variable, const char *name)
{
    const char *chosen = getenv(variable), *home = getenv("HOME");
    return chosen && *chosen ? xstrdup(chosen) : path_join(home ? home : "/", name);
}

static char *trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* Outside quotes, ; and # start a comment. */
static char *npmrc_word(char *text)
{
    text = trim(text);
    char *closing = *text == '"' || *text == '\'' ? strrchr(text + 1, *text) : NULL;
    *(closing ? closing : text + strcspn(text, ";#")) = '\0';
    return closing ? text + 1 : trim(text);
}

static char *expand(const char *text)
{
    struct buffer out = { 0 };
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));) {
        AUTO_FREE char *name = xstrndup(start + 2, strcspn(start + 2, "?}"));
        const char *value = getenv(name);
        buffer_format(&out, "%.*s%s", (int)(start - text), text, value ? value : "");
        text = end + 1;
    }
    buffer_add_text(&out, text);
    return buffer_take(&out);
}

void settings_read_npmrc(const char *text, json_t *settings)
{
    AUTO_FREE char *lines = xstrdup(starts_with(text, "\xef\xbb\xbf") ? text + 3 : text);
    for (char *rest = lines, *line; (line = strsep(&rest, "\r\n"));) {
        char *name = npmrc_word(strsep(&line, "="));
        if (!line || !*name)
            continue;
        AUTO_FREE char *key = expand(name), *value = expand(npmrc_word(line));
        json_object_set_new(settings, key, json_string(value));
    }
}

/* Appends the string at `*text`, and moves past it. */
static void toml_string(const char **text, struct buffer *out)
{
    const char quote = **text, *next = *text + 1;
    for (; *next && *next != quote && *next != '\n'; next++) {
        next += quote == '"' && *next == '\\' && next[1];
        buffer_add(out, next, 1);
    }
    *text = next + (*next == quote);
}

static char *toml_key(const char **text, const char *table)
{
    struct buffer key = { 0 };
    buffer_format(&key, "%s%s", table, *table ? "." : "");
    while (**text && !strchr("=]},#\n", **text)) {
        if (**text == '"' || **text == '\'')
            toml_string(text, &key);
        else if (!isspace((unsigned char)*(*text)++))
            buffer_add(&key, *text - 1, 1);
    }
    return buffer_take(&key);
}

static void toml_pair(const char **text, const char *table, int depth, json_t *settings)
{
    AUTO_FREE char *key = toml_key(text, table);
    if (**text != '=')
        return;
    *text += 1 + strspn(*text + 1, " \t");
    if (**text == '"' || **text == '\'') {
        AUTO_BUFFER struct buffer value = { 0 };
        toml_string(text, &value);
        json_object_set_new(settings, key, json_string(buffer_text(&value)));
    } else if (**text == '{' && depth < MOST_NESTING) {
        do {
            ++*text;
            toml_pair(text, key, depth + 1, settings);
        } while (**text == ',');
        *text += **text == '}';
    }
    *text += strcspn(*text, ",}\n");
}

void settings_read_toml(const char *text, json_t *settings)
{
    AUTO_FREE char *table = xstrdup("");
    for (; *(text += strspn(text, " \t\r\n")); text = strchrnul(text, '\n')) {
        if (*text == '[') {
            text++;
            free(table);
            table = toml_key(&text, "");
        } else {
            toml_pair(&text, table, 0, settings);
        }
    }
}
