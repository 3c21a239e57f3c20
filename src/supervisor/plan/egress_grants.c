#include "supervisor/plan/egress_grants.h"

#include <ctype.h>
#include <string.h>

#include "base/host/address.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/plan/fields.h"

#define HTTPS_PORT 443
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

const char *const registry_names[] = { "npm", "pip", "cargo", "go", "apt", NULL };

/* These frame or route a request, or are the broker's to set. */
static const char *const reserved_headers[] = {
    "Host",    "Content-Length", "Transfer-Encoding", "Connection", "Keep-Alive",       "TE",
    "Trailer", "Upgrade",        "Accept-Encoding",   "Expect",     "Proxy-Connection",
};

static void explain_url(const char *url, struct error *err)
{
    const char *authority = strstr(url, "://") + strlen("://");
    const char *login_end = strrchr(authority, '@');
    authority = login_end ? login_end + 1 : authority;
    error_write(err, "name a host, not a URL: write %.*s", (int)strcspn(authority, "/?#"),
                authority);
}

char *host_pattern(const char *word, uint16_t *port, struct error *err)
{
    const char *name = starts_with(word, "*.") ? word + 2 : word;
    char host[HOST_SIZE];
    struct address address;
    if (strstr(word, "://"))
        explain_url(word, err);
    else if (strchr(name, '*'))
        error_write(err, "a * stands only for what comes before a domain, as in *.example.com");
    else if (!host_and_port(name, strlen(name), host, port))
        error_write(err, "\"%.200s\" is no host; write HOST or HOST:PORT, in ASCII", word);
    else if (name != word && (!strchr(host, '.') || address_parse(host, &address)))
        error_write(err, "*.%s is too broad; name a domain, as in *.example.com", host);
    else
        return xformat("%s%s", name == word ? "" : "*.", host);
    return NULL;
}

/* Any other name is judged by what it resolves to, at each connection. */
static int vet_address(const struct network_grant *grant, struct error *err)
{
    struct address address;
    if (!address_parse(strcmp(grant->host, "localhost") == 0 ? "127.0.0.1" : grant->host, &address))
        return 0;
    struct address_verdict verdict = address_judge(&address, NULL, 0);
    if (verdict.class == ADDRESS_FORBIDDEN)
        return error_refuse(err, "%s is %s, which no grant opens", grant->host, verdict.what);
    if (verdict.class == ADDRESS_PUBLIC || grant->private)
        return 0;
    return error_refuse(err, "%s is %s; grant one service there with --allow-private %s",
                        grant->host, verdict.what,
                        endpoint_format(grant->host, grant->port ? grant->port : HTTPS_PORT).text);
}

static bool bounds_packages(const struct package_bounds *bounds)
{
    return bounds->allow.count || bounds->max_count || bounds->max_bytes;
}

static int vet_host(const struct network_grant *grant, struct error *err)
{
    if (bounds_packages(&grant->packages))
        return error_set(err, "packages bounds a registry, not a host; remove it");
    if (grant->private && *grant->host == '*')
        return error_set(err, "a private grant opens one service; name its host with no *");
    if (vet_address(grant, err) < 0)
        return -1;
    if (grant->private && !grant->port)
        return error_set(err, "a private grant opens one service; give its port, as in %s",
                         endpoint_format(grant->host, HTTPS_PORT).text);
    return 0;
}

static int vet_registry(const struct network_grant *grant, struct error *err)
{
    if (choose("registry", grant->registry, registry_names, err) < 0)
        return -1;
    if (grant->port || grant->private || grant->methods.count || grant->paths.count)
        return error_set(err, "a registry is read-only, and is where your own client says; remove "
                              "port, private, methods and paths");
    if (bounds_packages(&grant->packages) && strcmp(grant->registry, "npm") != 0 &&
        strcmp(grant->registry, "pip") != 0)
        return error_set(err, "packages can be bounded for npm and pip, but not for %s; remove it",
                         grant->registry);
    return 0;
}

static void describe_list(struct buffer *what, const char *label, const struct strings *list)
{
    VECTOR_EACH (item, list)
        buffer_format(what, "%s%s", item == list->items ? label : " or ", *item);
}

static void describe_cap(struct buffer *what, const char *label, uint64_t cap, enum unit unit)
{
    if (cap)
        buffer_format(what, "%s%s", label, amount_format(cap, unit).text);
}

static void list_network(struct plan *plan, const struct network_grant *grant, const char *why)
{
    AUTO_BUFFER struct buffer what = { 0 };
    buffer_add_text(&what,
                    grant->host ? endpoint_format(grant->host, grant->port).text : grant->registry);
    describe_list(&what, ", only with ", &grant->methods);
    describe_list(&what, ", only under ", &grant->paths);
    describe_list(&what, ", only for the packages ", &grant->packages.allow);
    describe_cap(&what, ", packages at most ", grant->packages.max_count, UNIT_COUNT);
    describe_cap(&what, ", fetching at most ", grant->packages.max_bytes, UNIT_BYTES);
    describe_cap(&what, ", sending at most ", grant->max_sent, UNIT_BYTES);
    const char *kind = grant->private ? "private-network" : "network";
    draft_list(plan, grant->host ? kind : "registry", what.data, why);
}

int draft_network(struct plan *plan, struct network_grant *grant, const char *why,
                  struct error *err)
{
    if ((grant->host ? vet_host(grant, err) : vet_registry(grant, err)) < 0)
        return -1;
    list_network(plan, grant, why);
    *VECTOR_ADD(&plan->network.grants) = *grant;
    *grant = (struct network_grant){ 0 };
    return 0;
}

