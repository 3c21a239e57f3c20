#include "supervisor/network/paths.h"

#include <ctype.h>
#include <string.h>

#include "base/path.h"

/* Proxies in a row may each decode once. */
#define DECODINGS 3

/* In place. Without `all`, only the escapes that every server takes as their character. */
static bool decode(char *path, bool all)
{
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool is_escape =
            *from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2]);
        int value = is_escape ? (int)strtol((char[]){ from[1], from[2], '\0' }, NULL, 16) : 0;
        if (is_escape && !value)
            return false;
        is_escape = is_escape && (all || isalnum(value) || strchr("-._~", value));
        *to = (char)(is_escape ? value : *from);
        from += is_escape ? 3 : 1;
    }
    *to = '\0';
    return true;
}

char *target_decoded(const char *target)
{
    char *path = xstrndup(target, strcspn(target, "?"));
    if (decode(path, true))
        return path;
    free(path);
    return NULL;
}

/* Some servers take a backslash for a slash, and drop ";parameters" from each part. */
static void read_leniently(char *path)
{
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (*from == ';')
            from += strcspn(from, "/\\") - 1;
        else
            *to++ = (char)(*from == '\\' ? '/' : *from);
    }
    *to = '\0';
}

/* It must stay inside all the way: "/v1/../v1/x" passes through a place that is not granted. */
static bool stays_within(const char *path, const char *prefix)
{
    const char *rest = path_below(path, prefix);
    AUTO_FREE char *normal = rest ? path_normal(rest + strspn(rest, "/")) : NULL;
    return normal != NULL;
}

bool target_within(const char *target, const char *prefix)
{
    AUTO_FREE char *path = xstrndup(target, strcspn(target, "?")), *granted = xstrdup(prefix);
    size_t length = strlen(granted);
    if (length > 1 && granted[length - 1] == '/')
        granted[length - 1] = '\0';
    for (int round = 0; round <= DECODINGS; round++) {
        if (strchr(target, '#') || !decode(path, round > 0) || !decode(granted, round > 0))
            return false;
        AUTO_FREE char *lenient = xstrdup(path), *lenient_prefix = xstrdup(granted);
        read_leniently(lenient);
        read_leniently(lenient_prefix);
        if (!stays_within(path, granted) || !stays_within(lenient, lenient_prefix))
            return false;
    }
    return true;
}
