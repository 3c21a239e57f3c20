#include "judges/audit/suggest.h"

#include <string.h>

#include "base/path.h"
#include "base/secrets/judge.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "judges/audit/host_path.h"
#include "judges/audit/judges.h"
#include "judges/audit/outline.h"

#define MOST_COMMENTS 200

static const char opening[] =
    "version: 1\n"
    "name: suggested\n"
    "threat:\n"
    "  attacker_controls: the job's code, and all that it fetches\n"
    "  trusted_inputs: this machine's kernel, and the image\n"
    "  sensitivity: internal\n"
    "  worst_case: wrong outputs, and a leak of the inputs to a granted host";

/* What a profile has in the place of what a rule found. Findings of the other rules are about what
 * every job has anyway, or are dealt with grant by grant. */
static const char *const replacements[RULE_COUNT] = {
    [RULE_PRIVILEGED] = "no job is privileged",
    [RULE_CONTROL_SOCKET] = "do that step outside, and give the job its result",
    [RULE_HOST_NAMESPACE] = "every job has namespaces of its own",
    [RULE_CAPABILITY] = "no job has a capability",
    [RULE_DEVICE] = "no job has a device of the host",
    [RULE_ROOT_USER] = "no job runs as root",
    [RULE_WRITABLE_ROOT] = "a job writes to /workspace, /tmp and its home",
    [RULE_UNCONFINED] = "every job is confined",
    [RULE_CREDENTIAL] = "grant it for one host under `secrets`",
    [RULE_OPEN_NETWORK] = "no job is reachable, and it reaches only what `network` grants",
    [RULE_UNREAD] = "nothing is granted for it",
};

/* A command that holds one of the programs and one of the verbs needs the registry. */
static const struct {
    const char *programs, *verbs, *registry;
} installers[] = {
    { "npm pnpm yarn", "install i ci add", "npm" },
    { "pip pip3", "install download wheel", "pip" },
};

struct suggester {
    const struct container *container;
    struct outline outline;
    struct strings *dropped;
};

static void drop(struct suggester *suggester, const char *what, const char *reason)
{
    AUTO_FREE char *text = xformat("%s: %s", what, reason);
    strings_take(suggester->dropped, secret_mask(text));
}

PRINTF_LIKE(4, 5)
static bool offer(struct suggester *suggester, const char *what, enum section section,
                  const char *format, ...)
{
    FORMATTED(line, format);
    struct error err;
    if (outline_try(&suggester->outline, section, line, &err) == 0)
        return true;
    drop(suggester, what, err.text);
    return false;
}

static char *describe(const char *kind, const char *name)
{
    AUTO_FREE char *masked = secret_mask(name);
    return xformat("the %s %.200s", kind, masked);
}

static void suggest_image(struct suggester *suggester)
{
    struct fact image = container_last(suggester->container, FACT_IMAGE);
    if (image_is_pinned(image) && strchr(image.text, '@') == strrchr(image.text, '@') &&
        strchr(image.text, '@')) {
        AUTO_FREE char *name = outline_quote(image.text);
        if (offer(suggester, "its image", SECTION_TOP, "image: %s", name))
            return;
    } else {
        drop(suggester, "its image, which has no digest here",
             "the job gets this machine's /usr; `cordon image pull` prints a name for `image`");
    }
    offer(suggester, "a waiver", SECTION_WAIVE,
          "- {check: pinned-image, why: the job uses the programs installed on this machine}");
}

/* A relative path starts from the file's folder, or for a dev container, from its project. */
static char *locate(const struct container *container, const char *path)
{
    if (*path == '/' || *path == '~' || container->dialect == DIALECT_COMMAND)
        return xstrdup(path);
    AUTO_FREE char *folder = path_parent(container->source->name);
    char *settings =
        container->dialect == DIALECT_DEVCONTAINER ? strstr(folder, ".devcontainer") : NULL;
    if (settings)
        *settings = '\0';
    AUTO_FREE char *joined = *folder ? path_join(folder, path) : xstrdup(path);
    AUTO_FREE char *normal = path_normal(joined);
    return xstrdup(!normal ? joined : *normal ? normal : ".");
}

