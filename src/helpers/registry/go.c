/* `go env` names the module proxies and the checksum database. */
#include <string.h>

#include "helpers/registry/lookup.h"
#include "helpers/registry/settings.h"

static int open_server(const struct lookup *lookup, const char *address, struct buffer *shown,
                       struct error *err)
{
    AUTO_URL struct url url = { 0 };
    AUTO_FREE char *whole = xformat("%s%s", url_is_http(address) ? "" : "https://", address);
    if (url_parse(whole, &url, err) < 0)
        return -1;
    netrc_log_in_as_caller(&url);
    buffer_add_text(shown, url.text);
    return lookup_open(lookup, &url, err);
}

/* `direct` is left out: it stands for any host that a module names. */
static int open_proxies(const struct lookup *lookup, const char *list, struct error *err)
{
    AUTO_BUFFER struct buffer shown = { 0 };
    for (char separator = '\0'; list && *list; list += *list != '\0') {
        AUTO_FREE char *entry = xstrndup(list, strcspn(list, ",|"));
        list += strlen(entry);
        if (strcmp(entry, "direct") == 0 || strcmp(entry, "off") == 0)
            break;
        if (!*entry || (strstr(entry, "://") && !url_is_http(entry)))
            continue;
        buffer_add(&shown, &separator, shown.size > 0);
        if (open_server(lookup, entry, &shown, err) < 0)
            return -1;
        separator = *list;
    }
    if (!shown.size)
        return error_set(err, "GOPROXY names no proxy; set one, or use --allow-host");
    lookup_set(lookup, "GOPROXY", shown.data);
    return 0;
}

/* The setting is "off", or NAME[+KEY] [URL]. */
static int open_checksums(const struct lookup *lookup, const char *database, struct error *err)
{
    AUTO_BUFFER struct buffer shown = { 0 }, unused = { 0 };
    AUTO_FREE char *name = xstrndup(database, strcspn(database, "+ "));
    const char *space = strrchr(database, ' ');
    buffer_add(&shown, database, space ? (size_t)(space + 1 - database) : strlen(database));
    if (strcmp(name, "off") != 0 &&
        open_server(lookup, space ? space + 1 : name, space ? &shown : &unused, err) < 0)
        return -1;
    lookup_set(lookup, "GOSUMDB", shown.data);
    return 0;
}

int go_look_up(const struct lookup *lookup, struct error *err)
{
    json_auto_t *said =
        ask_client_json(lookup,
                        (const char *[]){ "go", "env", "-json", "GOPROXY", "GOSUMDB", "GONOSUMDB",
                                          "GONOPROXY", NULL },
                        err);
    if (!said || open_proxies(lookup, setting(said, "GOPROXY"), err) < 0)
        return -1;
    const char *database = setting(said, "GOSUMDB"), *unchecked = setting(said, "GONOSUMDB");
    const char *private = setting(said, "GONOPROXY");
    /* Or the proxy would be asked for them, and learn their names. */
    if (private)
        lookup_set(lookup, "GONOPROXY", private);
    if (unchecked)
        lookup_set(lookup, "GONOSUMDB", unchecked);
    return database ? open_checksums(lookup, database, err) : 0;
}
