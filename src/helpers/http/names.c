#include "helpers/http/names.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "base/formats/base64.h"
#include "base/job_names.h"
#include "base/path.h"
#include "base/text.h"

struct sandbox_name sandbox_name_of(const struct job_id *id, replica_name replica)
{
    struct sandbox_name name;
    snprintf(name.text, sizeof(name.text), replica ? "%.26s-%08x" : "%.26s", id->text, replica);
    return name;
}

bool parse_sandbox_name(const char *text, struct job_id *id, replica_name *replica)
{
    size_t length = strnlen(text, 26);
    snprintf(id->text, sizeof(id->text), "%.26s", text);
    *replica = text[length] ? (replica_name)strtoul(text + length + 1, NULL, 16) : 0;
    return job_id_valid(id->text) && strcmp(text, sandbox_name_of(id, *replica).text) == 0;
}

bool sandbox_name_valid(const char *text)
{
    struct job_id id;
    replica_name replica;
    return parse_sandbox_name(text, &id, &replica);
}

bool parse_port(const char *text, size_t size, uint16_t *port)
{
    unsigned long number =
        size && size <= 5 && strspn(text, "0123456789") == size ? strtoul(text, NULL, 10) : 0;
    *port = (uint16_t)number;
    return number && number <= UINT16_MAX;
}

bool parse_sandbox_host(const char *host, struct sandbox_host *named)
{
    size_t digits = strcspn(host, "-");
    if (!host[digits] || !parse_port(host, digits, &named->port))
        return false;
    const char *id = host + digits + 1, *label = id + strcspn(id, ".");
    if (!*label || (size_t)(label - id) >= sizeof(named->name.text))
        return false;
    snprintf(named->name.text, sizeof(named->name.text), "%.*s", (int)(label - id), id);
    snprintf(named->next_label, sizeof(named->next_label), "%.*s", (int)strcspn(label + 1, ".:"),
             label + 1);
    return sandbox_name_valid(named->name.text);
}

bool pattern_fits(const char *pattern, const char *path, char **parameter)
{
    const char *first = NULL;
    for (; *pattern && strcmp(pattern, "**") != 0; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (!length)
            return false;
        first = !first && *pattern == '*' ? path : first;
        path += length;
    }
    if (!*pattern && *path)
        return false;
    *parameter = first ? xstrndup(first, strcspn(first, "/")) : NULL;
    return true;
}

char *key_in_authorization(const char *header)
{
    const char *value = header + strcspn(header, " ");
    value += strspn(value, " ");
    if (strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
        return xstrdup(value);
    AUTO_BUFFER struct buffer pair = { 0 };
    if (strncasecmp(header, "Basic ", strlen("Basic ")) != 0 ||
        !base64_read(value, strlen(value), &pair))
        return NULL;
    const char *colon = strchr(buffer_text(&pair), ':');
    return colon ? xstrdup(colon + 1) : NULL;
}

char *served_path(const char *given)
{
    if (*given == '~' && (!given[1] || given[1] == '/'))
        given += 1 + strspn(given + 1, "/");
    AUTO_FREE char *whole = *given == '/' ? xstrdup(given) : path_join(SERVED_HOME, given);
    return strlen(whole) < PATH_MAX ? path_normal(whole) : NULL;
}

char *form_file_name(const char *given)
{
    char *name = xstrdup(given), *out = name;
    while (*given) {
        bool is_quote = starts_with(given, "%22");
        *out++ = (char)(is_quote ? '"' : *given);
        given += is_quote ? 3 : starts_with(given, "\\\\") ? 2 : 1;
    }
    *out = '\0';
    return name;
}

static bool unescape(char *text, bool plus_is_space)
{
    char *out = text;
    for (; *text; text++) {
        *out++ = (char)(*text == '+' && plus_is_space ? ' ' : *text);
        if (*text != '%')
            continue;
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return false;
        out[-1] = (char)strtol((const char[]){ text[1], text[2], '\0' }, NULL, 16);
        text += 2;
    }
    *out = '\0';
    return true;
}

json_t *parse_metadata_filter(const char *text)
{
    json_auto_t *filter = json_object();
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = *copy ? copy : NULL, *value; (value = strsep(&rest, "&"));) {
        char *key = strsep(&value, "=");
        if (!value || !unescape(key, true) || !unescape(key, false) || !unescape(value, true) ||
            !unescape(value, false) || json_object_set_new(filter, key, json_string(value)) < 0)
            return NULL;
    }
    return json_incref(filter);
}
