/* `pip config list` prints what is set in pip's files and variables, logins too. */
#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "helpers/registry/lookup.h"
#include "helpers/registry/settings.h"

/* A line is SECTION.KEY='VALUE', with the value as Python spells a string. */
static void read_line(char *line, json_t *settings)
{
    const char *key = strsep(&line, "=");
    if (!line || strlen(line) < 2)
        return;
    AUTO_BUFFER struct buffer value = { 0 };
    for (const char *next = line + 1; next[0] && next[1]; next++) {
        bool escaped = *next == '\\';
        next += escaped;
        buffer_add(&value, escaped && strchr("nt", *next) ? " " : next, 1);
    }
    json_object_set_new(settings, key, json_string(buffer_text(&value)));
}

static int ask_pip(const struct lookup *lookup, json_t *settings, struct error *err)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    if (ask_client(lookup, (const char *[]){ "pip", "config", "list", NULL }, &answer, err) < 0 &&
        (err->number != ENOENT ||
         ask_client(lookup, (const char *[]){ "pip3", "config", "list", NULL }, &answer, err) < 0))
        return -1;
    for (char *rest = answer.data, *line; (line = strsep(&rest, "\n"));)
        read_line(line, settings);
    return 0;
}

static const char *option(const json_t *settings, const char *name, const char *otherwise)
{
    static const char *const sections[] = { ":env:", "install", "global" };
    for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
        const char *value = setting(settings, "%s.%s", sections[i], name);
        if (value)
            return value;
    }
    return otherwise;
}

struct indexes {
    struct buffer addresses;
    struct buffer plain_hosts; /* pip passes over an http:// index unless it is named as trusted */
};

static int open_index(const struct lookup *lookup, const char *address, struct indexes *indexes,
                      struct error *err)
{
    AUTO_URL struct url url = { 0 };
    if (url_parse(address, &url, err) < 0)
        return -1;
    netrc_log_in_as_caller(&url);
    buffer_format(&indexes->addresses, "%s%s", indexes->addresses.size ? " " : "", url.text);
    if (!url.tls)
        buffer_format(&indexes->plain_hosts, "%s ", url.site);
    return lookup_open_index(lookup, &url, (const char *[]){ "simple", "+simple", NULL }, err);
}

/* uv reads none of pip's settings. Its newer UV_DEFAULT_INDEX would outrank a project's own index,
 * and `uv add` would write it into pyproject.toml. */
static void configure(const struct lookup *lookup, struct indexes *indexes, const char *uvs_own)
{
    char *extra = indexes->addresses.data;
    const char *first = strsep(&extra, " ");
    lookup_set(lookup, "PIP_INDEX_URL", first);
    if (uvs_own || strcmp(first, PUBLIC_PIP_INDEX) != 0)
        lookup_set(lookup, "UV_INDEX_URL", uvs_own ? uvs_own : first);
    if (extra) {
        lookup_set(lookup, "PIP_EXTRA_INDEX_URL", extra);
        lookup_set(lookup, "UV_EXTRA_INDEX_URL", extra);
    }
    if (indexes->plain_hosts.size)
        lookup_set(lookup, "PIP_TRUSTED_HOST", indexes->plain_hosts.data);
}

/* Of the tables `[[index]]`, adds the keys of the one that is the default. */
static void read_default_index(const char *text, json_t *settings)
{
    while ((text = strstr(text, "[[index]]"))) {
        const char *end = strstr(text += strlen("[[index]]"), "\n[");
        AUTO_FREE char *table = xstrndup(text, end ? (size_t)(end - text) : strlen(text));
        const char *mark = strstr(table, "\ndefault");
        const char *value = mark ? mark + strlen("\ndefault") : "";
        if (starts_with(value + strspn(value, " \t="), "true"))
            settings_read_toml(table, settings);
    }
}

/* With the public index in place of its own, uv could take a stranger's package for a private one.
 */
static int open_uvs_index(const struct lookup *lookup, struct indexes *own, struct error *err)
{
    json_auto_t *settings = json_object();
    AUTO_FREE char *folder = settings_place("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *path = path_join(folder, "uv/uv.toml");
    AUTO_BUFFER struct buffer text = { 0 };
    settings_file(path, &text);
    settings_read_toml(buffer_text(&text), settings);
    read_default_index(buffer_text(&text), settings);
    const char *const named[] = { getenv("UV_DEFAULT_INDEX"), getenv("UV_INDEX_URL"),
                                  setting(settings, "url"), setting(settings, "index-url"),
                                  setting(settings, "pip.index-url") };
    for (size_t i = 0; i < ARRAY_LEN(named); i++)
        if (named[i] && url_is_http(named[i]))
            return open_index(lookup, named[i], own, err);
    return 0;
}

int pip_look_up(const struct lookup *lookup, struct error *err)
{
    json_auto_t *settings = json_object();
    if (ask_pip(lookup, settings, err) < 0 ||
        lookup_trust(lookup, option(settings, "cert", getenv("REQUESTS_CA_BUNDLE")), err) < 0)
        return -1;
    AUTO_FREE char *addresses = xformat("%s %s", option(settings, "index-url", PUBLIC_PIP_INDEX),
                                        option(settings, "extra-index-url", ""));
    struct indexes indexes = { 0 }, uvs = { 0 };
    int result = open_uvs_index(lookup, &uvs, err);
    for (char *rest = addresses, *address; result == 0 && (address = strsep(&rest, " "));)
        if (url_is_http(address))
            result = open_index(lookup, address, &indexes, err);
    if (indexes.addresses.size)
        configure(lookup, &indexes, uvs.addresses.data);
    buffer_free(&uvs.addresses);
    buffer_free(&uvs.plain_hosts);
    buffer_free(&indexes.addresses);
    buffer_free(&indexes.plain_hosts);
    return result;
}
