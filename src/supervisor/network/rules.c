#include "supervisor/network/rules.h"

#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/units.h"

bool rules_know(const struct rules *rules, const char *host)
{
    VECTOR_EACH (rule, &rules->all)
        if (host_covers(rule->grant.host, host))
            return true;
    return false;
}

static bool is_narrow(const struct network_grant *grant)
{
    return grant->registry || grant->methods.count || grant->paths.count;
}

/* Grants add up: one that is not narrowed opens the whole host and port. */
struct treatment rules_treatment(const struct rules *rules, const char *host, uint16_t port)
{
    struct treatment treatment = { .narrowed = true };
    VECTOR_EACH (rule, &rules->all) {
        if (!network_grant_covers(&rule->grant, host, port))
            continue;
        treatment.granted = true;
        treatment.private |= rule->grant.private;
        treatment.narrowed &= is_narrow(&rule->grant);
        treatment.ends_tls |= rule->authorization != NULL;
    }
    VECTOR_EACH (secret, &rules->secrets)
        treatment.ends_tls |= secret->port == port && strcmp(secret->host, host) == 0;
    treatment.ends_tls |= treatment.narrowed;
    return treatment;
}

bool rules_end_any_tls(const struct rules *rules)
{
    VECTOR_EACH (rule, &rules->all)
        if (is_narrow(&rule->grant))
            return true;
    return rules->secrets.count > 0;
}

void rules_add_host(struct rules *rules, const char *host, uint16_t port)
{
    VECTOR_ADD(&rules->all)->grant = (struct network_grant){ .host = xstrdup(host), .port = port };
}

json_t *rules_save(const struct rules *rules, bool credentials)
{
    json_t *all = json_array(), *secrets = json_array();
    VECTOR_EACH (rule, &rules->all) {
        const struct network_grant *grant = &rule->grant;
        json_array_append_new(
            all,
            json_pack("{ss? ss? si sb so so sI so sI sI ss?}", "host", grant->host, "registry",
                      grant->registry, "port", grant->port, "private", grant->private, "methods",
                      json_texts(&grant->methods), "paths", json_texts(&grant->paths), "max_sent",
                      (json_int_t)grant->max_sent, "packages", json_texts(&grant->packages.allow),
                      "max_count", (json_int_t)grant->packages.max_count, "max_bytes",
                      (json_int_t)grant->packages.max_bytes, "authorization",
                      credentials ? rule->authorization : NULL));
    }
    VECTOR_EACH (secret, &rules->secrets)
        if (credentials)
            json_array_append_new(
                secrets, json_pack("{ss ss si ss? ss? ss ss sI}", "name", secret->name, "host",
                                   secret->host, "port", secret->port, "header", secret->header,
                                   "query", secret->query, "placeholder", secret->placeholder,
                                   "value", secret->value, "ends_ms", (json_int_t)secret->ends_ms));
    return json_pack("{so so}", "rules", all, "secrets", secrets);
}

static struct strings texts_of(const json_t *object, const char *key)
{
    struct strings texts = { 0 };
    json_add_texts(object, key, &texts);
    return texts;
}

void rules_from_json(const json_t *saved, struct rules *rules)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(saved, "rules"), index, item)
        *VECTOR_ADD(&rules->all) = (struct rule){
            .grant = { xstrdup_or_null(json_field(item, "host")),
                       xstrdup_or_null(json_field(item, "registry")),
                       (uint16_t)json_count(item, "port"),
                       json_is_true(json_object_get(item, "private")),
                       texts_of(item, "methods"),
                       texts_of(item, "paths"),
                       (uint64_t)json_count(item, "max_sent"),
                       { texts_of(item, "packages"), (uint64_t)json_count(item, "max_count"),
                         (uint64_t)json_count(item, "max_bytes") } },
            .authorization = xstrdup_or_null(json_field(item, "authorization")),
        };
    json_array_foreach (json_object_get(saved, "secrets"), index, item)
        *VECTOR_ADD(&rules->secrets) = (struct brokered_secret){
            .name = xstrdup_or_null(json_field(item, "name")),
            .host = xstrdup_or_null(json_field(item, "host")),
            .placeholder = xstrdup_or_null(json_field(item, "placeholder")),
            .value = xstrdup_or_null(json_field(item, "value")),
            .header = xstrdup_or_null(json_field(item, "header")),
            .query = xstrdup_or_null(json_field(item, "query")),
            .port = (uint16_t)json_count(item, "port"),
            .ends_ms = (uint64_t)json_count(item, "ends_ms"),
        };
}

bool rules_load(int fd, struct rules *rules)
{
    AUTO_CLOSE int file = fd;
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *saved =
        read_all(file, 64 * MIB, &text) < 0 ? NULL : json_loadb(text.data, text.size, 0, NULL);
    rules_from_json(saved, rules);
    return saved != NULL;
}

static void wipe(char *credential)
{
    if (credential)
        explicit_bzero(credential, strlen(credential));
    free(credential);
}

void rules_free(struct rules *rules)
{
    VECTOR_EACH (rule, &rules->all) {
        network_grant_free(&rule->grant);
        strings_free(&rule->fetched);
        wipe(rule->authorization);
    }
    VECTOR_EACH (secret, &rules->secrets) {
        free(secret->name);
        free(secret->host);
        free(secret->header);
        free(secret->query);
        free(secret->placeholder);
        wipe(secret->value);
    }
    free(rules->all.items);
    free(rules->secrets.items);
    *rules = (struct rules){ 0 };
}
