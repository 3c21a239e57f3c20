#include "supervisor/plan/policy.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host/address.h"
#include "base/host/places.h"
#include "base/path.h"
#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/fields.h"
#include "supervisor/plan/publish.h"

#define HOST_POLICY "/etc/cordon/policy.yaml"
#define ASK "or ask the policy's owner"

static int read_folder(void *folders, const struct node *item, struct error *err)
{
    const char *path = item->text;
    if (node_check_text(item, "a folder", err) < 0)
        return -1;
    if (*path != '/')
        return error_at(err, item->at, "%s must be an absolute path", path);
    /* A folder that this caller cannot reach holds nothing that this caller can name. */
    struct error ignored;
    char *canonical = place_resolve(path, &ignored);
    strings_take(folders, canonical ? canonical : xstrdup(path));
    return 0;
}

static int read_pattern(void *patterns, const struct node *item, struct error *err)
{
    return node_add_text(item, "a name", patterns, err);
}

static int read_finding(void *kinds, const struct node *item, struct error *err)
{
    if (read_pattern(kinds, item, err) < 0)
        return -1;
    return allowable_kind(item->text, err) < 0 ? error_locate(err, item->at) : 0;
}

/* With no port, a host stands for two endpoints. */
static void add_endpoints(struct strings *endpoints, const char *host, uint16_t port)
{
    if (!port)
        strings_add(endpoints, endpoint_format(host, 80).text);
    strings_add(endpoints, endpoint_format(host, port ? port : 443).text);
}

static int read_host(void *endpoints, const struct node *item, struct error *err)
{
    uint16_t port = 0;
    if (node_check_text(item, "a host", err) < 0)
        return -1;
    AUTO_FREE char *host = host_pattern(item->text, &port, err);
    if (!host)
        return error_locate(err, item->at);
    add_endpoints(endpoints, host, port);
    return 0;
}

static int read_registry(void *names, const struct node *item, struct error *err)
{
    if (read_pattern(names, item, err) < 0)
        return -1;
    return choose("registry", item->text, registry_names, err) < 0 ? error_locate(err, item->at)
                                                                   : 0;
}

static bool parse_ports(const char *text, uint16_t *first, uint16_t *last)
{
    size_t length = strcspn(text, "-");
    const char *rest = text[length] ? text + length + 1 : text;
    return port_parse(text, length, first) && port_parse(rest, strlen(rest), last) &&
           *first <= *last;
}

static int read_ports(void *ranges, const struct node *item, struct error *err)
{
    uint16_t first, last;
    if (node_add_text(item, "a port", ranges, err) < 0)
        return -1;
    if (!parse_ports(item->text, &first, &last))
        return error_at(err, item->at,
                        "write a port, or a range such as 3000-3999; [] allows none");
    return 0;
}

static int read_allowed(const struct node *map, const char *key, item_reader *read,
                        struct allowed *allowed, struct error *err)
{
    allowed->restricted = node_get(map, key) != NULL;
    return field_each(map, key, read, &allowed->items, err);
}

/* A section with one key, such as `inputs: {within: [...]}`. */
static int read_section(const struct node *root, const char *section, const char *key,
                        item_reader *read, struct allowed *allowed, struct error *err)
{
    const char *const keys[] = { key, NULL };
    const struct node *map = node_get(root, section);
    if (fields_check(map, section, keys, err) < 0)
        return -1;
    return read_allowed(map, key, read, allowed, err);
}

static int read_outputs(const struct node *root, struct policy *policy, struct error *err)
{
    static const char *const keys[] = { "allow", "max_size", "max_entries", "max_depth", NULL };
    const struct node *map = node_get(root, "outputs");
    if (fields_check(map, "outputs", keys, err) < 0)
        return -1;
    for (enum budget part = 0; part < BUDGET_COUNT; part++)
        if (field_amount(map, &budget_kinds[part], &policy->budget[part], err) < 0)
            return -1;
    return read_allowed(map, "allow", read_finding, &policy->findings, err);
}

static int read_egress_grants(const struct node *root, struct policy *policy, struct error *err)
{
    static const char *const network_keys[] = { "hosts", "private", "registries", "publish", NULL };
    static const char *const secret_keys[] = { "allow", "mint", NULL };
    const struct node *network = node_get(root, "network"), *secrets = node_get(root, "secrets");
    if (fields_check(network, "network", network_keys, err) < 0 ||
        read_allowed(network, "hosts", read_host, &policy->hosts, err) < 0 ||
        read_allowed(network, "private", read_host, &policy->private_hosts, err) < 0 ||
        read_allowed(network, "registries", read_registry, &policy->registries, err) < 0 ||
        read_allowed(network, "publish", read_ports, &policy->published, err) < 0 ||
        fields_check(secrets, "secrets", secret_keys, err) < 0 ||
        read_allowed(secrets, "allow", read_pattern, &policy->secrets, err) < 0)
        return -1;
    return field_switch(secrets, "mint", &policy->mint, err);
}

