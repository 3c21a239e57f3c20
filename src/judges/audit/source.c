#include "judges/audit/source.h"

#include <string.h>

#include "base/secrets/secrets.h"

#define MOST_WORK 40000000
#define LONGEST_QUOTE 160

void source_refuse(const struct source *source, unsigned line, const char *format, ...)
{
    struct audit *audit = source->audit;
    if (audit->failed)
        return;
    FORMATTED(text, format);
    audit->failed = true;
    if (line && !source->words.count)
        error_write(&audit->fault, "%s: line %u: %s", source->name, line, text);
    else
        error_write(&audit->fault, "%s: %s", source->name, text);
}

bool source_spend(const struct source *source, size_t work)
{
    source->audit->work += work;
    if (source->audit->work > MOST_WORK)
        source_refuse(source, 0, "there is too much to judge at once; audit it in parts");
    return !source->audit->failed;
}

const char *source_text(const struct source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvformat(format, arguments);
    va_end(arguments);
    strings_take(&source->audit->texts, text);
    source_spend(source, strlen(text) + 32);
    return text;
}

const char *source_quote(const struct source *source, const char *text)
{
    if (!source_spend(source, 8 * strlen(text)))
        return "";
    AUTO_FREE char *masked = secret_mask(text);
    size_t length = strnlen(masked, LONGEST_QUOTE);
    while (length && (masked[length] & 0xc0) == 0x80)
        length--;
    return source_text(source, "%.*s%s", (int)length, masked, masked[length] ? "..." : "");
}

bool is_one_of(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (size_t size; *list; list += size + (list[size] == ' ')) {
        size = strcspn(list, " ");
        if (size == length && strncasecmp(word, list, size) == 0)
            return true;
    }
    return false;
}
