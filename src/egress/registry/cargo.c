/* A stable cargo cannot print its configuration, so the files in its home are read. */
#include <ctype.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "egress/registry/lookup.h"
#include "egress/registry/settings.h"

#define SPARSE "sparse+"
#define MOST_REPLACEMENTS 8
/* No variable can replace a source, and cargo's home must be writable. But cargo also looks for
 * this file in every folder above its own. */
#define JOBS_CONFIG "/.cargo/config.toml"

static const char *const public_places[] = { "https://index.crates.io",
                                             "https://static.crates.io/crates" };

/* CARGO_REGISTRIES_MY_MIRROR_TOKEN */
static const char *registry_setting(const json_t *settings, const char *name, const char *key)
{
    AUTO_FREE char *variable = xformat("CARGO_REGISTRIES_%s_%s", name, key);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
    const char *value = getenv(variable);
    return value && *value ? value : setting(settings, "registries.%s.%s", name, key);
}

static void read_home(json_t *settings)
{
    /* Where a file has both names, cargo takes the one with no ending. */
    static const char *const names[] = { "config.toml", "config", "credentials.toml",
                                         "credentials" };
    AUTO_FREE char *home = settings_place("CARGO_HOME", ".cargo");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = path_join(home, names[i]);
        AUTO_BUFFER struct buffer text = { 0 };
        settings_file(path, &text);
        settings_read_toml(buffer_text(&text), settings);
    }
}

static int open_registry(const struct lookup *lookup, const json_t *settings, const char *name,
                         struct buffer *config, struct error *err)
{
    const char *index = registry_setting(settings, name, "index");
    const char *token = registry_setting(settings, name, "token");
    index = index ? index : setting(settings, "source.%s.registry", name);
    if (!index || !starts_with(index, SPARSE))
        return error_set(err, "%s has no sparse+ index, and no other kind can be kept read-only",
                         name);
    AUTO_URL struct url url = { 0 };
    if (url_parse(index + strlen(SPARSE), &url, err) < 0)
        return error_context(err, "%s", name);
    if (token && !url.authorization)
        url.authorization = xstrdup(token);
    /* cargo does not ask a registry that demands a token unless it has one itself. */
    buffer_format(config, "[registries.%s]\nindex = \"" SPARSE "%s/\"\n%s", name, url.text,
                  url.authorization ? "token = \"cordon-placeholder\"\n" : "");
    return lookup_open_index(lookup, &url, (const char *[]){ "index", NULL }, err);
}

/* The name of what stands in for the public registry, or NULL. */
static const char *replacement(const json_t *settings)
{
    const char *name = NULL, *next = "crates-io";
    for (int i = 0;
         i < MOST_REPLACEMENTS && (next = setting(settings, "source.%s.replace-with", next)); i++)
        name = next;
    return name;
}

static int open_default(const struct lookup *lookup, const json_t *settings, const char *mirror,
                        struct buffer *config, struct error *err)
{
    if (mirror) {
        buffer_format(config, "[source.crates-io]\nreplace-with = \"%s\"\n", mirror);
        return open_registry(lookup, settings, mirror, config, err);
    }
    for (size_t i = 0; i < ARRAY_LEN(public_places); i++)
        if (lookup_open_public(lookup, public_places[i], err) < 0)
            return -1;
    return 0;
}

static void open_others(const struct lookup *lookup, json_t *settings, const char *mirror,
                        struct buffer *config)
{
    const char *key;
    const json_t *value;
    json_object_foreach (settings, key, value) {
        const char *rest = starts_with(key, "registries.") ? strchr(key, '.') + 1 : "";
        if (strcmp(strchrnul(rest, '.'), ".index") != 0)
            continue;
        AUTO_FREE char *name = xstrndup(rest, strcspn(rest, "."));
        struct error err;
        if ((!mirror || strcmp(name, mirror) != 0) &&
            open_registry(lookup, settings, name, config, &err) < 0)
            notify(lookup->notifier, "left out a cargo registry: %s", err.text);
    }
}

int cargo_look_up(const struct lookup *lookup, struct error *err)
{
    json_auto_t *settings = json_object();
    read_home(settings);
    const char *mirror = replacement(settings), *authorities = getenv("CARGO_HTTP_CAINFO");
    AUTO_BUFFER struct buffer config = { 0 };
    buffer_add_text(&config, "[registry]\nglobal-credential-providers = [\"cargo:token\"]\n");
    if (lookup_trust(lookup, authorities ? authorities : setting(settings, "http.cainfo"), err) <
            0 ||
        open_default(lookup, settings, mirror, &config, err) < 0)
        return -1;
    open_others(lookup, settings, mirror, &config);
    lookup_provide(lookup, JOBS_CONFIG, &config);
    return 0;
}
