/* From a draft to the plan: refuse what cannot be granted, fill in the defaults, and seal it. */
#include <endian.h>
#include <sched.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "supervisor/plan/caches.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/policy.h"
#include "supervisor/plan/request.h"

#define DEFAULT_MOST_CPUS 4
#define DEFAULT_SESSION_MS ((uint64_t)60 * 60 * 1000)
#define DEFAULT_SHELL_MS ((uint64_t)7 * 24 * 60 * 60 * 1000)

static int vet_sensitivity(const struct plan *plan, struct error *err)
{
    if (plan->threat.sensitivity != SENSITIVITY_CONFIDENTIAL ||
        strcmp(plan->isolation, "native") != 0 || plan_waiver(plan, "shared-kernel"))
        return 0;
    return error_refuse(err,
                        "profile %s is for confidential data, and a native job shares this "
                        "machine's kernel; use --isolation gvisor or vm, or to accept that, add "
                        "\"waive: [{check: shared-kernel, why: ...}]\"",
                        plan->profile_name);
}

static int take_callers_variables(struct plan *plan, struct error *err)
{
    VECTOR_EACH (variable, &plan->env) {
        const char *value = variable->value ? NULL : getenv(variable->name);
        if (!variable->value && !value) {
            error_write(err, "the variable %s is not set here; export it, or give it a value",
                        variable->name);
            err->number = ENOENT;
            return -1;
        }
        if (value && variable_vet(variable->name, value, err) < 0)
            return -1;
        if (value)
            variable->value = xstrdup(value);
    }
    return 0;
}

/* Zero is no ceiling. */
static uint64_t capped(uint64_t value, uint64_t ceiling)
{
    return ceiling && ceiling < value ? ceiling : value;
}

static uint64_t larger(uint64_t first, uint64_t second)
{
    return first > second ? first : second;
}

static uint64_t default_millicpus(const struct plan *plan)
{
    cpu_set_t usable;
    uint64_t count =
        sched_getaffinity(0, sizeof(usable), &usable) == 0 ? (uint64_t)CPU_COUNT(&usable) : 0;
    return 1000 * (plan->project.top && count ? count : capped(DEFAULT_MOST_CPUS, count));
}

/* For processes. A project's builds get half of the machine, in whole gigabytes. */
static uint64_t default_memory(const struct plan *plan)
{
    struct sysinfo machine;
    if (!plan->project.top || strcmp(plan->isolation, "vm") == 0 || sysinfo(&machine) < 0)
        return 2 * GIB;
    return larger(2 * GIB, (uint64_t)machine.totalram * machine.mem_unit / 2 / GIB * GIB);
}

/* Files go on disk where memory would not hold them. Only a watchdog holds the limit there, so
 * --strict keeps them in memory. */
static int settle_scratch(struct plan *plan, struct error *err)
{
    const uint64_t *stated = plan->limits.of;
    bool can = strcmp(plan->isolation, "vm") != 0;
    bool needs = plan->project.top ||
                 (stated[LIMIT_MEMORY] && stated[LIMIT_DISK] > larger(GIB, stated[LIMIT_MEMORY]));
    if (plan->scratch == SCRATCH_DISK && !can)
        return error_refuse(err, "a VM keeps its files in memory; drop --scratch disk, and raise "
                                 "--disk, or use --isolation gvisor");
    if (plan->scratch == SCRATCH_UNSTATED)
        plan->scratch = needs && can && !plan->strict ? SCRATCH_DISK : SCRATCH_MEMORY;
    return 0;
}

static void default_limit(struct plan *plan, const struct policies *policies, enum limit limit,
                          uint64_t value)
{
    if (plan->limits.of[limit])
        return;
    value = capped(larger(value, limit_kinds[limit].least), limit_kinds[limit].most);
    VECTOR_EACH (policy, &policies->all)
        value = capped(value, policy->limits.of[limit]);
    plan->limits.of[limit] = value;
}

static void default_budget(struct plan *plan, const struct policies *policies, enum budget part,
                           uint64_t value)
{
    VECTOR_EACH (policy, &policies->all)
        value = capped(value, policy->budget[part]);
    if (!*budget_part(&plan->outputs, part))
        *budget_part(&plan->outputs, part) = value;
}

