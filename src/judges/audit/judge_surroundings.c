/* open-network, no-limits and unpinned-image. */
#include <math.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "judges/audit/judges.h"

#define DIGEST_LENGTH 64

/* Gives whether the network is surely closed. */
static bool judge_network(const struct container *container, struct fact network)
{
    AUTO_FREE char *mode = xstrndup(network.text, strcspn(network.text, ":,"));
    const char *fix = remedy(container, REMEDY_NETWORK);
    if (strcmp(network.text, "none") == 0)
        return !judge_doubt(container, RULE_OPEN_NETWORK, network);
    if (is_one_of(mode, "host name=host"))
        finding_add(container, RULE_OPEN_NETWORK, SEVERITY_HIGH, network.line, fix,
                    "it has the host's network, with the services on its loopback");
    else if (!*mode || is_one_of(mode, "bridge default nat podman private slirp4netns pasta"))
        finding_add(container, RULE_OPEN_NETWORK, SEVERITY_HIGH, network.line, fix,
                    "it can connect to any address");
    else if (!judge_doubt(container, RULE_OPEN_NETWORK, network))
        finding_add(container, RULE_OPEN_NETWORK, SEVERITY_UNKNOWN, network.line, fix,
                    "it is on the network %s, which is defined elsewhere",
                    source_quote(container->source, network.text));
    return false;
}

/* In Kubernetes the network is the pod's, and a port of the host passes any policy on egress. */
static void judge_networks(const struct container *container)
{
    bool is_pod = container->dialect == DIALECT_KUBERNETES, closed = !is_pod;
    unsigned open_at = 0;
    VECTOR_EACH (network, &container->facts[FACT_NETWORK]) {
        if (!fact_is(*network, "bridge") || !open_at)
            closed &= judge_network(container, *network);
        open_at = fact_is(*network, "bridge") ? network->line : open_at;
    }
    if (!container->facts[FACT_NETWORK].count) {
        closed = false;
        if (!is_pod && !container->partial)
            judge_network(container, (struct fact){ "default", "", container->line });
    }
    VECTOR_EACH (port, &container->facts[FACT_PORT]) {
        bool local = starts_with(port->text, "127.") || starts_with(port->text, "::1:") ||
                     starts_with(port->text, "[::1]") ||
                     (container->dialect == DIALECT_DEVCONTAINER &&
                      is_one_of(port->key, "appPort") && !strchr(port->text, ':'));
        finding_add(container, RULE_OPEN_NETWORK, local || closed ? SEVERITY_LOW : SEVERITY_MEDIUM,
                    port->line,
                    local ? "Remove the port." : "Remove the port, or bind it to 127.0.0.1.",
                    "it publishes a port (%s) %s", source_quote(container->source, port->text),
                    local ? "on the host's loopback" : "to the host's network");
    }
}

/* 0, -1 and "max" mean none. A set of CPUs may be "0" alone. */
static bool is_limit(struct fact fact)
{
    if (!fact.text)
        return false;
    double amount = strtod(fact.text, NULL);
    return (amount > 0 && isfinite(amount)) ||
           (*fact.text == '0' && is_one_of(fact.key, "cpuset --cpuset-cpus CpusetCpus"));
}

static void note_lack(const struct container *container, struct fact fact, const char *name,
                      struct strings *lacking)
{
    if (fact.open)
        judge_doubt(container, RULE_NO_LIMITS, fact);
    else if (!is_limit(fact) && (fact.text || !container->partial))
        strings_add(lacking, name);
}

/* Without a CPU limit the host's scheduler still gives the others their share. A pod cannot limit
 * its processes: the node does. */
static void judge_limits(const struct container *container)
{
    AUTO_STRINGS struct strings lacking = { 0 };
    note_lack(container, container_last(container, FACT_MEMORY), "memory", &lacking);
    if (container->dialect != DIALECT_KUBERNETES)
        note_lack(container, container_last(container, FACT_PIDS), "processes", &lacking);
    enum severity severity = lacking.count ? SEVERITY_MEDIUM : SEVERITY_LOW;
    struct fact cpus = container_last(container, FACT_CPUS);
    VECTOR_EACH (share, &container->facts[FACT_CPU_SHARE])
        if (is_limit(*share) || (share->open && !is_limit(cpus)))
            cpus = *share;
    note_lack(container, cpus, "CPU", &lacking);
    AUTO_FREE char *names = text_few_of(&lacking);
    if (lacking.count)
        finding_add(container, RULE_NO_LIMITS, severity, container->line,
                    remedy(container, REMEDY_LIMITS), "it has no limit on %s", names);
}

bool image_is_pinned(struct fact image)
{
    if (!image.text)
        return false;
    const char *at = strrchr(image.text, '@'), *digest = at ? at + 1 : image.text;
    if (starts_with(digest, "sha256:"))
        digest += strlen("sha256:");
    else if (at)
        return false;
    return strlen(digest) == DIGEST_LENGTH && strspn(digest, "0123456789abcdef") == DIGEST_LENGTH;
}

/* A login may stand before the registry's name. */
static const char *show_image(const struct container *container, const char *image)
{
    const char *at = strrchr(image, '@');
    return source_quote(container->source,
                        at && !starts_with(at, "@sha") && at[1] != '$' ? at + 1 : image);
}

/* A variable after the colon is taken for a tag. */
static bool may_hold_digest(const char *image)
{
    return strchr(image, '@') || (ends_with(image, "}") && !strchr(path_name(image), ':'));
}

static void judge_image(const struct container *container)
{
    static const char fix[] = "Name the image as NAME@sha256:DIGEST.";
    struct fact image = container_last(container, FACT_IMAGE);
    struct fact build = container_last(container, FACT_BUILD);
    if (image_is_pinned(image)) {
        if (image.variable && !image.open)
            judge_doubt(container, RULE_UNPINNED_IMAGE, image);
    } else if (build.text) {
        finding_add(container, RULE_UNPINNED_IMAGE, SEVERITY_UNKNOWN, build.line, fix,
                    "its image is built from a Dockerfile that was not read");
    } else if (image.open && may_hold_digest(image.text)) {
        judge_doubt(container, RULE_UNPINNED_IMAGE, image);
    } else if (image.text) {
        finding_add(container, RULE_UNPINNED_IMAGE, SEVERITY_MEDIUM, image.line, fix,
                    "the image %s is not pinned by digest", show_image(container, image.text));
    }
}

void judge_surroundings(const struct container *container)
{
    judge_networks(container);
    judge_limits(container);
    judge_image(container);
}
