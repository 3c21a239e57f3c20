/* What can be said of the network grants and secrets only once the whole draft is there. */
#include <string.h>
#include <unistd.h>

#include "base/host/address.h"
#include "base/path.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/publish.h"
#include "supervisor/plan/suffix.h"

static int resolve_in_place(char **path, struct error *err)
{
    char *canonical = path_settle(*path, err);
    if (!canonical)
        return -1;
    free(*path);
    *path = canonical;
    return 0;
}

static bool job_could_read(const struct plan *plan, const char *file)
{
    VECTOR_EACH (input, &plan->inputs) {
        const char *below = path_below(file, input->source);
        if (below && (!*below || !any_glob_matches(&plan->exclude, below)))
            return true;
    }
    VECTOR_EACH (mount, &plan->mounts)
        if (path_within(file, mount->source))
            return true;
    return path_within(file, "/usr");
}

static int settle_source(const struct plan *plan, struct secret_grant *secret, struct error *err)
{
    if (secret->file && resolve_in_place(&secret->file, err) < 0)
        return -1;
    if (secret->file && job_could_read(plan, secret->file))
        return error_refuse(err, "the job could read %s; move it, or leave it out with --exclude",
                            secret->file);
    VECTOR_EACH (variable, &plan->env)
        if (strcmp(variable->name, secret->name) == 0)
            return error_refuse(err, "it is also granted as a plain variable; drop that grant");
    return 0;
}

static bool same_command(const struct strings *first, const struct strings *second)
{
    AUTO_FREE char *one = command_text(first), *other = command_text(second);
    return strcmp(one, other) == 0;
}

/* The job has one variable of each name, and so one placeholder. */
static int vet_namesakes(const struct plan *plan, const struct secret_grant *secret,
                         struct error *err)
{
    for (const struct secret_grant *other = plan->network.secrets.items; other < secret; other++)
        if (strcmp(other->name, secret->name) == 0 &&
            (strcmp(other->file ? other->file : "", secret->file ? secret->file : "") != 0 ||
             !same_command(&other->mint, &secret->mint) ||
             !same_command(&other->revoke, &secret->revoke)))
            return error_refuse(err, "it has two sources; keep one, or use two names");
    return 0;
}

static int grant_host(struct plan *plan, const struct secret_grant *secret, struct error *err)
{
    VECTOR_EACH (grant, &plan->network.grants)
        if (network_grant_covers(grant, secret->host, secret->port))
            return 0;
    AUTO_FREE char *why = xformat("the secret %s is used there", secret->name);
    return draft_host_word(plan, endpoint_format(secret->host, secret->port).text, why, err);
}

int egress_grants_settle(struct plan *plan, struct error *err)
{
    VECTOR_EACH (grant, &plan->network.grants)
        if (suffix_vet(grant, err) < 0)
            return -1;
    VECTOR_EACH (secret, &plan->network.secrets)
        if (settle_source(plan, secret, err) < 0 || vet_namesakes(plan, secret, err) < 0 ||
            grant_host(plan, secret, err) < 0)
            return error_context(err, "secret %s", secret->name);
    VECTOR_EACH (path, &plan->network.authorities) {
        if (resolve_in_place(path, err) < 0)
            return -1;
        if (access(*path, R_OK) < 0)
            return error_errno(err, "read the certificates in %s", *path);
    }
    return publish_settle(plan, err);
}

int egress_grants_vet_commands(const struct plan *plan, struct error *err)
{
    VECTOR_EACH (secret, &plan->network.secrets) {
        if (!secret->mint.count || plan->network.allow_mint)
            continue;
        AUTO_FREE char *mint = command_text(&secret->mint), *revoke = command_text(&secret->revoke);
        return error_refuse(err,
                            "secret %s needs --allow-mint, since it runs commands on this machine, "
                            "outside the job: `%s`, and later `%s`",
                            secret->name, mint, revoke);
    }
    return 0;
}
