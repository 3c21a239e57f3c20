/* Turns the plan's network grants into the broker's rules, the boundary's doors, and what the job's
 * clients need. */
#include <string.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/host/host_variables.h"
#include "supervisor/job/steps.h"
#include "supervisor/network/registry.h"
#include "supervisor/network/trust.h"
#include "supervisor/plan/suffix.h"

#define BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* Clients that bring their own authorities, or look for them elsewhere. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",       "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",    "PIP_CERT",
    "AWS_CA_BUNDLE",       "CARGO_HTTP_CAINFO", "DENO_CERT",
};

static struct strings variables_for_host(const struct sandbox_options *options)
{
    const struct plan *plan = options->plan;
    struct job_places places = { plan->project.top };
    bool runs_any = false;
    VECTOR_EACH (grant, &plan->network.grants)
        runs_any |= grant->registry != NULL;
    VECTOR_EACH (secret, &plan->network.secrets)
        runs_any |= secret->mint.count > 0;
    if (!runs_any)
        return (struct strings){ 0 };
    VECTOR_EACH (input, &plan->inputs)
        strings_add(&places.folders, input->source);
    if (options->destination)
        strings_add(&places.folders, options->destination);
    struct strings variables = host_variables(&places, options->notifier);
    strings_free(&places.folders);
    return variables;
}

static int gather_rules(struct job *job, const struct strings *variables, struct error *err)
{
    struct rules *rules = &job->egress.rules;
    bool has_registry = false;
    VECTOR_EACH (grant, &job->options.plan->network.grants) {
        struct network_grant *copy = &VECTOR_ADD(&rules->all)->grant;
        *copy = *grant;
        copy->host = grant->registry ? NULL : xstrdup(grant->host);
        copy->registry = xstrdup_or_null(grant->registry);
        copy->methods = strings_copy(&grant->methods);
        copy->paths = strings_copy(&grant->paths);
        copy->packages.allow = strings_copy(&grant->packages.allow);
        has_registry |= grant->registry != NULL;
    }
    if (!has_registry ||
        registries_look_up(rules, variables, &job->provisions, job->options.notifier,
                           job->options.signal_fd, err) == 0)
        return 0;
    /* A rule with no host must not reach the record. */
    rules_free(rules);
    return -1;
}

/* A grant with no port has two doors, and any other the same one twice. */
static struct boundary_door door_of(const struct network_grant *grant, bool second)
{
    const char *host = strcmp(grant->host, "localhost") == 0 ? "127.0.0.1" : grant->host;
    struct boundary_door door = { .port = grant->port ? grant->port : second ? 443 : 80 };
    door.for_names = !address_parse(host, &door.address);
    if (door.for_names)
        door.address = (struct address){ { 0 } };
    return door;
}

static void plan_doors(struct boundary *boundary, const struct network_grant *grant)
{
    for (int second = 0; second < 2; second++) {
        struct boundary_door door = door_of(grant, second);
        if (!boundary_has_door(boundary, &door))
            *VECTOR_ADD(&boundary->doors) = door;
    }
}

/* The job trusts what the broker trusts, since it meets servers directly where TLS is not ended. */
static void provide_trust(struct job *job)
{
    struct provisions *provisions = &job->provisions;
    bool ends_tls = rules_end_any_tls(&job->egress.rules);
    if (!ends_tls && !provisions->authorities.size)
        return;
    AUTO_BUFFER struct buffer trusted = { 0 };
    trust_add_system(&trusted);
    trust_add_pem(&trusted, buffer_text(&provisions->authorities));
    if (ends_tls) {
        const struct buffer *own = &job->egress.authority.certificate;
        buffer_add(&job->egress.trusted, trusted.data, trusted.size);
        job_authority_make(&job->egress.authority);
        buffer_add(&trusted, own->data, own->size);
    }
    trust_write_pem(&trusted, provide_file(provisions, BUNDLE));
    trust_write_java_store(&trusted, provide_file(provisions, "/etc/ssl/certs/java/cacerts"));
    for (size_t i = 0; i < ARRAY_LEN(bundle_variables); i++)
        strings_take(&provisions->variables, xformat("%s=" BUNDLE, bundle_variables[i]));
}

static int vet_value(const struct job *job, struct strings *words, const char *name,
                     const char *value, struct error *err)
{
    AUTO_FREE char *core = xstrndup(value, strcspn(value, "\r\n"));
    bool in_command = false;
    /* A shorter value could appear in a command by chance. */
    if (strlen(core) < 6)
        return 0;
    VECTOR_EACH (word, words) {
        if (strstr(*word, core)) {
            in_command = true;
            free(*word);
            *word = xformat("[masked: holds the secret %s]", name);
        }
    }
    if (in_command)
        return error_set(
            err,
            "the command holds the value of the secret %s; write it in single quotes, so that "
            "the job's shell expands $%s and not yours",
            name, name);
    VECTOR_EACH (variable, &job->options.plan->env)
        if (strstr(variable->value, core))
            return error_set(
                err, "the variable %s holds the value of the secret %s; have the job use $%s",
                variable->name, name, name);
    return 0;
}

