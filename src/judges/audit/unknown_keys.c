#include <string.h>

#include "base/text.h"
#include "judges/audit/known_keys.h"

void report_unknown_key(const struct container *container, const char *key, unsigned line)
{
    finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, line,
                "Correct its spelling, remove it, or review what it does.",
                "the key %s is not one that cordon judges", source_quote(container->source, key));
}

/* `list` ends at a slash, or with its text. */
static bool is_listed(struct config_item member, const char *list)
{
    size_t length = strlen(member.key);
    for (size_t size; *list && *list != '/'; list += size + (list[size] == ' ')) {
        size = strcspn(list, " /");
        if (size == length &&
            (dialect_ignores_case(member.dialect) ? strncasecmp(member.key, list, size)
                                                  : strncmp(member.key, list, size)) == 0)
            return true;
    }
    return false;
}

/* Compose ignores extensions, but podman-compose takes settings from its own. */
static bool is_extension(struct config_item member)
{
    return member.dialect == DIALECT_COMPOSE && starts_with(member.key, "x-") &&
           !starts_with(member.key, "x-podman");
}

/* A value of another shape has no keys. The readers refuse it where that matters. */
static void walk(const struct container *container, struct config_item item, const char *path,
                 const char *keys)
{
    bool is_map = config_is(item, NODE_MAP);
    if (!is_map && !(config_is(item, NODE_LIST) && *path == '*'))
        return;
    const char *rest = strchrnul(path, '/');
    CONFIG_EACH (member, item, item.node->type) {
        if (!*path && member.node && !is_listed(member, keys) && !is_extension(member))
            report_unknown_key(container, member.key, member.line);
        else if (*path == '*' || (*path && is_listed(member, path)))
            walk(container, member, rest + (*rest == '/'), keys);
    }
}

void report_unknown_keys(const struct container *container, struct config_item top,
                         const struct known_keys *table)
{
    for (; table->path; table++)
        walk(container, top, table->path, table->keys);
}
