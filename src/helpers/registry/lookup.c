#include "helpers/registry/lookup.h"

#include <string.h>

#include "base/path.h"
#include "supervisor/network/trust.h"

/* Public registries that keep their files on another host. Go's proxy redirects there for large
 * modules. Anybody can rent a folder of that host, so only the registry's own is opened. */
static const char *const file_places[][2] = {
    { PUBLIC_PIP_INDEX, "https://files.pythonhosted.org/packages" },
    { "https://test.pypi.org/simple", "https://test-files.pythonhosted.org/packages" },
    { PUBLIC_CARGO_INDEX, "https://static.crates.io/crates" },
    { "https://proxy.golang.org", "https://storage.googleapis.com/proxy-golang-org-prod" },
};

static bool is_open(const struct lookup *lookup, const struct url *url)
{
    for (size_t i = lookup->first_rule; i < lookup->rules->all.count; i++) {
        const struct network_grant *grant = &lookup->rules->all.items[i].grant;
        if (network_grant_covers(grant, url->host, url->port) &&
            strcmp(grant->paths.items[0], url->path) == 0)
            return true;
    }
    return false;
}

/* The first rule that fits is used, and a registry within another must get its own token. */
static void insert_rule(const struct lookup *lookup, const struct rule *rule)
{
    struct rule *slot = VECTOR_ADD(&lookup->rules->all);
    for (; slot > lookup->rules->all.items + lookup->first_rule &&
           strlen(slot[-1].grant.paths.items[0]) < strlen(rule->grant.paths.items[0]);
         slot--)
        *slot = slot[-1];
    *slot = *rule;
}

static struct rule make_rule(const struct network_grant *grant, const struct url *url)
{
    struct rule rule = {
        .grant = { .host = xstrdup(url->host),
                   .registry = xstrdup(grant->registry),
                   .port = url->port,
                   .private = true,
                   .max_sent = grant->max_sent,
                   .packages = { .max_count = grant->packages.max_count,
                                 .max_bytes = grant->packages.max_bytes } },
        .authorization = url->tls && url->authorization ? xstrdup(url->authorization) : NULL,
    };
    strings_add(&rule.grant.paths, url->path);
    strings_add_all(&rule.grant.packages.allow, &grant->packages.allow);
    return rule;
}

static bool fits_in_header(const char *value)
{
    for (; *value; value++)
        if (*value < ' ' || *value > '~')
            return false;
    return true;
}

int lookup_open_index(const struct lookup *lookup, const struct url *url,
                      const char *const *index_names, struct error *err)
{
    if (is_open(lookup, url))
        return 0;
    if (url->authorization && !fits_in_header(url->authorization))
        return error_set(err, "your token for %s is not one line of ASCII; correct it", url->host);
    if (url->authorization && !url->tls)
        notify(lookup->notifier,
               "your %s token for %s is not sent, since that registry is http://; use https://",
               lookup->grant->registry, endpoint_format(url->host, url->port).text);
    struct rule rule = make_rule(lookup->grant, url);
    for (; *index_names; index_names++)
        if (strcmp(path_name(url->path), *index_names) == 0)
            strings_take(&rule.grant.paths, path_parent(url->path));
    insert_rule(lookup, &rule);
    for (size_t i = 0; i < ARRAY_LEN(file_places); i++)
        if (strcmp(url->text, file_places[i][0]) == 0)
            return lookup_open_public(lookup, file_places[i][1], err);
    return 0;
}

int lookup_open(const struct lookup *lookup, const struct url *url, struct error *err)
{
    return lookup_open_index(lookup, url, (const char *[]){ NULL }, err);
}

int lookup_open_public(const struct lookup *lookup, const char *address, struct error *err)
{
    AUTO_URL struct url url = { 0 };
    return url_parse(address, &url, err) < 0 ? -1 : lookup_open(lookup, &url, err);
}

int lookup_trust(const struct lookup *lookup, const char *path, struct error *err)
{
    if (!path || !*path)
        return 0;
    /* The client was asked from /, and the current folder may be the attacker's. */
    AUTO_FREE char *absolute = xformat("%s%s", *path == '/' ? "" : "/", path);
    return trust_add_file(&lookup->provisions->authorities, absolute, err);
}

void lookup_set(const struct lookup *lookup, const char *name, const char *value)
{
    char *assignment = xformat("%s=%s", name, value);
    VECTOR_EACH (old, &lookup->provisions->variables) {
        if (strncmp(*old, assignment, strlen(name) + 1) == 0) {
            free(*old);
            *old = assignment;
            return;
        }
    }
    strings_take(&lookup->provisions->variables, assignment);
}

void lookup_provide(const struct lookup *lookup, const char *path, const struct buffer *content)
{
    struct buffer *file = NULL;
    VECTOR_EACH (old, &lookup->provisions->files)
        if (strcmp(old->path, path) == 0)
            file = &old->content;
    file = file ? file : provide_file(lookup->provisions, path);
    file->size = 0;
    buffer_add(file, buffer_text(content), content->size);
}