static void suggest_copy(struct suggester *suggester, const struct host_mount *mount,
                         const char *plain, const char *what)
{
    AUTO_FREE char *located = locate(suggester->container, mount->source.text);
    AUTO_FREE char *path = outline_quote(located);
    const char *below = path_below(mount->target, "/workspace");
    AUTO_FREE char *name = outline_quote(below && *below    ? below
                                         : below || !*plain ? "."
                                                            : path_name(plain));
    if (offer(suggester, what, SECTION_INPUTS,
              "- {path: %s, name: %s, why: the container mounts it}", path, name) &&
        !mount->read_only) {
        AUTO_FREE char *writing = xformat("writing to %s", what);
        drop(suggester, writing,
             "the job changes a copy in /workspace, and --out releases the changes; to work "
             "on it in place, name it under `project`");
    }
}

static void suggest_mount(struct suggester *suggester, const struct host_mount *mount)
{
    bool climbs;
    AUTO_FREE char *plain = host_path_plain(mount->source.text, &climbs);
    AUTO_FREE char *what = describe("mount of", mount->source.text);
    if (host_path_socket(plain) || host_path_socket(mount->target))
        return;
    if (mount->source.open) {
        drop(suggester, what, "its path depends on a variable");
    } else if (host_path_credential(plain) || (!climbs && host_path_socket_folder(plain))) {
        drop(suggester, what, "no job is given a credential's file or a control socket");
    } else if (!mount->read_only || *plain != '/' || *mount->target != '/') {
        suggest_copy(suggester, mount, plain, what);
    } else {
        AUTO_FREE char *located = locate(suggester->container, mount->source.text);
        AUTO_FREE char *path = outline_quote(located), *dest = outline_quote(mount->target);
        offer(suggester, what, SECTION_MOUNTS,
              "- {path: %s, dest: %s, why: the container mounts it}", path, dest);
    }
}

/* A variable that is or may be a credential is left out here: a finding already reports it. */
static void suggest_variable(struct suggester *suggester, struct fact variable)
{
    size_t length = strcspn(variable.text, "=");
    AUTO_FREE char *name = xstrndup(variable.text, length);
    const char *value = variable.text + length + (variable.text[length] == '=');
    if (secret_find(name, length) || secret_in_variable(name, value) || has_login(value))
        return;
    AUTO_FREE char *what =
        describe("variable", strpbrk(name, " :/") ? "with no proper name" : name);
    AUTO_FREE char *quoted_name = outline_quote(name), *quoted = outline_quote(value);
    if (judge_name(name, length) >= HINT_TOKEN)
        drop(suggester, what, "it is named like a credential");
    else if (is_one_of(name, "PATH HOME HOSTNAME TERM DOCKER_HOST CONTAINER_HOST SSH_AUTH_SOCK"))
        drop(suggester, what, "it describes the container, and would mislead a job");
    else if (variable.rewritten || variable.variable || !variable.text[length])
        drop(suggester, what, "its value comes from the caller; pass it with -e");
    else
        offer(suggester, what, SECTION_ENV, "- {name: %s, value: %s, why: the container sets it}",
              quoted_name, quoted);
}

static bool command_has(const struct container *container, const char *wanted)
{
    VECTOR_EACH (word, &container->facts[FACT_WORD]) {
        AUTO_FREE char *copy = xstrdup(word->text);
        for (char *rest = copy, *part; (part = strsep(&rest, " \t\n;&|'\""));)
            if (*part && is_one_of(path_name(part), wanted))
                return true;
    }
    return false;
}

static void suggest_registries(struct suggester *suggester)
{
    const struct container *container = suggester->container;
    if (container->dialect != DIALECT_KUBERNETES && container->facts[FACT_NETWORK].count == 1 &&
        fact_is(container_last(container, FACT_NETWORK), "none"))
        return;
    for (size_t i = 0; i < ARRAY_LEN(installers); i++)
        if (command_has(container, installers[i].programs) &&
            command_has(container, installers[i].verbs))
            offer(suggester, "a package registry", SECTION_NETWORK,
                  "- {registry: %s, why: the command installs packages}", installers[i].registry);
}

/* In Kubernetes, 500m is half a CPU. */
static void suggest_limit(struct suggester *suggester, enum fact_kind kind, const char *key)
{
    struct fact limit = container_last(suggester->container, kind);
    if (!limit.text || limit.open || strtod(limit.text, NULL) <= 0)
        return;
    AUTO_FREE char *what = describe("limit on", key);
    AUTO_FREE char *value = kind == FACT_CPUS && ends_with(limit.text, "m")
                                ? xformat("%g", strtod(limit.text, NULL) / 1000)
                                : outline_quote(limit.text);
    offer(suggester, what, SECTION_LIMITS, "%s: %s", key, value);
}

