#include "helpers/registry/apt_mirrors.h"

#include <string.h>

#include "base/formats/digest.h"
#include "base/text.h"
#include "helpers/registry/settings.h"
#include "supervisor/network/paths.h"

/* The source and apt's report of it differ in their slashes at either end. */
char *mirror_list_path(const char *source)
{
    if (!starts_with(source, "mirror+file:") && !starts_with(source, "mirror+copy:"))
        return NULL;
    AUTO_FREE char *path = target_decoded(strchr(source, ':') + 1);
    if (!path)
        return NULL;
    const char *start = path + strspn(path, "/");
    size_t length = strlen(start);
    while (length && start[length - 1] == '/')
        length--;
    return xformat("/%.*s", (int)length, start);
}

char *mirror_list_place(const char *path)
{
    return xformat("/etc/apt/mirrors/%.12s.list", digest_hex(digest_of(path, strlen(path))).text);
}

/* A tab parts the address from its priority and its limits. */
static int open_mirror(const struct lookup *lookup, char *line, const char *logins,
                       struct buffer *copy, struct error *err)
{
    line += strspn(line, " \t");
    const char *address = strsep(&line, " \t");
    AUTO_URL struct url url = { 0 };
    if (!url_is_http(address))
        return 0;
    if (url_parse(address, &url, err) < 0)
        return -1;
    netrc_log_in(logins, &url);
    buffer_format(copy, "%s/%s%s\n", url.text, line ? "\t" : "", line ? line : "");
    return lookup_open(lookup, &url, err);
}

int mirror_list_open(const struct lookup *lookup, const char *path, const char *logins,
                     struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 }, copy = { 0 };
    settings_file(path, &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\r\n"));)
        if (open_mirror(lookup, line, logins, &copy, err) < 0)
            return error_context(err, "%s", path);
    if (!copy.size)
        notify(lookup->notifier,
               "left out the apt mirrors of %s: it is missing, compressed, or has no HTTP or HTTPS "
               "address",
               path);
    AUTO_FREE char *place = mirror_list_place(path);
    lookup_provide(lookup, place, &copy);
    return 0;
}
