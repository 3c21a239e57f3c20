/* A profile's `network`, `secrets` and `ca`. An entry is a map, or one word as a flag has it. */
#include <ctype.h>
#include <string.h>

#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/fields.h"

#define MOST_BYTES (1024 * GIB * 1024)
#define YEAR_MS ((uint64_t)365 * 86400 * 1000)

static const struct limit_kind port_kind = { "port", NULL, UNIT_COUNT, 1, UINT16_MAX },
                               sent_kind = { "max_sent", NULL, UNIT_BYTES, 1, MOST_BYTES },
                               count_kind = { "max_count", NULL, UNIT_COUNT, 1, 100000 },
                               bytes_kind = { "max_bytes", NULL, UNIT_BYTES, 1, MOST_BYTES },
                               ttl_kind = { "ttl", NULL, UNIT_MILLISECONDS, 1, YEAR_MS };

/* Written but blank must not count as missing, which is the wider grant or another source. */
static int refuse_blanks(const struct node *map, struct error *err)
{
    if (!map || map->type != NODE_MAP)
        return 0;
    VECTOR_EACH (member, &map->members) {
        const struct node *value = member->value;
        bool blank = value->type == NODE_SCALAR ? !value->text[strspn(value->text, " \t\n")]
                                                : !value->members.count;
        if (blank && strcmp(member->key->text, "why") != 0)
            return error_at(err, member->key->at, "%s is empty; fill it in or remove it",
                            member->key->text);
    }
    return 0;
}

static int check_entry(const struct node *map, const char *what, const char *const *keys,
                       struct error *err)
{
    return fields_check(map, what, keys, err) < 0 ? -1 : refuse_blanks(map, err);
}

static int read_word(struct plan *plan, const struct node *item,
                     int (*draft)(struct plan *, const char *, const char *, struct error *),
                     struct error *err)
{
    if (node_check_text(item, "an entry", err) < 0)
        return -1;
    return located(draft(plan, item->text, NULL, err), item, err);
}

static int read_text(void *texts, const struct node *item, struct error *err)
{
    return node_add_text(item, "an entry", texts, err);
}

static int read_method(void *context, const struct node *item, struct error *err)
{
    struct strings *methods = context;
    if (read_text(methods, item, err) < 0)
        return -1;
    for (char *letter = methods->items[methods->count - 1]; *letter; letter++) {
        if (!isalpha((unsigned char)*letter) && *letter != '-')
            return error_at(err, item->at, "a method is one word; write a list, as in [GET, HEAD]");
        *letter = (char)toupper((unsigned char)*letter);
    }
    return 0;
}

static int read_path(void *paths, const struct node *item, struct error *err)
{
    if (read_text(paths, item, err) < 0)
        return -1;
    AUTO_FREE char *parts = xformat("%s/", item->text);
    if (*item->text != '/' || strpbrk(parts, "*?# ") || strstr(parts, "/../"))
        return error_at(err, item->at,
                        "a path is a prefix that starts with /, as in /v1, with no *, .. or query");
    return 0;
}

static int read_endpoint(const struct node *item, char **host, uint16_t *port, struct error *err)
{
    const char *word = NULL;
    uint64_t number = 0;
    if (field_text(item, "host", &word, err) < 0 ||
        field_amount(item, &port_kind, &number, err) < 0)
        return -1;
    if (word && !(*host = host_pattern(word, port, err)))
        return error_locate(err, node_get(item, "host")->at);
    if (number && *port && number != *port)
        return error_at(err, item->at, "this entry names two ports; keep one");
    *port = number ? (uint16_t)number : *port;
    return 0;
}

static int read_bounds(const struct node *map, struct package_bounds *bounds, struct error *err)
{
    static const char *const keys[] = { "allow", "max_count", "max_bytes", NULL };
    if (check_entry(map, "packages", keys, err) < 0 ||
        field_each(map, "allow", read_text, &bounds->allow, err) < 0 ||
        field_amount(map, &count_kind, &bounds->max_count, err) < 0)
        return -1;
    return field_amount(map, &bytes_kind, &bounds->max_bytes, err);
}

