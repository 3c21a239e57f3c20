/* npm says where its registries and its files are. It prints no token, so those files are read. */
#include <string.h>

#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/host/system_settings.h"
#include "base/path.h"
#include "base/text.h"
#include "helpers/registry/lookup.h"
#include "helpers/registry/settings.h"

#define VARIABLE_PREFIX "npm_config_"
#define JOBS_NPMRC "/etc/npmrc"

static bool is_shown_to_jobs(const char *path)
{
    AUTO_STRINGS struct strings hidden = system_settings_files();
    VECTOR_EACH (file, &hidden)
        if (strcmp(*file, path) == 0)
            return false;
    return path_within(path, "/usr");
}

static void read_npmrc(const struct lookup *lookup, const char *path, json_t *settings)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (path)
        settings_file(path, &text);
    const char *content = buffer_text(&text);
    settings_read_npmrc(content, settings);
    if (path && (strstr(content, ":_auth") || strstr(content, ":_password")) &&
        is_shown_to_jobs(path))
        notify(lookup->notifier, "every job can read the login in %s; move it to ~/.npmrc", path);
}

static void read_variables(json_t *settings)
{
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || !equals[1] ||
            strncasecmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        const char *name = *entry + strlen(VARIABLE_PREFIX);
        AUTO_FREE char *key = xstrndup(name, (size_t)(equals - name));
        json_object_set_new(settings, strcasecmp(key, "registry") == 0 ? "registry" : key,
                            json_string(equals + 1));
    }
}

static void log_in_at(const json_t *settings, const char *place, struct url *url)
{
    const char *token = setting(settings, "%s:_authToken", place);
    const char *basic = setting(settings, "%s:_auth", place);
    const char *user = setting(settings, "%s:username", place);
    const char *coded = setting(settings, "%s:_password", place);
    AUTO_BUFFER struct buffer password = { 0 };
    if (token || basic)
        url->authorization = xformat("%s %s", token ? "Bearer" : "Basic", token ? token : basic);
    else if (user && coded && base64_read(coded, strlen(coded), &password))
        url_log_in(url, user, buffer_text(&password));
}

/* Tries ever shorter prefixes for a token, as npm does: //host/a/, //host/a, //host/, //host. */
static void log_in(const json_t *settings, struct url *url)
{
    AUTO_FREE char *place = xformat("%s/", strstr(url->text, "//"));
    for (char *slash; !url->authorization && place[2];) {
        log_in_at(settings, place, url);
        slash = strrchr(place, '/');
        slash[slash[1] != '\0'] = '\0';
    }
}

static int open_registry(const struct lookup *lookup, const json_t *settings, const char *key,
                         struct buffer *npmrc, struct error *err)
{
    const char *address = setting(settings, "%s", key);
    AUTO_URL struct url url = { 0 };
    if (url_parse(address ? address : "", &url, err) < 0)
        return error_context(err, "the setting %s", key);
    log_in(settings, &url);
    AUTO_FREE char *folder = xformat("%s/", url.text);
    buffer_format(npmrc, "%s=%s\n", key, folder);
    /* A variable outranks a project's own .npmrc. */
    if (*key != '@')
        lookup_set(lookup, "npm_config_registry", folder);
    return lookup_open(lookup, &url, err);
}

static int open_registries(const struct lookup *lookup, json_t *settings, struct error *err)
{
    AUTO_BUFFER struct buffer npmrc = { 0 };
    if (open_registry(lookup, settings, "registry", &npmrc, err) < 0)
        return -1;
    const char *key;
    const json_t *value;
    json_object_foreach (settings, key, value)
        if (*key == '@' && ends_with(key, ":registry") && json_string_length(value) &&
            open_registry(lookup, settings, key, &npmrc, err) < 0)
            return -1;
    lookup_provide(lookup, JOBS_NPMRC, &npmrc);
    lookup_set(lookup, "npm_config_globalconfig", JOBS_NPMRC);
    return 0;
}

/* npm and Node go on without a file of authorities that is missing. */
static int trust_if_there(const struct lookup *lookup, const char *path, struct error *err)
{
    return path && access(path, F_OK) == 0 ? lookup_trust(lookup, path, err) : 0;
}

int npm_look_up(const struct lookup *lookup, struct error *err)
{
    json_auto_t *settings = json_object();
    json_auto_t *said = ask_client_json(
        lookup, (const char *[]){ "npm", "config", "list", "--json", "--no-update-notifier", NULL },
        err);
    if (!said)
        return -1;
    read_npmrc(lookup, setting(said, "globalconfig"), settings);
    read_npmrc(lookup, setting(said, "userconfig"), settings);
    read_variables(settings);
    /* npm's own answer overrides the files, except for values that it has masked. */
    const char *key;
    json_t *value;
    json_object_foreach (said, key, value)
        if (*key != '/' && json_is_string(value) && !strstr(json_string_value(value), "***"))
            json_object_set(settings, key, value);
    if (trust_if_there(lookup, setting(settings, "cafile"), err) < 0 ||
        trust_if_there(lookup, getenv("NODE_EXTRA_CA_CERTS"), err) < 0)
        return -1;
    return open_registries(lookup, settings, err);
}