/* Later defaults follow from earlier limits, as those stand under the policy. */
static void fill_defaults(struct plan *plan, const struct policies *policies)
{
    const uint64_t *of = plan->limits.of;
    bool is_project = plan->project.top, on_disk = plan->scratch == SCRATCH_DISK;
    default_limit(plan, policies, LIMIT_TIMEOUT,
                  plan->for_shell                   ? DEFAULT_SHELL_MS
                  : plan->for_session || is_project ? DEFAULT_SESSION_MS
                                                    : DEFAULT_TIMEOUT_MS);
    default_limit(plan, policies, LIMIT_CPUS, default_millicpus(plan));
    default_limit(plan, policies, LIMIT_CPU_TIME, of[LIMIT_TIMEOUT] * of[LIMIT_CPUS] / 1000);
    default_limit(plan, policies, LIMIT_DISK, on_disk ? 32 * GIB : is_project ? 4 * GIB : GIB);
    default_limit(plan, policies, LIMIT_MEMORY,
                  default_memory(plan) + (on_disk ? 0 : of[LIMIT_DISK]));
    default_limit(plan, policies, LIMIT_FILE_SIZE, of[LIMIT_DISK]);
    default_limit(plan, policies, LIMIT_PIDS, is_project ? 4096 : 512);
    default_limit(plan, policies, LIMIT_INODES, is_project ? 2000000 : 200000);
    plan->output_is_default = !of[LIMIT_OUTPUT];
    VECTOR_EACH (policy, &policies->all)
        plan->output_is_default &= !policy->limits.of[LIMIT_OUTPUT];
    default_limit(plan, policies, LIMIT_OUTPUT, 64 * MIB);
    default_limit(plan, policies, LIMIT_CONCURRENCY, 64);
    default_budget(plan, policies, BUDGET_SIZE, 2 * larger(GIB, of[LIMIT_DISK]));
    default_budget(plan, policies, BUDGET_ENTRIES, larger(1000000, of[LIMIT_INODES]));
    default_budget(plan, policies, BUDGET_DEPTH, 8);
}

/* A label and two texts, each with its NUL, so that no two plans give the same bytes. */
static void hash_fact(struct hasher *hasher, const char *label, const char *first,
                      const char *second)
{
    const char *const parts[] = { label, first, second ? second : "" };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        hasher_add(hasher, parts[i], strlen(parts[i]) + 1);
}

static void hash_globs(struct hasher *hasher, const char *label, const struct strings *globs)
{
    VECTOR_EACH (glob, globs)
        hash_fact(hasher, label, *glob, NULL);
}

static void hash_number(struct hasher *hasher, uint64_t number)
{
    uint64_t bytes = htobe64(number);
    hasher_add(hasher, &bytes, sizeof(bytes));
}

static void hash_network(struct hasher *hasher, const struct network_plan *network)
{
    VECTOR_EACH (grant, &network->grants) {
        hash_fact(hasher, "network", grant->host ? grant->host : "", grant->registry);
        hash_number(hasher, (uint64_t)grant->port << 1 | grant->private);
        hash_number(hasher, grant->max_sent);
        hash_number(hasher, grant->packages.max_count);
        hash_number(hasher, grant->packages.max_bytes);
        hash_globs(hasher, "method", &grant->methods);
        hash_globs(hasher, "path", &grant->paths);
        hash_globs(hasher, "package", &grant->packages.allow);
    }
    VECTOR_EACH (secret, &network->secrets) {
        hash_fact(hasher, "secret", secret->name, secret->file);
        /* Idempotency keys store this digest, so a grant that names no place keeps the one that it
         * has always had. The profile's digest covers its entries' other keys. */
        hash_fact(hasher, "at", secret->host, secret->header ? secret->header : "Authorization");
        if (secret->narrowed_in_word)
            hash_fact(hasher, "only", "", secret->query);
        hash_number(hasher, secret->port);
        hash_number(hasher, secret->ttl_ms);
        hash_globs(hasher, "mint", &secret->mint);
        hash_globs(hasher, "revoke", &secret->revoke);
    }
    hash_globs(hasher, "ca", &network->authorities);
    VECTOR_EACH (ports, &network->published) {
        hash_fact(hasher, "publish", "", NULL);
        hash_number(hasher, (uint64_t)ports->host_port << 16 | ports->port);
    }
    if (network->allow_mint)
        hash_fact(hasher, "allow-mint", "", NULL);
}