int policies_read(struct policies *policies, const struct tree *tree, const char *path,
                  struct error *err)
{
    static const char *const keys[] = { "version", "limits",  "strict",  "inputs",
                                        "mounts",  "env",     "outputs", "include_credentials",
                                        "network", "secrets", "caches",  NULL };
    struct policy *policy = VECTOR_ADD(&policies->all);
    *policy = (struct policy){
        .path = xstrdup(path), .credential_files = true, .mint = true, .caches = true
    };
    const struct node *root = fields_root(tree, keys, err);
    if (!root || field_limits(root, &policy->limits, err) < 0 ||
        field_switch(root, "strict", &policy->strict, err) < 0 ||
        field_switch(root, "include_credentials", &policy->credential_files, err) < 0 ||
        field_switch(root, "caches", &policy->caches, err) < 0 ||
        read_section(root, "inputs", "within", read_folder, &policy->input_folders, err) < 0 ||
        read_section(root, "mounts", "within", read_folder, &policy->mount_folders, err) < 0 ||
        read_section(root, "env", "allow", read_pattern, &policy->variables, err) < 0 ||
        read_egress_grants(root, policy, err) < 0 || read_outputs(root, policy, err) < 0)
        return -1;
    policy->digest = node_digest(root);
    return 0;
}

static int load(struct policies *policies, const char *path, struct error *err)
{
    AUTO_TREE struct tree tree = { 0 };
    if (tree_read(&tree, path, SETTINGS_MOST_BYTES, err) == 0 &&
        policies_read(policies, &tree, path, err) == 0)
        return 0;
    err->number = EINVAL;
    return error_context(err, "no job runs until the host policy %s is fixed", path);
}

int policies_load(struct policies *policies, struct error *err)
{
    /* Only a policy that is certainly not there is none: a broken link to one is an error. */
    struct stat status;
    bool absent = lstat(HOST_POLICY, &status) < 0 && errno == ENOENT;
    if (!absent && load(policies, HOST_POLICY, err) < 0)
        return -1;
    const char *additional = getenv("CORDON_POLICY");
    return additional && *additional ? load(policies, additional, err) : 0;
}

void policies_free(struct policies *policies)
{
    VECTOR_EACH (policy, &policies->all) {
        free(policy->path);
        strings_free(&policy->input_folders.items);
        strings_free(&policy->mount_folders.items);
        strings_free(&policy->variables.items);
        strings_free(&policy->findings.items);
        strings_free(&policy->hosts.items);
        strings_free(&policy->private_hosts.items);
        strings_free(&policy->registries.items);
        strings_free(&policy->secrets.items);
        strings_free(&policy->published.items);
    }
    free(policies->all.items);
}

static bool name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, 0) == 0;
}

static int enforce_allowed(const struct allowed *allowed, const char *what, const char *subject,
                           bool (*matches)(const char *subject, const char *item),
                           struct error *err)
{
    AUTO_BUFFER struct buffer list = { 0 };
    VECTOR_EACH (item, &allowed->items) {
        if (matches(subject, *item))
            return 0;
        buffer_format(&list, "%s%s", list.size ? ", " : "", *item);
    }
    if (!allowed->restricted)
        return 0;
    if (!list.size)
        return error_refuse(err, "%s %s is not allowed, nor is any other; drop it, " ASK, what,
                            subject);
    return error_refuse(err, "%s %s is not allowed; keep to %s, " ASK, what, subject, list.data);
}

bool policies_allow_mount(const struct policies *policies, const char *path)
{
    struct error refusal;
    VECTOR_EACH (policy, &policies->all)
        if (enforce_allowed(&policy->mount_folders, "", path, path_within, &refusal) < 0)
            return false;
    return true;
}

bool policies_allow_variable(const struct policies *policies, const char *name)
{
    struct error refusal;
    VECTOR_EACH (policy, &policies->all)
        if (enforce_allowed(&policy->variables, "", name, name_matches, &refusal) < 0)
            return false;
    return true;
}

bool policies_allow_finding(const struct policies *policies, const char *kind)
{
    struct error refusal;
    VECTOR_EACH (policy, &policies->all)
        if (enforce_allowed(&policy->findings, "", kind, name_matches, &refusal) < 0)
            return false;
    return true;
}

