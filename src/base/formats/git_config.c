#include "base/formats/git_config.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"

#define LONGEST_NAME 1000
#define MOST_ENTRIES 20000

struct reader {
    const char *at, *end;
};

/* The end of the text reads as line ends. */
static char next(struct reader *reader)
{
    if (reader->at == reader->end)
        return '\n';
    if (*reader->at == '\r' && reader->at + 1 < reader->end && reader->at[1] == '\n')
        reader->at++;
    return *reader->at++;
}

/* To git, a form feed and a vertical tab are no blanks. */
static bool is_blank(char character)
{
    return char_in(character, " \t\r");
}

static bool is_of_key(char character)
{
    return isalnum((unsigned char)character) || character == '-';
}

static void add_lower(struct buffer *text, char character)
{
    char lower = (char)tolower((unsigned char)character);
    buffer_add(text, &lower, 1);
}

static void skip_line(struct reader *reader)
{
    while (next(reader) != '\n')
        continue;
}

static bool read_section(struct reader *reader, struct buffer *section)
{
    char character;
    section->size = 0;
    while (is_of_key(character = next(reader)) || character == '.')
        add_lower(section, character);
    if (!is_blank(character))
        return character == ']' && section->size;
    while (is_blank(character))
        character = next(reader);
    if (character != '"')
        return false;
    buffer_add_text(section, ".");
    while ((character = next(reader)) != '"') {
        if (character == '\\')
            character = next(reader);
        if (character == '\n')
            return false;
        buffer_add(section, &character, 1);
    }
    return next(reader) == ']';
}

static bool read_escape(struct reader *reader, struct buffer *value)
{
    static const char spelled[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
    char character = next(reader);
    if (char_in(character, spelled))
        buffer_add(value, &meant[strchr(spelled, character) - spelled], 1);
    return character == '\n' || char_in(character, spelled);
}

/* NULL if it is malformed. */
static char *read_value(struct reader *reader)
{
    AUTO_BUFFER struct buffer value = { 0 };
    size_t kept = 0; /* all but the blanks at its end */
    bool quoted = false;
    for (char character; (character = next(reader)) != '\n';) {
        if (!quoted && char_in(character, "#;")) {
            skip_line(reader);
            break;
        }
        if (!quoted && is_blank(character)) {
            buffer_add(&value, &character, value.size ? 1 : 0);
            continue;
        }
        if (character == '"')
            quoted = !quoted;
        else if (character != '\\')
            buffer_add(&value, &character, 1);
        else if (!read_escape(reader, &value))
            return NULL;
        kept = value.size;
    }
    return quoted ? NULL : xstrndup(buffer_text(&value), kept);
}

static bool read_entry(struct reader *reader, char character, const struct buffer *section,
                       struct git_config *config)
{
    AUTO_BUFFER struct buffer name = { 0 };
    char *value = NULL;
    if (section->size)
        buffer_format(&name, "%s.", section->data);
    for (; is_of_key(character); character = next(reader))
        add_lower(&name, character);
    while (char_in(character, " \t"))
        character = next(reader);
    if (name.size > LONGEST_NAME || config->count == MOST_ENTRIES ||
        (character != '\n' && (character != '=' || !(value = read_value(reader)))))
        return false;
    *VECTOR_ADD(config) = (struct git_entry){ buffer_take(&name), value };
    return true;
}

bool git_config_parse(const char *text, size_t size, struct git_config *config)
{
    AUTO_BUFFER struct buffer section = { 0 };
    struct reader reader = { text, text + size };
    bool sound = !memchr(text, '\0', size);
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        reader.at += 3;
    while (sound && reader.at < reader.end) {
        char character = next(&reader);
        if (char_in(character, "#;"))
            skip_line(&reader);
        else if (character == '[')
            sound = read_section(&reader, &section);
        else if (character != '\n' && !is_blank(character))
            sound = isalpha((unsigned char)character) &&
                    read_entry(&reader, character, &section, config);
    }
    return sound;
}

void git_config_free(struct git_config *config)
{
    VECTOR_EACH (entry, config) {
        free(entry->name);
        free(entry->value);
    }
    free(config->items);
    *config = (struct git_config){ 0 };
}