static int draft_endpoint(struct plan *plan, const char *word, bool private, const char *why,
                          struct error *err)
{
    AUTO_NETWORK_GRANT struct network_grant grant = { .private = private };
    grant.host = host_pattern(word, &grant.port, err);
    return grant.host ? draft_network(plan, &grant, why, err) : -1;
}

int draft_host_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    return draft_endpoint(plan, word, false, why, err);
}

int draft_private_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    return draft_endpoint(plan, word, true, why, err);
}

int draft_registry_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    AUTO_NETWORK_GRANT struct network_grant grant = { .registry = xstrdup(word) };
    return draft_network(plan, &grant, why, err);
}

static int vet_header(const char *header, struct error *err)
{
    if (!*header || header[strspn(header, WORD_CHARACTERS "!#$%&'*+-.^`|~")])
        return error_set(err, "header is a header's name alone, such as X-Api-Key");
    for (size_t i = 0; i < ARRAY_LEN(reserved_headers); i++)
        if (strcasecmp(header, reserved_headers[i]) == 0)
            return error_set(err, "the header %s steers a request, so it cannot carry a secret",
                             reserved_headers[i]);
    return 0;
}

static int vet_secret(const struct secret_grant *secret, struct error *err)
{
    const char *name = secret->name;
    /* What is no name may be a value that has lost its name, so it is not shown. */
    if (!*name || isdigit((unsigned char)*name) || name[strspn(name, WORD_CHARACTERS)] ||
        secret_find(name, strlen(name)))
        return error_set(err, "a secret needs a variable's name, of letters, digits and _");
    if (*secret->host == '*')
        return error_set(err, "a secret goes to one host; name it with no *");
    if (secret->file && secret->mint.count)
        return error_set(err, "a secret has one source; remove file or mint");
    if (!secret->mint.count != !secret->revoke.count)
        return error_set(err, "mint and revoke go together, so that no token outlives its job");
    if (secret->header && secret->query)
        return error_set(err, "an entry names one place; keep header or query, or write two");
    if (secret->query &&
        (!*secret->query || secret->query[strspn(secret->query, WORD_CHARACTERS "$-.:[]~")]))
        return error_set(err, "query is a parameter's name alone, such as api_key");
    return secret->header ? vet_header(secret->header, err) : 0;
}

char *command_text(const struct strings *words)
{
    struct buffer text = { 0 };
    VECTOR_EACH (word, words) {
        AUTO_FREE char *quoted = shell_quote(*word);
        buffer_format(&text, "%s%s", text.size ? " " : "", quoted);
    }
    return buffer_take(&text);
}

static void list_secret(struct plan *plan, const struct secret_grant *secret, const char *why)
{
    AUTO_BUFFER struct buffer what = { 0 };
    AUTO_FREE char *mint = command_text(&secret->mint), *revoke = command_text(&secret->revoke);
    buffer_format(&what, "%s at %s, in ", secret->name,
                  endpoint_format(secret->host, secret->port).text);
    if (secret->query)
        buffer_format(&what, "the query parameter %s", secret->query);
    else if (secret->header)
        buffer_format(&what, "the header %s", secret->header);
    else
        buffer_add_text(&what, "Authorization, X-Api-Key and the other usual key headers");
    describe_cap(&what, ", for ", secret->ttl_ms, UNIT_MILLISECONDS);
    if (secret->file)
        buffer_format(&what, ", from the file %s", secret->file);
    if (secret->mint.count)
        buffer_format(&what, ", minted on this machine by `%s` and revoked by `%s`", mint, revoke);
    draft_list(plan, "secret", what.data, why);
}

int draft_secret(struct plan *plan, struct secret_grant *secret, const char *why, struct error *err)
{
    if (!secret->port)
        secret->port = HTTPS_PORT;
    if (vet_secret(secret, err) < 0)
        return -1;
    list_secret(plan, secret, why);
    *VECTOR_ADD(&plan->network.secrets) = *secret;
    *secret = (struct secret_grant){ 0 };
    return 0;
}

/* What follows the comma. It is not shown, since it may be a value. */
static int read_place(const char *option, struct secret_grant *secret, struct error *err)
{
    if (starts_with(option, "header="))
        secret->header = xstrdup(option + strlen("header="));
    else if (starts_with(option, "query="))
        secret->query = xstrdup(option + strlen("query="));
    else
        return error_set(err, "after the host, write ,header=NAME or ,query=NAME");
    secret->narrowed_in_word = true;
    return 0;
}

int secret_word_read(const char *word, struct secret_grant *secret, struct error *err)
{
    const char *at = strchrnul(word, '@'), *comma = strchrnul(at, ',');
    if (memchr(word, '=', (size_t)(comma - word)))
        return error_refuse(err, "a value on a command line is there for all to see; export it, "
                                 "and write NAME@HOST");
    if (!*at)
        return error_set(err, "a secret needs its host; write NAME@HOST, as in "
                              "API_KEY@api.example.com");
    AUTO_FREE char *endpoint = xstrndup(at + 1, (size_t)(comma - at - 1));
    secret->name = xstrndup(word, (size_t)(at - word));
    secret->host = host_pattern(endpoint, &secret->port, err);
    if (!secret->host)
        return -1;
    return *comma ? read_place(comma + 1, secret, err) : 0;
}

int draft_secret_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    AUTO_SECRET_GRANT struct secret_grant secret = { 0 };
    return secret_word_read(word, &secret, err) < 0 ? -1 : draft_secret(plan, &secret, why, err);
}

int draft_authority(struct plan *plan, const char *path, const char *why, struct error *err)
{
    if (!*path)
        return error_set(err, "an authority needs the path of its certificate");
    strings_add(&plan->network.authorities, path);
    draft_list(plan, "ca", path, why);
    return 0;
}
