#include "supervisor/plan/learn.h"

#include <string.h>

#include "base/formats/json_text.h"
#include "base/host/address.h"
#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/fields.h"
#include "supervisor/plan/profile.h"

static bool lists(const json_t *list, const char *what)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_field_is(json_array_get(list, i), "what", what))
            return true;
    return false;
}

static void add_once(json_t *list, const char *what, const char *why)
{
    if (!lists(list, what))
        json_array_append_new(list,
                              json_pack("{so so}", "what", json_text(what), "why", json_text(why)));
}

static bool is_public_host(const char *word)
{
    AUTO_PLAN struct plan plan = { 0 };
    struct error unused;
    return draft_host_word(&plan, word, NULL, &unused) == 0;
}

/* A record describes a narrowed grant in words, which are no host's name. */
static void take_grant(struct learned *learned, const json_t *grant)
{
    const char *kind = json_field_or(grant, "kind", ""), *what = json_field_or(grant, "what", "");
    const char *why = json_field_or(grant, "why", "the job had it");
    struct error unused;
    AUTO_FREE char *both = xformat("%s %s", kind, what);
    if (strcmp(kind, "network") == 0 && is_public_host(what))
        add_once(learned->kept, what, why);
    else if (strcmp(kind, "registry") == 0 &&
             choose("registry", what, registry_names, &unused) >= 0)
        add_once(learned->registries, what, why);
    else
        add_once(learned->left_out, both, "the job had this grant; add it if it is still needed");
}

static const char *obstacle(const char *host, const char *reason)
{
    struct address address;
    char normal[HOST_SIZE];
    if (!host_normalize(host, strlen(host), normal) || strcmp(normal, host) != 0)
        return "that is no host's name";
    enum address_class class = address_parse(host, &address)
                                   ? address_judge(&address, NULL, 0).class
                               : strcmp(host, "localhost") == 0 ? ADDRESS_PRIVATE
                                                                : ADDRESS_PUBLIC;
    if (class == ADDRESS_FORBIDDEN || strcmp(reason, "forbidden address") == 0)
        return "no grant opens that address";
    if (class == ADDRESS_PRIVATE || strcmp(reason, "private address") == 0)
        return "a private address; it needs a grant with a port and private: true";
    return strcmp(reason, "not granted") == 0 ? NULL : reason;
}

static void take_connection(struct learned *learned, const json_t *connection)
{
    const char *host = json_field_or(connection, "host", "");
    const char *why_not = obstacle(host, json_field_or(connection, "reason", "unknown"));
    uint16_t port = (uint16_t)json_count(connection, "port");
    struct endpoint_text word =
        endpoint_format(host, !why_not && (port == 80 || port == 443) ? 0 : port);
    if (why_not)
        add_once(learned->left_out, word.text, why_not);
    else if (!lists(learned->kept, word.text))
        add_once(learned->proposed, word.text, "the job tried to reach it");
}

struct learned learn_from(const json_t *record)
{
    struct learned learned = { json_array(), json_array(), json_array(), json_array() };
    const json_t *item, *omitted = json_object_get(record, "connections_omitted");
    size_t index;
    json_array_foreach (json_object_get(record, "grants"), index, item)
        take_grant(&learned, item);
    json_array_foreach (json_object_get(record, "connections"), index, item)
        if (json_field_is(item, "verdict", "blocked"))
            take_connection(&learned, item);
    if (json_is_null(omitted) || json_integer_value(omitted))
        add_once(learned.left_out, "other attempts", "the record does not have them all");
    return learned;
}

/* JSON in ASCII is one quoted word of YAML, on one line, and is safe on a terminal. YAML has no
 * surrogates and no raw DEL, so those characters are replaced. */
static void add_quoted(struct buffer *out, const char *text)
{
    AUTO_FREE char *plain = xstrdup(text);
    for (unsigned char *at = (unsigned char *)plain; *at; at++)
        if (*at == 0x7f || *at >= 0xf0)
            *at = '?';
    json_auto_t *string = json_text(plain);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    buffer_add_text(out, quoted ? quoted : "\"\"");
}

static void add_entries(struct buffer *out, const char *heading, const json_t *list,
                        const char *start, const char *middle, const char *end)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        buffer_format(out, "%s%s", i ? "" : heading, start);
        add_quoted(out, json_field_or(json_array_get(list, i), "what", ""));
        buffer_add_text(out, middle);
        add_quoted(out, json_field_or(json_array_get(list, i), "why", ""));
        buffer_add_text(out, end);
    }
}

char *learned_profile(const struct learned *learned, const char *id)
{
    struct buffer out = { 0 };
    buffer_add_text(&out, "# From what was denied to job ");
    add_quoted(&out, id);
    buffer_add_text(&out,
                    ".\n"
                    "# The job chose these names, and can send its data to any that you keep. "
                    "Review each one.\n"
                    "version: 1\n"
                    "threat:\n"
                    "  attacker_controls: \"" STARTER_MARK "the job's code and its inputs\"\n"
                    "  trusted_inputs: this machine's kernel and /usr\n"
                    "  sensitivity: internal\n"
                    "  worst_case: \"" STARTER_MARK "the inputs are sent to one of these hosts\"\n"
                    "network:\n");
    add_entries(&out, "  # The job had these hosts:\n", learned->kept,
                "  - {host: ", ", why: ", "}\n");
    add_entries(&out, "  # The job had these registries:\n", learned->registries,
                "  - {registry: ", ", why: ", "}\n");
    add_entries(&out, "  # It was denied these:\n", learned->proposed,
                "  - {host: ", ", why: ", "}\n");
    if (!json_array_size(learned->proposed))
        buffer_add_text(&out, "  # It was denied no other public host.\n");
    add_entries(&out, "\n# Not granted here:\n", learned->left_out, "#   ", ": ", "\n");
    return buffer_take(&out);
}

void learned_free(struct learned *learned)
{
    json_decref(learned->kept);
    json_decref(learned->registries);
    json_decref(learned->proposed);
    json_decref(learned->left_out);
}