/* Of what the flags mean, not of how they are spelled. */
static struct digest digest_plan(struct plan *plan, const struct policies *policies)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, &plan->profile_digest, sizeof(struct digest));
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        hash_number(&hasher, plan->limits.of[limit]);
    for (enum budget part = 0; part < BUDGET_COUNT; part++)
        hash_number(&hasher, *budget_part(&plan->outputs, part));
    hash_number(&hasher, (uint64_t)plan->strict << 1 | plan->outputs.quarantine);
    hash_fact(&hasher, "runtime", plan->isolation, plan->image);
    hash_fact(&hasher, "workdir", plan->workdir, NULL);
    if (plan->project.top)
        hash_fact(&hasher, "project", plan->project.part, plan->project.repository);
    if (plan->for_server)
        hash_fact(&hasher, "served", "", NULL);
    if (plan->scratch == SCRATCH_DISK)
        hash_fact(&hasher, "scratch", "disk", NULL);
    if (plan->cache_owner)
        hash_number(&hasher, plan->cache_size);
    if (plan->outputs.mirror)
        hash_fact(&hasher, "mirror", plan->outputs.mirror, NULL);
    if (plan->outputs.review)
        hash_fact(&hasher, "review", "", NULL);
    VECTOR_EACH (policy, &policies->all)
        hash_fact(&hasher, "policy", digest_hex(policy->digest).text, NULL);
    VECTOR_EACH (input, &plan->inputs)
        hash_fact(&hasher, "input", input->source, input->target);
    VECTOR_EACH (mount, &plan->mounts)
        hash_fact(&hasher, "mount", mount->source, mount->target);
    VECTOR_EACH (variable, &plan->env)
        hash_fact(&hasher, "env", variable->name, variable->value);
    VECTOR_EACH (allowance, &plan->outputs.allow)
        hash_fact(&hasher, "allow", finding_kinds[allowance->kind].name, allowance->match);
    hash_globs(&hasher, "exclude", &plan->exclude);
    hash_globs(&hasher, "credentials", &plan->include_credentials);
    hash_globs(&hasher, "keep", &plan->outputs.keep);
    hash_globs(&hasher, "require", &plan->outputs.require);
    hash_network(&hasher, &plan->network);
    return hasher_digest(&hasher);
}

int request_settle(struct plan *plan, const char *state_folder, struct error *err)
{
    AUTO_POLICIES struct policies policies = { 0 };
    if (policies_load(&policies, err) < 0 || vet_sensitivity(plan, err) < 0 ||
        paths_settle(plan, state_folder, err) < 0 || egress_grants_settle(plan, err) < 0)
        return -1;
    VECTOR_EACH (policy, &policies.all)
        if (policy_enforce(policy, plan, err) < 0)
            return -1;
    if (egress_grants_vet_commands(plan, err) < 0 || take_callers_variables(plan, err) < 0 ||
        settle_scratch(plan, err) < 0 || caches_settle(plan, &policies, state_folder, err) < 0)
        return -1;
    if (plan->outputs.review && !plan->outputs.quarantine)
        return error_set(err,
                         "--review keeps changes that --no-quarantine would destroy; drop one");
    if (plan->outputs.mirror && plan->outputs.keep.count)
        return error_set(err, "--mirror releases one whole folder, and --keep a part; drop one");
    if (plan->outputs.mirror && plan->for_session)
        return error_set(err, "--mirror is for one command; use it with cordon run");
    project_add_grants(plan, &policies, state_folder);
    fill_defaults(plan, &policies);
    plan->digest = digest_plan(plan, &policies);
    return 0;
}

int request_plan_outputs(const struct request *request, struct plan *plan, struct error *err)
{
    AUTO_POLICIES struct policies policies = { 0 };
    if (request_draft(request, plan, err) < 0 || policies_load(&policies, err) < 0)
        return -1;
    struct plan outputs_alone = { .outputs = plan->outputs };
    VECTOR_EACH (policy, &policies.all)
        if (policy_enforce(policy, &outputs_alone, err) < 0)
            return -1;
    fill_defaults(plan, &policies);
    return 0;
}

int request_plan_additions(const struct request *request, const char *state_folder,
                           struct plan *plan, struct error *err)
{
    AUTO_POLICIES struct policies policies = { 0 };
    draft_start(plan);
    free(plan->workdir);
    plan->workdir = NULL;
    if (request_apply(request, plan, err) < 0 || policies_load(&policies, err) < 0 ||
        paths_settle(plan, state_folder, err) < 0)
        return -1;
    VECTOR_EACH (policy, &policies.all)
        if (policy_enforce(policy, plan, err) < 0)
            return -1;
    return take_callers_variables(plan, err);
}