static void suggest_grants(struct suggester *suggester)
{
    const struct container *container = suggester->container;
    if (runtime_isolation(container))
        offer(suggester, "its runtime", SECTION_TOP, "isolation: %s", runtime_isolation(container));
    suggest_image(suggester);
    VECTOR_EACH (mount, &container->mounts)
        suggest_mount(suggester, mount);
    VECTOR_EACH (other, &container->facts[FACT_VOLUMES_FROM])
        drop(suggester, "the volumes of another container", "name the paths under `inputs`");
    VECTOR_EACH (variable, &container->facts[FACT_VARIABLE])
        suggest_variable(suggester, *variable);
    suggest_registries(suggester);
    suggest_limit(suggester, FACT_MEMORY, "memory");
    suggest_limit(suggester, FACT_CPUS, "cpus");
    suggest_limit(suggester, FACT_PIDS, "pids");
}

/* What is found of a pod is found of each container in it. */
static bool concerns(const struct audit_finding *finding, const struct container *container)
{
    const struct container *own = finding->container;
    return own == container || (!own->runs && own->source == container->source &&
                                (!*own->name || path_within(container->name, own->name)));
}

static void drop_finding(struct suggester *suggester, const struct audit_finding *finding)
{
    if (!concerns(finding, suggester->container) || !replacements[finding->rule])
        return;
    AUTO_FREE char *what = xformat("%s (%s)", audit_rules[finding->rule].name, finding->message);
    drop(suggester, what, replacements[finding->rule]);
}

static const struct container *choose(const struct audit *audit, const char *name,
                                      struct strings *others)
{
    const struct container *chosen = NULL;
    VECTOR_EACH (each, &audit->containers) {
        if (!(*each)->runs)
            continue;
        if (!chosen &&
            (!name || !strcmp((*each)->name, name) || !strcmp(path_name((*each)->name), name)))
            chosen = *each;
        else
            strings_add(others, (*each)->name);
    }
    return chosen;
}

static char *write_profile(const struct suggester *suggester)
{
    struct buffer text = { 0 };
    AUTO_FREE char *name = outline_comment(suggester->container->name);
    buffer_format(&text, "# The nearest profile to \"%s\". Review its threat and each why.\n",
                  name);
    buffer_add_text(&text, "# A profile holds no command and no named volume; `caches` keeps a "
                           "folder between jobs.\n");
    if (suggester->dropped->count)
        buffer_add_text(&text, "# Dropped:\n");
    for (size_t i = 0; i < suggester->dropped->count && i < MOST_COMMENTS; i++) {
        AUTO_FREE char *line = outline_comment(suggester->dropped->items[i]);
        buffer_format(&text, "#  - %s\n", line);
    }
    if (suggester->dropped->count > MOST_COMMENTS)
        buffer_add_text(&text, "#  - and more, which --json lists\n");
    outline_write(&suggester->outline, &text);
    return buffer_take(&text);
}

int audit_suggest(const struct audit *audit, const char *name, struct suggestion *suggestion,
                  struct error *err)
{
    AUTO_STRINGS struct strings others = { 0 };
    struct suggester suggester = { choose(audit, name, &others), .dropped = &suggestion->dropped };
    AUTO_FREE char *other_names = text_few_of(&others);
    if (!suggester.container)
        return others.count
                   ? error_set(err, "no container is called %s; there are: %s", name, other_names)
                   : error_set(err, "there is no container to suggest a profile for");
    int result = outline_try(&suggester.outline, SECTION_TOP, opening, err);
    if (result == 0) {
        VECTOR_EACH (finding, &audit->findings)
            drop_finding(&suggester, finding);
        suggest_grants(&suggester);
        AUTO_FREE char *what = describe("other containers,", other_names);
        if (others.count)
            drop(&suggester, what, "a profile is for one job; choose with --container");
        suggestion->profile = write_profile(&suggester);
    }
    outline_free(&suggester.outline);
    return result;
}

void suggestion_free(struct suggestion *suggestion)
{
    free(suggestion->profile);
    strings_free(&suggestion->dropped);
}
