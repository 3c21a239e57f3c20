#include "judges/audit/audit.h"

#include <string.h>

#include "judges/audit/judges.h"
#include "judges/audit/readers.h"

#define FORMATS "Compose, devcontainer.json, Kubernetes, OCI config.json or docker inspect"

/* The first that knows a document reads it. */
static const struct {
    enum dialect dialect;
    bool (*knows)(struct config_item top);
    void (*read)(struct config_item top);
} readers[] = {
    { DIALECT_KUBERNETES, is_kubernetes, read_kubernetes },
    { DIALECT_OCI, is_oci, read_oci },
    { DIALECT_INSPECT, is_inspect, read_inspect },
    { DIALECT_DEVCONTAINER, is_devcontainer, read_devcontainer },
    { DIALECT_COMPOSE, is_compose, read_compose },
};

static struct source *add_source(struct audit *audit, const char *name)
{
    struct source *source = xcalloc(1, sizeof(*source));
    *source = (struct source){ audit, .index = audit->sources.count, .tree.loose_json = true };
    source->name = source_text(source, "%s", name);
    *VECTOR_ADD(&audit->sources) = source;
    return source;
}

/* The tree bounds each document, and a file may have many. */
static int vet_tree(const struct tree *tree, struct error *err)
{
    size_t nodes = 0, text = 0;
    VECTOR_EACH (document, &tree->documents) {
        nodes += (*document)->node_count;
        text += (*document)->text_size;
        if (nodes > TREE_MOST_NODES || text > TREE_MOST_TEXT)
            return error_at(err, (*document)->at,
                            "the documents hold too much, counting what aliases stand for");
    }
    return nodes ? 0 : error_set(err, "it is empty; expected " FORMATS);
}

static int finish_adding(const struct source *source, int parsed, struct error *err)
{
    if (parsed == 0 && vet_tree(&source->tree, err) == 0)
        return 0;
    if (parsed < 0 && strstr(buffer_text(&source->tree.text), "{{"))
        error_write_after(err, "if this is a template, audit what it renders");
    return error_context(err, "%s", source->name);
}

int audit_add_file(struct audit *audit, const char *path, struct error *err)
{
    struct source *source = add_source(audit, path);
    return finish_adding(source, tree_read(&source->tree, path, AUDIT_MOST_BYTES, err), err);
}

int audit_add_text(struct audit *audit, const char *name, const char *data, size_t size,
                   struct error *err)
{
    struct source *source = add_source(audit, name);
    return finish_adding(source, tree_parse(&source->tree, data, size, err), err);
}

int audit_add_command(struct audit *audit, char *const *words, struct error *err)
{
    struct source *source = add_source(audit, "command line");
    if (words[0] && !words[1]) {
        if (command_split(*words, &source->words, err) < 0)
            return -1;
    } else {
        for (; *words; words++)
            strings_add(&source->words, *words);
    }
    return source->words.count ? 0 : error_set(err, "expected docker run or podman run after --");
}

static void read_document(struct config_item top)
{
    if (config_is(top, NODE_LIST)) {
        CONFIG_EACH (item, top, NODE_LIST)
            read_document(item);
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(readers) && config_is(top, NODE_MAP); i++) {
        top.dialect = readers[i].dialect;
        if (readers[i].knows(top)) {
            readers[i].read(top);
            return;
        }
    }
    const char *text = config_is(top, NODE_SCALAR) ? top.node->text : "";
    source_refuse(top.source, top.line, "%s",
                  strstr(text, "docker run ") || strstr(text, "podman run ")
                      ? "scripts are not read; write the command itself after --"
                      : "this describes no container; expected " FORMATS);
}

static int compare_findings(const void *first, const void *second)
{
    const struct audit_finding *a = first, *b = second;
    if (a->container->source != b->container->source)
        return a->container->source->index < b->container->source->index ? -1 : 1;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    if (a->severity != b->severity)
        return a->severity > b->severity ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void judge_containers(struct audit *audit)
{
    bool any_runs = false;
    VECTOR_EACH (container, &audit->containers) {
        any_runs |= (*container)->runs;
        judge_privileges(*container);
        judge_confinement(*container);
        judge_host_mounts(*container);
        judge_credentials(*container);
        judge_surroundings(*container);
    }
    if (!any_runs && !audit->findings.count)
        finding_add(container_holder(audit->sources.items[0], DIALECT_COMMAND, "", 1), RULE_UNREAD,
                    SEVERITY_UNKNOWN, 1, "Audit the file that describes the container.",
                    "no container is described here");
}

void audit_settle(struct audit *audit)
{
    audit->verdict = VERDICT_UNKNOWN;
    VECTOR_EACH (container, &audit->containers)
        audit->verdict = (*container)->runs ? VERDICT_PASS : audit->verdict;
    VECTOR_EACH (finding, &audit->findings)
        if (finding->severity != SEVERITY_LOW)
            audit->verdict = verdict_worst(audit->verdict, finding->waived_for ? VERDICT_WAIVED
                                                           : finding->severity == SEVERITY_UNKNOWN
                                                               ? VERDICT_UNKNOWN
                                                               : VERDICT_FAIL);
}

int audit_judge(struct audit *audit, struct error *err)
{
    if (!audit->sources.count)
        return error_set(err, "there is nothing to audit; name a file, or write -- docker run ...");
    VECTOR_EACH (source, &audit->sources) {
        if ((*source)->words.count)
            read_command(*source);
        VECTOR_EACH (document, &(*source)->tree.documents)
            read_document((struct config_item){ *source, .node = *document, .key = "the document",
                                                .line = (*document)->at.line });
    }
    if (!audit->failed)
        judge_containers(audit);
    if (audit->failed) {
        audit->verdict = VERDICT_UNKNOWN;
        *err = audit->fault;
        return -1;
    }
    VECTOR_SORT(&audit->findings, compare_findings);
    audit_settle(audit);
    return 0;
}

void audit_free(struct audit *audit)
{
    VECTOR_EACH (container, &audit->containers)
        container_free(*container);
    VECTOR_EACH (source, &audit->sources) {
        tree_free(&(*source)->tree);
        strings_free(&(*source)->words);
        free(*source);
    }
    free(audit->containers.items);
    free(audit->sources.items);
    free(audit->findings.items);
    strings_free(&audit->texts);
}
