#include "judges/audit/container.h"

#include <string.h>

#include "judges/audit/source.h"
#include "judges/audit/volume.h"

#define MOST_CONTAINERS 5000
#define WORK_OF_JUDGING 200

struct container *container_new(const struct source *source, enum dialect dialect, const char *name,
                                unsigned line)
{
    struct container *container = container_holder(source, dialect, name, line);
    container->partial = false;
    container->runs = true;
    return container;
}

struct container *container_holder(const struct source *source, enum dialect dialect,
                                   const char *name, unsigned line)
{
    struct container *container = xcalloc(1, sizeof(*container));
    *container = (struct container){ source, dialect, source_quote(source, name), line, true };
    *VECTOR_ADD(&source->audit->containers) = container;
    if (source->audit->containers.count > MOST_CONTAINERS)
        source_refuse(source, 0, "there are more than %d containers; audit it in parts",
                      MOST_CONTAINERS);
    return container;
}

void container_free(struct container *container)
{
    for (size_t kind = 0; kind < FACT_KIND_COUNT; kind++)
        free(container->facts[kind].items);
    free(container->mounts.items);
    free(container);
}

static const struct {
    const char *name;
    enum fact_kind kind;
} security_options[] = {
    { "no-new-privileges", FACT_NO_NEW_PRIVILEGES },
    { "seccomp", FACT_SECCOMP },
    { "apparmor", FACT_APPARMOR },
    { "label", FACT_LABEL },
    { "disable", FACT_LABEL },
    { "systempaths", FACT_UNMASK },
    { "unmask", FACT_UNMASK },
    { "writable-cgroups", FACT_UNMASK },
};

/* The name ends at = or, in the older spelling, at a colon. */
static void add_security_option(struct container *container, struct fact fact)
{
    size_t length = strcspn(fact.text, "=:");
    AUTO_FREE char *name = xstrndup(fact.text, length);
    for (size_t i = 0; i < ARRAY_LEN(security_options); i++) {
        if (strcmp(name, security_options[i].name) != 0)
            continue;
        fact.key = security_options[i].name;
        fact.text = fact.text[length] ? fact.text + length + 1 : "true";
        container_add(container, security_options[i].kind, fact);
        return;
    }
    if (fact.variable || !is_one_of(name, "mask proc-opts credentialspec"))
        finding_add(container, RULE_UNCONFINED, SEVERITY_UNKNOWN, fact.line,
                    "Write the option out, or remove it.", "the security option %s is not known",
                    source_quote(container->source, name));
}

/* Podman takes several in one word. */
static void add_capabilities(struct container *container, enum fact_kind kind, struct fact fact)
{
    AUTO_FREE char *copy = xstrdup(fact.text);
    for (char *rest = copy, *name; (name = strsep(&rest, ", "));) {
        if (!*name || !source_spend(container->source, WORK_OF_JUDGING))
            continue;
        name += strncasecmp(name, "CAP_", 4) == 0 ? 4 : 0;
        fact.text = source_text(container->source, "%s", name);
        *VECTOR_ADD(&container->facts[kind]) = fact;
    }
}

void container_add(struct container *container, enum fact_kind kind, struct fact fact)
{
    if (!fact.text || !source_spend(container->source, WORK_OF_JUDGING + 4 * strlen(fact.text)))
        return;
    if (kind == FACT_SECURITY_OPTION)
        add_security_option(container, fact);
    else if (kind == FACT_VOLUME)
        volume_add_short(container, fact);
    else if (kind == FACT_MOUNT)
        volume_add_fields(container, fact);
    else if (kind == FACT_CAP_ADD || kind == FACT_CAP_DROP)
        add_capabilities(container, kind, fact);
    else
        *VECTOR_ADD(&container->facts[kind]) = fact;
}

void container_mount(struct container *container, struct host_mount mount)
{
    if (!mount.source.text)
        return;
    mount.target = mount.target ? mount.target : "";
    size_t length = strlen(mount.source.text) + strlen(mount.target);
    size_t search = container->mounts.count * (1 + length / 16);
    if (!source_spend(container->source, 10 * WORK_OF_JUDGING + 16 * length + search))
        return;
    VECTOR_EACH (earlier, &container->mounts) {
        /* Elsewhere the same target is either an error, or lets the first mount show through. */
        bool replaces = container->dialect == DIALECT_COMPOSE ||
                        strcmp(earlier->source.text, mount.source.text) == 0;
        if (*mount.target && strcmp(earlier->target, mount.target) == 0 && replaces) {
            *earlier = mount;
            return;
        }
    }
    *VECTOR_ADD(&container->mounts) = mount;
}

struct fact container_last(const struct container *container, enum fact_kind kind)
{
    size_t count = container->facts[kind].count;
    return count ? container->facts[kind].items[count - 1]
                 : (struct fact){ .key = "", .line = container->line };
}

bool fact_is(struct fact fact, const char *words)
{
    return fact.text && is_one_of(fact.text, words);
}

bool fact_is_true(struct fact fact)
{
    return fact_is(fact, "true yes on y t 1");
}

bool fact_is_false(struct fact fact)
{
    return fact_is(fact, "false no off n f 0");
}
