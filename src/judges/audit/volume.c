#include "judges/audit/volume.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "judges/audit/known_keys.h"

bool volume_is_path(const char *source)
{
    return *source && (strchr(".~${`%", *source) || strpbrk(source, "/\\"));
}

/* c:/data is a volume and its target, unless another path follows. */
static bool starts_with_drive(const char *text)
{
    return isalpha((unsigned char)*text) && text[1] == ':' &&
           (text[2] == '\\' || (text[2] == '/' && strstr(text + 2, ":/")));
}

static size_t path_length(const char *text)
{
    size_t drive = starts_with_drive(text) ? 2 : 0;
    return drive + strcspn(text + drive, ":");
}

/* With Podman's O, writes go to an overlay. */
static bool says_read_only(const char *options)
{
    AUTO_FREE char *copy = xstrdup(options);
    bool read_only = false;
    for (char *rest = copy, *option; (option = strsep(&rest, ","));)
        if (is_one_of(option, "ro readonly O rw"))
            read_only = !is_one_of(option, "rw");
    return read_only;
}

struct host_mount volume_split(const struct container *container, struct fact fact)
{
    const char *text = fact.text;
    size_t length = path_length(text);
    /* A variable may hold the colon too. */
    if (!text[length])
        return (struct host_mount){ fact_saying(fact, fact.open && *text != '/' ? text : NULL) };
    const char *target = text + length + 1;
    size_t target_length = path_length(target);
    return (struct host_mount){
        fact_saying(fact, source_text(container->source, "%.*s", (int)length, text)),
        source_text(container->source, "%.*s", (int)target_length, target),
        says_read_only(target + target_length + (target[target_length] == ':')),
    };
}

void volume_add_short(struct container *container, struct fact fact)
{
    struct host_mount mount = volume_split(container, fact);
    if (mount.source.text && volume_is_path(mount.source.text))
        container_mount(container, mount);
}

/* What starts with two slashes is a share on another machine. */
void volume_add_device(struct container *container, struct host_mount mount)
{
    const char *device = mount.source.text;
    if (device && *device && strchr("/.~$", *device) &&
        (!starts_with(device, "//") || !memchr(device + 2, '.', strcspn(device + 2, "/"))))
        container_mount(container, mount);
}

/* The fields are a line of CSV. */
static const char *next_field(const char *text, struct buffer *field)
{
    field->size = 0;
    buffer_add(field, "", 0);
    for (bool quoted = false; *text && (quoted || *text != ','); text++) {
        if (*text == '"')
            quoted = !quoted;
        else
            buffer_add(field, text, 1);
    }
    return text + (*text == ',');
}

static const char harmless_fields[] =
    "U bind-nonrecursive bind-propagation bind-recursive chown consistency idmap image-subpath "
    "nodev "
    "noexec nosuid notmpcopyup relabel subpath tmpcopyup tmpfs-mode tmpfs-size volume-driver "
    "volume-label volume-nocopy volume-opt volume-subpath";

void volume_add_fields(struct container *container, struct fact fact)
{
    struct host_mount mount = { fact_saying(fact, NULL) };
    const char *type = "volume", *device = NULL;
    AUTO_BUFFER struct buffer field = { 0 };
    for (const char *rest = fact.text; *rest && source_spend(container->source, 1);) {
        rest = next_field(rest, &field);
        char *after = field.data + strspn(field.data, " "), *name = strsep(&after, "=");
        const char *value = source_text(container->source, "%s", after ? after : "true");
        if (is_one_of(name, "type"))
            type = value;
        else if (is_one_of(name, "source src"))
            mount.source.text = value;
        else if (is_one_of(name, "target dst dest destination"))
            mount.target = value;
        else if (is_one_of(name, "readonly ro"))
            mount.read_only = fact_is_true(fact_saying(fact, value));
        else if (is_one_of(name, "volume-opt") && starts_with(value, "device="))
            device = value + strlen("device=");
        else if (*name == '$')
            container_mount(container, (struct host_mount){ fact_saying(
                                           fact, source_text(container->source, "%s", name)) });
        else if (*name && !is_one_of(name, harmless_fields))
            report_unknown_key(container, name, fact.line);
    }
    const char *source = mount.source.text;
    if (is_one_of(type, "bind npipe glob") || *type == '$' ||
        (is_one_of(type, "volume") && source && *source == '/'))
        container_mount(container, mount);
    mount.source.text = device;
    volume_add_device(container, mount);
}