static int read_network(void *plan, const struct node *item, struct error *err)
{
    static const char *const keys[] = { "host",  "registry", "port",     "private", "methods",
                                        "paths", "max_sent", "packages", "why",     NULL };
    if (item->type != NODE_MAP)
        return read_word(plan, item, draft_host_word, err);
    AUTO_NETWORK_GRANT struct network_grant grant = { 0 };
    const char *why = NULL;
    if (check_entry(item, "a network grant", keys, err) < 0 ||
        read_endpoint(item, &grant.host, &grant.port, err) < 0 ||
        field_copy(item, "registry", &grant.registry, err) < 0 ||
        field_switch(item, "private", &grant.private, err) < 0 ||
        field_each(item, "methods", read_method, &grant.methods, err) < 0 ||
        field_each(item, "paths", read_path, &grant.paths, err) < 0 ||
        field_amount(item, &sent_kind, &grant.max_sent, err) < 0 ||
        read_bounds(node_get(item, "packages"), &grant.packages, err) < 0 ||
        field_text(item, "why", &why, err) < 0)
        return -1;
    if (!grant.host == !grant.registry)
        return error_at(err, item->at, "this entry needs either a \"host\" or a \"registry\"");
    return located(draft_network(plan, &grant, why, err), item, err);
}

static int read_command(const struct node *item, const char *key, struct strings *words,
                        struct error *err)
{
    const struct node *node = node_get(item, key);
    if (node && node->type != NODE_LIST)
        return error_at(err, node->at, "%s runs with no shell; write it as [program, argument]",
                        key);
    return field_each(item, key, read_text, words, err);
}

static int read_secret_map(const struct node *item, struct secret_grant *secret,
                           bool *usual_headers, const char **why, struct error *err)
{
    static const char *const keys[] = { "name", "host", "port", "header", "query", "usual_headers",
                                        "ttl",  "file", "mint", "revoke", "why",   NULL };
    if (check_entry(item, "a secret", keys, err) < 0 ||
        field_copy(item, "name", &secret->name, err) < 0 ||
        read_endpoint(item, &secret->host, &secret->port, err) < 0 ||
        field_copy(item, "header", &secret->header, err) < 0 ||
        field_copy(item, "query", &secret->query, err) < 0 ||
        field_switch(item, "usual_headers", usual_headers, err) < 0 ||
        field_amount(item, &ttl_kind, &secret->ttl_ms, err) < 0 ||
        field_copy(item, "file", &secret->file, err) < 0 ||
        read_command(item, "mint", &secret->mint, err) < 0 ||
        read_command(item, "revoke", &secret->revoke, err) < 0 ||
        field_text(item, "why", why, err) < 0)
        return -1;
    if (!secret->name || !secret->host)
        return error_at(err, item->at, "this entry needs a \"name\" and a \"host\"");
    if (*usual_headers && (secret->header || secret->query))
        return error_at(err, item->at, "keep one of usual_headers, header and query");
    return 0;
}

static int read_secret_word(const struct node *item, struct secret_grant *secret, struct error *err)
{
    if (node_check_text(item, "an entry", err) < 0)
        return -1;
    return located(secret_word_read(item->text, secret, err), item, err);
}

/* A profile is reviewed once and then trusted, so one that names no place grants one header. */
static int read_secret(void *plan, const struct node *item, struct error *err)
{
    AUTO_SECRET_GRANT struct secret_grant secret = { 0 };
    const char *why = NULL;
    bool usual_headers = false;
    if ((item->type == NODE_MAP ? read_secret_map(item, &secret, &usual_headers, &why, err)
                                : read_secret_word(item, &secret, err)) < 0)
        return -1;
    if (!usual_headers && !secret.header && !secret.query)
        secret.header = xstrdup("Authorization");
    return located(draft_secret(plan, &secret, why, err), item, err);
}

static int read_authority(void *plan, const struct node *item, struct error *err)
{
    static const char *const keys[] = { "path", "why", NULL };
    if (item->type != NODE_MAP)
        return read_word(plan, item, draft_authority, err);
    const char *path, *why = NULL;
    if (fields_check(item, "an authority", keys, err) < 0 ||
        field_needed(item, "path", &path, err) < 0 || field_text(item, "why", &why, err) < 0)
        return -1;
    return located(draft_authority(plan, path, why, err), item, err);
}

int egress_grants_read(const struct node *root, struct plan *plan, struct error *err)
{
    if (field_each(root, "network", read_network, plan, err) < 0 ||
        field_each(root, "secrets", read_secret, plan, err) < 0)
        return -1;
    return field_each(root, "ca", read_authority, plan, err);
}