int job_vet_words(const struct job *job, struct strings *words, struct error *err)
{
    int result = 0;
    VECTOR_EACH (grant, &job->options.plan->network.secrets) {
        const char *value = getenv(grant->name);
        if (value)
            result |= vet_value(job, words, grant->name, value, err);
        VECTOR_EACH (secret, &job->egress.rules.secrets)
            if (strcmp(secret->host, grant->host) == 0)
                result |= vet_value(job, words, grant->name, secret->value, err);
    }
    return result;
}

/* The caller's variables are known at once, before the command is written anywhere. Values from
 * other sources are among the rules when this is called again. */
int job_vet_secrets(struct job *job, struct error *err)
{
    if (job->options.plan->network.secrets.count && !job->shown_command.count)
        job->shown_command = strings_copy(job->options.only_command->words);
    return job_vet_words(job, &job->shown_command, err);
}

int job_prepare_network(struct job *job, struct error *err)
{
    const struct sandbox_options *options = &job->options;
    const struct network_plan *network = &options->plan->network;
    AUTO_STRINGS struct strings variables = variables_for_host(options);
    VECTOR_EACH (path, &network->authorities)
        if (trust_add_file(&job->provisions.authorities, *path, err) < 0)
            return -1;
    suffix_warn(network, options->notifier);
    if (publish_open(&job->publisher, network, err) < 0 || gather_rules(job, &variables, err) < 0)
        return -1;
    if (network->secrets.count &&
        (job_take_lease(job, err) < 0 ||
         credentials_obtain(options->plan, &variables, options->state, job->id.text,
                            options->signal_fd, &job->credentials, &job->egress.rules,
                            &job->provisions, err) < 0 ||
         job_vet_secrets(job, err) < 0 ||
         lease_add(options->state, &job->lease,
                   json_pack("{s{so}}", "record", "secrets", credentials_json(job->credentials)),
                   err) < 0))
        return -1;
    VECTOR_EACH (rule, &job->egress.rules.all)
        plan_doors(job->boundary, &rule->grant);
    VECTOR_EACH (ports, &network->published)
        if (options->at_terminal)
            notify(options->notifier, "the job's port %u is at http://127.0.0.1:%u", ports->port,
                   ports->host_port);
    job->boundary->provisions = &job->provisions;
    provide_trust(job);
    return 0;
}

static void take_sockets(struct job *job)
{
    VECTOR_EACH (socket, &job->boundary->gateway)
        egress_add_socket(&job->egress, socket->kind, socket->fd);
    job->boundary->gateway.count = 0;
}

int job_connect_network(struct job *job, struct error *err)
{
    job->egress.journal.running_id = job->options.offers_allow ? job->id.text : NULL;
    take_sockets(job);
    return egress_connect(&job->egress, err);
}

/* A door that was opened gets its broker even if the other one fails, which then refuses there. */
int job_open_doors(struct job *job, const struct network_grant *grant, struct error *err)
{
    struct boundary *boundary = job->boundary;
    int result = 0;
    for (int second = 0; second < 2 && result == 0; second++) {
        struct boundary_door door = door_of(grant, second);
        if (!boundary_has_door(boundary, &door))
            result = boundary->kind->add_door(boundary, &door, err);
    }
    take_sockets(job);
    return egress_wake(&job->egress, err) < 0 ? -1 : result;
}

void job_end_network(struct job *job)
{
    publish_close(&job->publisher);
    job->helper_survived = !inbound_stop(&job->inbound);
    job->helper_survived |= !egress_stop(
        &job->egress,
        (job->outcome.status == OUTCOME_EXITED || job->outcome.status == OUTCOME_SIGNALED) &&
            !job->interrupted_by,
        job->options.signal_fd);
    job->cleanup.checks[CLEANUP_CREDENTIALS] = credentials_end(job->credentials);
}

void job_prove_network_gone(const struct job *job, struct observation *seen)
{
    const struct observation *ports = &job->publisher.closed;
    if (job->helper_survived)
        *seen = observe(VERDICT_FAIL, "the broker or cordon-inbound outlived SIGKILL");
    else if (verdict_worst(seen->verdict, ports->verdict) != seen->verdict)
        *seen = *ports;
    else if (seen->verdict == VERDICT_PASS && job->publisher.listeners.count)
        *seen = observe(VERDICT_PASS, "%s; no published port listens", seen->seen);
}

void job_heed_pause(struct job *job)
{
    if (job->cut_ms || job->options.is_checkup || !pause_is_on(job->options.state))
        return;
    job->cut_ms = clock_wall_ms();
    egress_cut(&job->egress);
    inbound_cut(&job->inbound);
    job_end_network(job);
    struct observation seen = job->cleanup.checks[CLEANUP_CREDENTIALS];
    if (seen.verdict == VERDICT_PASS)
        seen = observe(VERDICT_PASS, "it goes on with no network and no secrets");
    job_prove_network_gone(job, &seen);
    struct error unnoted;
    lease_add(job->options.state, &job->lease,
              json_pack("{s{ss so} s{ss}}", "cut", "verdict", verdict_name(seen.verdict),
                        "observed", json_text(seen.seen), "record", "cut_at",
                        clock_timestamp(job->cut_ms).text),
              &unnoted);
}
