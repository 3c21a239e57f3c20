#include "helpers/inspect/url.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "helpers/inspect/edit.h"
#include "helpers/inspect/reading.h"
#include "helpers/inspect/words.h"

static const char script_schemes[] = "javascript vbscript livescript mocha";
static const char launcher_schemes[] = "ms-* search-ms search shell jar mhtml its mk macro "
                                       "vnd.sun.star.script";
static const char inner_schemes[] = "about cid attachment blob";
static const char inert_data[] =
    "image/png* image/jp* image/gif* image/webp* image/avif* image/bmp* image/x-icon* image/tiff* "
    "image/vnd.microsoft.icon* image/apng* audio/* video/* font/* application/font* text/plain* "
    "application/x-font* text/csv* application/json*";

/* Browsers drop controls before a URL, and tabs and line ends anywhere in it. */
static void clean_start(const char *url, char *start, size_t size)
{
    size_t length = 0;
    for (; *url && length < size - 1; url++)
        if (length ? !strchr("\t\n\r", *url) : (unsigned char)*url > ' ')
            start[length++] = (char)(*url == '\\' ? '/' : tolower((unsigned char)*url));
    start[length] = '\0';
}

/* Any type that ends in "+xml" is opened as a document, whatever it starts with. */
static bool data_is_inert(const char *type)
{
    size_t length = strcspn(type, ";,");
    return type[length] && !memchr(type, '+', length) && (!length || listed(inert_data, type));
}

/* `start` is the cleaned start of a URL. A host that does not end in it is never an old one. */
static const char *remote_danger(const char *start, size_t room, enum url_use use)
{
    size_t scheme = *start == '/' ? 0 : strcspn(start, ":") + 1;
    const char *host = start + scheme + strspn(start + scheme, "/");
    size_t length = strcspn(host, "/?#");
    bool is_whole = host[length] || strlen(start) < room - 1;
    return is_whole && host_is_old(host, length, use) ? NULL : "a remote load";
}

const char *url_danger(const char *url, enum url_use use)
{
    char start[96];
    clean_start(url, start, sizeof(start));
    size_t length = strspn(start, "abcdefghijklmnopqrstuvwxyz0123456789+-.");
    if (!isalpha((unsigned char)*start) || start[length] != ':')
        return use != URL_LINK && begins_with(start, "//")
                   ? remote_danger(start, sizeof(start), use)
                   : NULL;
    start[length] = '\0';
    if (listed(script_schemes, start))
        return "a script URL";
    if (listed(launcher_schemes, start))
        return "a URL that starts a program";
    if (is_word(start, "data"))
        return use == URL_MEDIA || data_is_inert(start + length + 1) ? NULL : "an active data: URL";
    if (use == URL_LINK || listed(inner_schemes, start))
        return NULL;
    start[length] = ':';
    return remote_danger(start, sizeof(start), use);
}

const char *url_list_danger(const char *list, const char *separators, enum url_use use)
{
    /* The comma of a picture's data: URL does not end it, and its base64 may start with slashes. */
    if (use == URL_MEDIA && begins_with(list, "data:"))
        list += strcspn(list, BLANKS);
    AUTO_FREE char *copy = xstrdup(list);
    const char *danger = NULL;
    for (char *rest = copy; rest && !danger;)
        danger = url_danger(strsep(&rest, separators), use);
    return danger;
}
