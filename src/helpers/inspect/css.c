/* Style sheets. Comments and strings are searched too, so no quoting can hide a load. */
#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "helpers/inspect/reading.h"
#include "helpers/inspect/url.h"
#include "helpers/inspect/words.h"

/* The character that the escape after a backslash stands for; 0 for none. */
static int unescape(const char **cursor, const char *end)
{
    const char *at = *cursor;
    char digits[7] = "";
    size_t count = 0;
    while (count < 6 && at < end && isxdigit((unsigned char)*at))
        digits[count++] = *at++;
    if (!count) {
        *cursor = at + 1;
        return strchr("\n\r\f", *at) ? 0 : (unsigned char)*at;
    }
    if (at + 1 < end && at[0] == '\r' && at[1] == '\n')
        at++;
    *cursor = at + (at < end && isspace((unsigned char)*at));
    return (int)MIN(strtoul(digits, NULL, 16), 0x80);
}

static void normalize(const char *css, size_t size, struct buffer *plain)
{
    char *start = buffer_reserve(plain, size), *to = start;
    for (const char *end = css + size; css < end;) {
        int character = (unsigned char)*css++;
        if (character == '\\' && css < end)
            character = unescape(&css, end);
        if (character)
            *to++ = (char)tolower(character);
    }
    buffer_commit(plain, (size_t)(to - start));
}

/* In "@namespace svg url(...)" the URL is only a name. */
static bool names_namespace(const char *css, const char *url)
{
    while (url > css && (url[-1] == ' ' || isalpha((unsigned char)url[-1])))
        url--;
    return url > css && begins_with(url - 1, "@namespace ");
}

static const char *function_danger(const char *css, enum url_use use)
{
    const char *danger = NULL;
    for (const char *at = css; !danger && (at = strstr(at, "url(")); at++) {
        const char *url = at + 4 + strspn(at + 4, BLANKS);
        if (!names_namespace(css, at))
            danger = url_danger(url + (*url == '"' || *url == '\''), use);
    }
    return danger;
}

static const char *string_danger(const char *css, enum url_use use)
{
    const char *danger = NULL;
    for (const char *at = css; !danger && (at = strpbrk(at, "\"'")); at++)
        danger = url_danger(at + 1, use);
    return danger;
}

const char *css_danger(const char *css, size_t size)
{
    if (!memchr(css, '(', size) && !memchr(css, '@', size))
        return NULL;
    AUTO_BUFFER struct buffer plain = { 0 };
    normalize(css, size, &plain);
    if (mentions(plain.data, plain.size, "expression( -moz-binding"))
        return "a script in its style";
    enum url_use use = mentions(plain.data, plain.size, "@import") ? URL_DOCUMENT : URL_MEDIA;
    const char *danger = function_danger(plain.data, use);
    /* These take a bare string for a URL. */
    if (!danger && mentions(plain.data, plain.size, "@import image-set( image( src("))
        danger = string_danger(plain.data, use);
    return danger;
}
