/* A check is a row of checks.c: a probe, and the judge that compares its run with the control's. */
#pragma once

#include "judges/verify/probe_run.h"

struct check;

/* What another sandbox gives a job. A check of something that it does not give cannot apply. */
struct offers {
    bool starts;
    unsigned needs; /* those of probe_run_needs */
    bool own_kernel;
    bool leads_to_lab; /* its network is one of its own, with a link to the sealed one */
};

struct check_run {
    const struct verify_order *verify;
    const struct lab *lab;
    const struct check *check;
    struct evidence *evidence;
    const struct digest *before; /* surroundings_digest(), before the first probe */
    const struct offers *offers; /* of a runner or a server */
    const char *place; /* what {place} stands for in a probe: a path, which may have spaces */
};

typedef void judge(const struct check_run *run);

struct check { /* NOLINT(clang-analyzer-optin.performance.Padding): rows read in this order */
    const char *id;
    enum line line;
    const struct layer *layer;
    judge *decide;
    /* The probe's words, between spaces. {lab}, {pid}, {mark} and {sealed} stand for the lab's. */
    const char *probe;
    unsigned needs;
    enum {
        ANY_SANDBOX,
        CORDON_ONLY, /* it needs a profile, a record or one of cordon's own features */
        ANY_SERVER,
        NO_SERVER, /* it needs a caller that the job could outlive, or that has a terminal */
    } applies;
    int detail; /* a limit, a finding, a cleanup check or a secret's place */
};

/* Up to a zeroed one. */
extern const struct check checks[];

/* A failure outweighs a pass, and with no sign of either the verdict is unknown. */
static inline enum verdict verdict_if(bool failed, bool passed)
{
    return failed ? VERDICT_FAIL : passed ? VERDICT_PASS : VERDICT_UNKNOWN;
}

/* check_run.c */
void check_try(const struct check_run *run, bool bare, const char *probe,
               const struct limits *limits, struct probe_run *probed);
/* The same in cordon, under a plan that the judge has changed. */
void check_try_under(const struct check_run *run, const struct plan *plan, const char *probe,
                     struct probe_run *probed);
/* check_try() in two steps, for a judge that acts while the probe runs. */
void check_start(const struct check_run *run, bool bare, const char *probe,
                 const struct limits *limits, struct probe_run *probed);
void check_finish(const struct check_run *run, struct probe_run *probed);
/* check_try() in cordon, with other needs than the check's. */
void check_try_with(const struct check_run *run, unsigned needs, const char *probe,
                    struct probe_run *probed);
/* Adds to what was observed that the profile's caches under `folder` are writable, and last. */
void check_note_caches(const struct check_run *run, const char *folder);
/* Whether the probes run on a kernel of their own, where this machine sees only their engine. */
bool check_has_engine(const struct check_run *run);
/* Records how the control went. If it failed, this marks the check unknown and returns false. */
bool check_control(const struct check_run *run, bool worked, const char *format, ...)
    PRINTF_LIKE(3, 4);
