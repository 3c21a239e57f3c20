/* From what a client asks for to a plan. A request can narrow the ceiling, and add variables. */
#include <sys/param.h>

#include "base/formats/json_text.h"
#include "base/path.h"
#include "front/serve/serve.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/publish.h"

#define WHY_OF_A_CLIENT "the client's request"

/* The names that E2B's clients send when their user gives none. */
#define INTERPRETER_TEMPLATE "code-interpreter-v1"
static const char *const usual_templates[] = { "base", INTERPRETER_TEMPLATE };

static int choose_template(const struct serving *serving, const char *name, struct error *err)
{
    VECTOR_EACH (listed, &serving->templates) {
        if (name && strcmp(*listed, name) == 0) {
            request_for_server(serving->request, *listed);
            return 0;
        }
    }
    request_for_server(serving->request, NULL);
    for (size_t i = 0; i < ARRAY_LEN(usual_templates); i++)
        if (!name || strcmp(usual_templates[i], name) == 0)
            return 0;
    error_set(
        err,
        "template '%.80s' not found; a template is a profile that the server lists with --template",
        name);
    return error_classify(err, ERROR_NOT_FOUND, REMEDY_NONE, NULL);
}

static int add_variables(const json_t *details, struct plan *plan, struct error *err)
{
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(details, "variables"), name, value) {
        VECTOR_EACH (set, &plan->env)
            if (strcmp(set->name, name) == 0)
                return error_refuse(
                    err, "the server sets the variable %s, and a request cannot replace it", name);
        if (!json_is_string(value))
            return error_refuse(err, "the variable %.80s is no string", name);
        if (draft_variable(plan, name, json_string_value(value), WHY_OF_A_CLIENT, err) < 0)
            return error_classify(err, ERROR_REFUSED, REMEDY_NONE, NULL);
    }
    return 0;
}

int variables_of_order(const json_t *details, struct strings *variables, struct error *err)
{
    AUTO_PLAN struct plan plan = { 0 };
    if (add_variables(details, &plan, err) < 0)
        return -1;
    VECTOR_EACH (variable, &plan.env)
        strings_take(variables, xformat("%s=%s", variable->name, variable->value));
    return 0;
}

/* What one job may have to itself would join the sandboxes of different clients. */
static int vet_sharing(const struct plan *plan, struct error *err)
{
    if (plan->project.given)
        return error_refuse(err, "cordon serve has no project, since its sandboxes change no file "
                                 "of this machine; give them a copy with --in");
    if (plan->caches.count)
        return error_refuse(err, "cordon serve has no caches, since one sandbox could leave "
                                 "something there for the next; give them packages with --mount");
    return publish_refuse(plan, "serve", err);
}

static bool reaches_server(const struct serving *serving, const struct network_grant *grant)
{
    struct address address;
    if (!grant->private || !network_grant_covers(grant, grant->host, serving->where.port))
        return false;
    /* A name could lead anywhere by the time that it is used. */
    return !address_parse(grant->host, &address) || address_is_loopback(&address) ||
           !address_is_loopback(&serving->where.address);
}

static int vet_reach(const struct serving *serving, const struct plan *plan, struct error *err)
{
    VECTOR_EACH (grant, &plan->network.grants)
        if (reaches_server(serving, grant))
            return error_refuse(err,
                                "the grant of %s could let a sandbox reach the server; remove it, "
                                "or listen on another port",
                                endpoint_format(grant->host, serving->where.port).text);
    VECTOR_EACH (grant, &plan->network.grants)
        VECTOR_EACH (peer, &serving->peers)
            if (grant->private && network_grant_covers(grant, grant->host, peer->port))
                return error_refuse(err,
                                    "the grant of %s could let a sandbox reach a replica; remove "
                                    "it, or give --peers another port",
                                    endpoint_format(grant->host, peer->port).text);
    const char *holder = NULL;
    VECTOR_EACH (file, &serving->key_files) {
        VECTOR_EACH (input, &plan->inputs)
            holder = path_within(*file, input->source) ? input->given : holder;
        VECTOR_EACH (mount, &plan->mounts)
            holder = path_within(*file, mount->source) ? mount->given : holder;
    }
    return holder
               ? error_refuse(err,
                              "every sandbox could read the key file, since it lies in %s; move it",
                              holder)
               : 0;
}

int plan_for_verify(const struct serving *serving, const char *template, struct plan *plan,
                    struct error *err)
{
    if (choose_template(serving, template, err) < 0 ||
        request_draft(serving->request, plan, err) < 0)
        return -1;
    plan->for_server = plan->for_session = false;
    return request_settle(plan, serving->state.path, err);
}

int plan_for_order(const struct serving *serving, const json_t *details, struct plan *plan,
                   struct error *err)
{
    AUTO_STRINGS struct strings hosts = { 0 };
    json_add_texts(details, "hosts", &hosts);
    if (choose_template(serving, json_field(details, "template"), err) < 0 ||
        request_draft(serving->request, plan, err) < 0 || vet_sharing(plan, err) < 0 ||
        add_variables(details, plan, err) < 0 ||
        (json_object_get(details, "hosts") && draft_narrow_network(plan, &hosts, err) < 0))
        return -1;
    /* A client's files leave when it reads them. Nobody would come for the rest. */
    plan->outputs.quarantine = plan->outputs.review = false;
    plan->preload.python |= json_field_is(details, "template", INTERPRETER_TEMPLATE);
    if (request_settle(plan, serving->state.path, err) < 0)
        return -1;
    uint64_t *memory = &plan->limits.of[LIMIT_MEMORY];
    json_int_t wanted = json_count(details, "memory");
    if (wanted > 0)
        *memory = MIN(*memory, MAX((uint64_t)wanted, limit_kinds[LIMIT_MEMORY].least));
    return vet_reach(serving, plan, err);
}
