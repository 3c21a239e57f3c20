/* Whatever hosts a server's client asks for, the network that is left is within the draft's.
 *
 * Each line of an input is a letter and a word: a host (h), one with rules (m), one with a cap (c),
 * a private service (p), a registry (r), a secret (s), or else a name that the client asks for. */
#include <string.h>

#include "fuzz.h"
#include "supervisor/plan/egress_grants.h"

static void add_line(const char *line, struct plan *plan, struct strings *asked)
{
    struct error err;
    const char *word = line + (*line != '\0');
    size_t before = plan->network.grants.count;
    if (*line == 'h' || *line == 'm' || *line == 'c')
        draft_host_word(plan, word, "a reason", &err);
    else if (*line == 'p')
        draft_private_word(plan, word, NULL, &err);
    else if (*line == 'r')
        draft_registry_word(plan, word, NULL, &err);
    else if (*line == 's')
        draft_secret_word(plan, word, "a reason", &err);
    else if (asked)
        strings_add(asked, word);
    if (plan->network.grants.count == before)
        return;
    struct network_grant *added = &plan->network.grants.items[before];
    added->max_sent = *line == 'c';
    if (*line == 'm') {
        strings_add(&added->methods, "GET");
        strings_add(&added->paths, "/public");
    }
}

/* A part of a grant with a cap would get all of that cap again. */
static bool is_within(const struct network_grant *left, const struct network_grant *granted)
{
    if (!left->host || !granted->host)
        return left->registry && granted->registry && !strcmp(left->registry, granted->registry);
    return (granted->max_sent ? !strcmp(granted->host, left->host)
                              : host_covers(granted->host, left->host)) &&
           left->port == granted->port && left->private == granted->private &&
           left->max_sent == granted->max_sent && left->methods.count == granted->methods.count &&
           left->paths.count == granted->paths.count;
}

static bool is_asked_for(const char *host, const struct strings *asked)
{
    VECTOR_EACH (name, asked)
        if (host_covers(*name, host))
            return true;
    return false;
}

static void check(const struct network_plan *left, const struct network_plan *draft,
                  const struct strings *asked)
{
    VECTOR_EACH (grant, &left->grants) {
        bool was_granted = false;
        VECTOR_EACH (granted, &draft->grants)
            was_granted |= is_within(grant, granted);
        REQUIRE(was_granted && is_asked_for(grant->host ? grant->host : grant->registry, asked));
    }
    VECTOR_EACH (secret, &left->secrets) {
        bool was_granted = false;
        VECTOR_EACH (granted, &draft->secrets)
            was_granted |= !strcmp(secret->name, granted->name) &&
                           !strcmp(secret->host, granted->host) && secret->port == granted->port;
        REQUIRE(was_granted && is_asked_for(secret->host, asked));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_PLAN struct plan draft = { 0 }, narrowed = { 0 };
    AUTO_STRINGS struct strings asked = { 0 };
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct error err;
    draft_start(&draft);
    draft_start(&narrowed);
    narrowed.profile_name = xstrdup("fuzz");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        add_line(line, &draft, NULL);
        add_line(line, &narrowed, &asked);
    }
    if (draft_narrow_network(&narrowed, &asked, &err) == 0)
        check(&narrowed.network, &draft.network, &asked);
    return 0;
}