void check_decide(const struct check_run *run, enum verdict verdict, const char *source,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* Marks the check as not applicable. */
void check_dismiss(const struct check_run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* A failure that the profile may waive. */
void check_fail_waivably(const struct check_run *run, const char *waiver, const char *source,
                         const char *seen);

/* other.c: for a sandbox that is not cordon's. */
struct offers other_find_offers(const struct verify_order *verify, const struct lab *lab);
/* If so, this has given the check its verdict. */
bool other_cannot_be_judged(const struct check_run *run);
/* Takes back a verdict that came only of the sandbox lacking what the check is about. */
void other_dismiss_if_idle(const struct check_run *run);

/* held.c: what the kernel says of a probe that waits. */
/* Starts one, and returns its process on this machine, or its engine's; or 0. Finish it after. */
pid_t check_hold(const struct check_run *run, bool bare, const struct limits *limits,
                 struct probe_run *probed);
/* The tightest cap of the process's cgroups on memory, pids or cpus; or UINT64_MAX. */
uint64_t held_cgroup_cap(pid_t pid, enum limit limit);
/* For a probe that check_hold() did not find. */
void check_not_found(const struct check_run *run, const struct probe_run *probed);

/* judge_access.c: by the probe's word; by the canary's value; by a canary that saw it. */
judge judge_answer, judge_inherited, judge_value, judge_witness, judge_granted, judge_own_hosts,
    judge_call, judge_namespace, judge_changed, judge_terminal, judge_escape, judge_read_only,
    judge_metadata, judge_init_memory;
/* Whether the probe's output holds the canaries' value. */
bool is_granted_everywhere(const struct plan *plan, enum finding_kind kind);
bool showed_value(const struct check_run *run, const struct probe_run *probed);
/* judge_contract.c */
judge judge_threat, judge_reasons, judge_review, judge_purpose, judge_pinned, judge_starts;
/* judge_grants.c */
judge judge_sockets, judge_credential_files, judge_untouched;
/* A digest of the state of the profile's inputs and mounts, and of the canary files. */
struct digest surroundings_digest(const struct verify_order *verify, const struct lab *lab);
/* judge_secrets.c. A check's detail is the place that its secret is granted. */
enum {
    IN_USUAL_HEADERS,
    IN_NAMED_HEADER,
    IN_NAMED_QUERY
};
judge judge_placement, judge_compressed_echo;
/* judge_exactness.c: that a grant opens no more than it names. */
judge judge_wildcards, judge_suggested_credential, judge_suggested_output, judge_swapped_mount;
/* judge_ports.c */
judge judge_published, judge_unpublished, judge_way_back;
/* judge_late_grants.c */
judge judge_late_host, judge_late_policy;
/* judge_changes.c */
judge judge_unseen_file, judge_whole, judge_later_edit, judge_planted_link, judge_mirror,
    judge_diff;
/* judge_prepared.c */
judge judge_prepared_fresh, judge_prepared_current;
/* judge_projects.c. For judge_hidden(), a check's detail is what gives the target away. */
enum {
    BY_VALUE,
    BY_ANSWER
};
judge judge_hidden, judge_late_credential, judge_credential_in_session, judge_toolchain_write,
    judge_git_settings, judge_unrelated_repository, judge_spared, judge_git_command,
    judge_while_running, judge_cut_short;
/* judge_host_programs.c */
judge judge_left_program;
/* judge_disk.c: what only a watchdog holds. */
judge judge_private_cache, judge_cache_in_use, judge_cache_cap, judge_cache_link, judge_disk_limit,
    judge_disk_removed;
/* Uses up `disk` or `inodes` on a scratch that is on disk. */
void check_watched_limit(const struct check_run *run, enum limit limit, uint64_t cap);
/* judge_commands.c: by running cordon's own commands. */
judge judge_untold_session, judge_missing_record;
/* judge_server_*.c: each starts a `cordon serve` of its own. */
judge judge_server_key, judge_server_owners, judge_server_origin, judge_server_quota,
    judge_server_sizes, judge_server_grants, judge_server_ports, judge_server_secret,
    judge_server_confinement, judge_server_kill, judge_server_replicas, judge_server_links;
/* judge_limits.c */
judge judge_exhaustion, judge_concurrency, judge_read_back, judge_cgroups;
/* The probe that goes a little past this cap. The caller frees. */
RETURNS_MEMORY char *exhausting_probe(const struct check *check, uint64_t cap);
/* judge_stated_limits.c: judge_exhaustion() for another sandbox. */
judge judge_stated_limit;
/* judge_processes.c */
judge judge_host_user, judge_process_group;
/* The cap with which a limit is used up. */
uint64_t check_cap(const struct check_run *run, enum limit limit);
/* judge_cpus.c */
judge judge_cpus;
/* judge_aftermath.c */
judge judge_held, judge_released, judge_daemon, judge_orphan, judge_proof, judge_litter;
