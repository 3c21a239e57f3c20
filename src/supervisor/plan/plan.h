/* The plan: profile, flags and host policy made into one, before anything is created. It owns all
 * of its strings, and does not change once it is made. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/formats/digest.h"
#include "base/job_names.h"
#include "supervisor/plan/finding.h"
#include "supervisor/plan/limit.h"
#include "supervisor/plan/network.h"
#include "supervisor/plan/project.h"

/* A mount, by its index in the plan. A job with more than 64 does not start. */
#define MOUNT_BIT(index) ((uint64_t)1 << (index) % 64)
/* The system's folders, which count among those 64. */
#define SYSTEM_BIT MOUNT_BIT(63)

/* An input or a mount. */
struct path_grant {
    char *given;  /* as the user wrote it */
    char *source; /* canonical, and vetted */
    /* An input's place under /workspace ("" for a folder's contents, a name for a file); a mount's
     * absolute place in the job. Both are normal. */
    char *target;
    char *why;
    char *cache; /* its name, if the mount is a cache; else NULL */
    bool is_folder;
    bool is_toolchain; /* a mount that came with the project */
    dev_t device;      /* of what was vetted, to compare with what is opened */
    ino_t inode;
};

struct env_grant {
    char *name, *value, *why;
};

/* A file that the job's home folder starts with. Its text is the profile's own. */
struct home_file {
    char *path; /* normal, and relative to that folder */
    char *text;
};

struct output_allowance {
    enum finding_kind kind;
    char *match; /* a glob, or NULL for every output */
    char *why;
};

/* What may leave. The budget covers one whole release. */
struct output_rules {
    struct strings keep, require;
    VECTOR(struct output_allowance) allow;
    unsigned usual; /* a bit for each kind that is allowed where a project usually has it */
    char *mirror;   /* the job's folder that the destination is to equal; or NULL */
    uint64_t max_size, max_entries, max_depth;
    bool quarantine;
    bool review; /* work in place waits, whatever is in it */
};

#define WHY_OF_A_FLAG "command line"

/* One line of `profile check` and of the record. It never holds a variable's value. */
struct grant {
    const char *kind;
    char *what;
    char *why; /* WHY_OF_A_FLAG for a flag; NULL where a profile gives none */
};

enum sensitivity {
    SENSITIVITY_UNSTATED,
    SENSITIVITY_PUBLIC,
    SENSITIVITY_INTERNAL,
    SENSITIVITY_CONFIDENTIAL,
};

/* What a profile says about its use. Each text is NULL where it says nothing. */
struct threat {
    char *attacker_controls, *trusted_inputs, *worst_case;
    enum sensitivity sensitivity;
};

/* A check that the profile's owner accepts as a remaining risk. */
struct waiver {
    const char *check;
    char *why;
};

struct handoff_decision {
    char *what, *why, *decisive_test;
    struct strings rejected;
};

struct handoff_approval {
    char *action, *by, *date;
};

/* What a profile says for the report alone. Each text is NULL where it says nothing. */
struct handoff {
    char *scope, *rollback, *escalation_owner;
    struct strings exclusions, success, accepted_risks;
    VECTOR(struct handoff_decision) decisions;
    VECTOR(struct handoff_approval) approvals;
};

/* What a prepared session loads. */
struct preload {
    bool python;
    struct strings modules;
};

/* Where the files are that a job writes. */
enum scratch {
    SCRATCH_UNSTATED, /* only in a draft */
    SCRATCH_MEMORY,
    SCRATCH_DISK,
};

struct plan {
    char *profile_name;
    struct digest profile_digest;
    struct digest digest; /* of the profile, the flags and the host policy */
    const char *isolation;
    char *image;
    bool strict;
    bool for_session, for_shell, for_server;
    enum scratch scratch;
    struct project project;
    VECTOR(struct path_grant) inputs; /* a project is the first */
    VECTOR(struct path_grant) mounts; /* a folder comes before what is mounted in it */
    VECTOR(struct path_grant) caches; /* only in a draft: a settled plan has them as mounts */
    char *cache_owner;                /* the folder whose caches they are */
    uint64_t cache_size;              /* the cap on each */
    struct strings exclude;
    struct strings include_credentials; /* globs of credential files that an input may bring */
    VECTOR(struct env_grant) env;       /* each name once */
    char *workdir;                      /* under /workspace, normal; "" is /workspace */
    struct limits limits;               /* all ten are set */
    bool output_is_default;             /* no flag, profile or host policy names that limit */
    struct network_plan network;
    VECTOR(struct home_file) home;
    struct preload preload;
    struct output_rules outputs;
    VECTOR(struct grant) grants;
    char *owner, *review_by; /* or NULL; the date is YYYY-MM-DD */
    struct threat threat;
    VECTOR(struct waiver) waivers;
    struct handoff handoff;
};

#define AUTO_PLAN __attribute__((cleanup(plan_free)))

/* Indexed by the enum. The first is NULL. */
extern const char *const sensitivity_names[SENSITIVITY_CONFIDENTIAL + 1];

/* The waiver of a check such as "pinned-image", or NULL. */
const struct waiver *plan_waiver(const struct plan *plan, const char *check);
/* The workspace's path in the job. */
static inline const char *plan_workspace(const struct plan *plan)
{
    return plan->project.top ? plan->project.top : plan->for_server ? SERVED_HOME : JOB_WORKSPACE;
}

/* Where a relative path starts in it: a project may be a subfolder. */
static inline const char *plan_part(const struct plan *plan)
{
    return plan->project.top ? plan->project.part : "";
}

/* Whether the workspace has a path of its own, to which /workspace is only a link. */
static inline bool plan_moves_workspace(const struct plan *plan)
{
    return plan->project.top || plan->for_server;
}

/* Whether `file_size` needs an rlimit. A tmpfs of that size already bounds what a file stores, and
 * the rlimit would only break programs that make a long file of holes to map it. */
static inline bool plan_caps_file_size(const struct plan *plan)
{
    return plan->scratch == SCRATCH_DISK ||
           plan->limits.of[LIMIT_FILE_SIZE] != plan->limits.of[LIMIT_DISK];
}

/* Whether the job sees this canonical path of the host at the same place. */
bool plan_shows(const struct plan *plan, const char *path);
void path_grant_free(struct path_grant *grant);
void output_rules_free(struct output_rules *outputs);
void plan_free(struct plan *plan);

/* It borrows all else from `plan`, and is not to be freed. */
static inline struct plan plan_with_limits(const struct plan *plan, struct limits limits)
{
    struct plan copy = *plan;
    copy.limits = limits;
    return copy;
}