int policy_enforce_variables(const struct policy *policy, const struct plan *plan,
                             struct error *err)
{
    VECTOR_EACH (variable, &plan->env)
        if (enforce_allowed(&policy->variables, "the variable", variable->name, name_matches, err))
            return -1;
    return 0;
}

static int enforce_grants(const struct policy *policy, const struct plan *plan, struct error *err)
{
    VECTOR_EACH (input, &plan->inputs)
        if (enforce_allowed(&policy->input_folders, "the input", input->source, path_within, err))
            return -1;
    if (plan->project.repository && enforce_allowed(&policy->input_folders, "the repository",
                                                    plan->project.repository, path_within, err))
        return -1;
    VECTOR_EACH (mount, &plan->mounts)
        if (enforce_allowed(&policy->mount_folders, "the mount", mount->source, path_within, err))
            return -1;
    if (policy_enforce_variables(policy, plan, err) < 0)
        return -1;
    VECTOR_EACH (allowance, &plan->outputs.allow)
        if (enforce_allowed(&policy->findings, "releasing the finding",
                            finding_kinds[allowance->kind].name, name_matches, err))
            return -1;
    if (plan->include_credentials.count && !policy->credential_files)
        return error_refuse(err, "credential files cannot be included; drop %s, " ASK,
                            plan->include_credentials.items[0]);
    return 0;
}

static bool endpoint_matches(const char *endpoint, const char *pattern)
{
    return host_covers(pattern, endpoint);
}

/* A private grant opens public addresses too, so it must be no way around the list of hosts. */
static int enforce_network(const struct policy *policy, const struct network_grant *grant,
                           struct error *err)
{
    if (grant->registry)
        return enforce_allowed(&policy->registries, "the registry", grant->registry, name_matches,
                               err);
    bool private = grant->private && policy->private_hosts.restricted;
    AUTO_STRINGS struct strings endpoints = { 0 };
    add_endpoints(&endpoints, grant->host, grant->port);
    VECTOR_EACH (endpoint, &endpoints)
        if (enforce_allowed(private ? &policy->private_hosts : &policy->hosts,
                            private ? "the private host" : "the host", *endpoint, endpoint_matches,
                            err))
            return -1;
    return 0;
}

static bool port_matches(const char *text, const char *range)
{
    uint16_t port, first, last;
    return port_parse(text, strlen(text), &port) && parse_ports(range, &first, &last) &&
           first <= port && port <= last;
}

static int enforce_egress_grants(const struct policy *policy, const struct plan *plan,
                                 struct error *err)
{
    VECTOR_EACH (grant, &plan->network.grants)
        if (enforce_network(policy, grant, err) < 0)
            return -1;
    VECTOR_EACH (ports, &plan->network.published) {
        AUTO_FREE char *port = xformat("%u", ports->host_port);
        if (enforce_allowed(&policy->published, "publishing on port", port, port_matches, err))
            return -1;
    }
    VECTOR_EACH (secret, &plan->network.secrets) {
        if (enforce_allowed(&policy->secrets, "the secret", secret->name, name_matches, err))
            return -1;
        if (secret->mint.count && !policy->mint)
            return error_refuse(err, "no secret may be minted; give %s another source, " ASK,
                                secret->name);
    }
    return 0;
}

static int enforce_ceiling(const struct limit_kind *kind, uint64_t value, uint64_t ceiling,
                           struct error *err)
{
    if (!ceiling || value <= ceiling)
        return 0;
    return error_refuse(err, "%s %s is above the ceiling of %s; lower it with %s, " ASK, kind->key,
                        amount_format(value, kind->unit).text,
                        amount_format(ceiling, kind->unit).text, kind->flag);
}

int policy_enforce(const struct policy *policy, struct plan *plan, struct error *err)
{
    int result =
        enforce_grants(policy, plan, err) < 0 ? -1 : enforce_egress_grants(policy, plan, err);
    for (enum limit limit = 0; limit < LIMIT_COUNT && result == 0; limit++)
        result = enforce_ceiling(&limit_kinds[limit], plan->limits.of[limit],
                                 policy->limits.of[limit], err);
    for (enum budget part = 0; part < BUDGET_COUNT && result == 0; part++)
        result = enforce_ceiling(&budget_kinds[part], *budget_part(&plan->outputs, part),
                                 policy->budget[part], err);
    plan->strict |= policy->strict;
    return result < 0 ? error_context(err, "host policy %s", policy->path) : 0;
}
