/* A stable cargo cannot print its configuration, so the files in its home are read. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "helpers/registry/lookup.h"
#include "helpers/registry/settings.h"

#define SPARSE "sparse+"
#define MOST_REPLACEMENTS 8
/* cargo has no variable for replacing a source, so the job needs a file. It cannot be in cargo's
 * home, which must stay writable, but cargo also looks in every folder above the current one. */
#define JOBS_CONFIG "/.cargo/config.toml"

#define VARIABLE_START "CARGO_REGISTRIES_"
#define INDEX_END "_INDEX"

/* CARGO_REGISTRIES_MY_MIRROR_TOKEN */
static char *variable_for(const char *name, const char *key)
{
    char *variable = xformat(VARIABLE_START "%s_%s", name, key);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
    return variable;
}

static const char *registry_setting(const json_t *settings, const char *name, const char *key)
{
    AUTO_FREE char *variable = variable_for(name, key);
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

/* A registry may be defined by a variable alone. Its name could then have had a dash or an
 * underscore, so the job is configured through variables too. */
static void read_variables(json_t *settings)
{
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        if (!starts_with(name, VARIABLE_START) ||
            !ends_with(name + strlen(VARIABLE_START), INDEX_END))
            continue;
        name[strlen(name) - strlen(INDEX_END)] = '\0';
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        AUTO_FREE char *key = xformat("registries.%s.index", name + strlen(VARIABLE_START));
        if (!json_object_get(settings, key))
            json_object_set_new(settings, key, json_string(""));
    }
}

static void set_variables(const struct lookup *lookup, const char *name, const struct url *url)
{
    AUTO_FREE char *index = variable_for(name, "index"), *token = variable_for(name, "token");
    AUTO_FREE char *address = xformat(SPARSE "%s/", url->text);
    if (getenv(index))
        lookup_set(lookup, index, address);
    if (getenv(index) && url->authorization)
        lookup_set(lookup, token, "cordon-placeholder");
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
    set_variables(lookup, name, &url);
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
    read_variables(settings);
    const char *mirror = replacement(settings), *authorities = getenv("CARGO_HTTP_CAINFO");
    AUTO_BUFFER struct buffer config = { 0 };
    buffer_add_text(&config, "[registry]\nglobal-credential-providers = [\"cargo:token\"]\n");
    if (mirror)
        buffer_format(&config, "[source.crates-io]\nreplace-with = \"%s\"\n", mirror);
    authorities = authorities ? authorities : setting(settings, "http.cainfo");
    if (lookup_trust(lookup, authorities, err) < 0 ||
        (mirror ? open_registry(lookup, settings, mirror, &config, err)
                : lookup_open_public(lookup, PUBLIC_CARGO_INDEX, err)) < 0)
        return -1;
    open_others(lookup, settings, mirror, &config);
    lookup_provide(lookup, JOBS_CONFIG, &config);
    return 0;
}
