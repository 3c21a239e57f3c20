#include "supervisor/plan/request.h"

#include <stdio.h>
#include <string.h>

#include "base/secrets/secrets.h"
#include "supervisor/plan/caches.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/profile.h"
#include "supervisor/plan/publish.h"

/* A row has `grant` or `set`. One with neither is a limit, or --profile. */
struct flag_row {
    struct request_flag flag;
    int (*grant)(struct plan *plan, const char *word, const char *why, struct error *err);
    int (*set)(struct plan *plan, const char *word, struct error *err);
};

struct given_flag {
    const struct flag_row *row;
    char *value;
};

/* Flags are kept as given, because they apply after a profile that may be named last. */
struct request {
    char *profile;
    bool for_session, for_shell, for_server;
    const char *shell_folder, *template; /* or NULL */
    VECTOR(struct given_flag) flags;
    struct plan probed; /* where each flag is tried as it comes */
};

static int set_exclude(struct plan *plan, const char *word, struct error *err)
{
    return draft_glob(&plan->exclude, word, err);
}

static int set_keep(struct plan *plan, const char *word, struct error *err)
{
    return draft_glob(&plan->outputs.keep, word, err);
}

static int set_require(struct plan *plan, const char *word, struct error *err)
{
    return draft_glob(&plan->outputs.require, word, err);
}

static int set_no_quarantine(struct plan *plan, const char *word, struct error *err)
{
    (void)word;
    (void)err;
    plan->outputs.quarantine = false;
    return 0;
}

static int set_review(struct plan *plan, const char *word, struct error *err)
{
    (void)word;
    (void)err;
    plan->outputs.review = true;
    return 0;
}

static int set_strict(struct plan *plan, const char *word, struct error *err)
{
    (void)word;
    (void)err;
    plan->strict = true;
    return 0;
}

static int set_allow_mint(struct plan *plan, const char *word, struct error *err)
{
    (void)word;
    (void)err;
    plan->network.allow_mint = true;
    return 0;
}

static const struct flag_row rows[] = {
    { { "--profile", 0, "FILE|NAME", "Start from this profile; flags add to it." } },
    { { "--project", 0, "DIR", "Work on DIR in place, at its own path, with git and toolchains." },
      .grant = draft_project },
    { { "--in", 0, "PATH[:NAME]", "Copy a folder's contents, or a file, into /workspace." },
      .grant = draft_input_word },
    { { "--exclude", 0, "GLOB", "Leave this out of the inputs." }, .set = set_exclude },
    { { "--include-credential", 0, "GLOB", "Let the job have these credential files." },
      .grant = draft_credential_files },
    { { "--mount", 0, "PATH[:DEST]", "Show a toolchain or a data set, read-only." },
      .grant = draft_mount_word },
    { { "--cache", 0, "NAME[:PATH]",
        "Keep a folder between jobs: npm, pip, cargo, go, uv or PATH." },
      .grant = draft_cache_word },
    { { "--cache-size", 0, "SIZE", "The cap on each cache (10G)." }, .set = draft_cache_size },
    { { "--workdir", 0, "DIR", "Start in this folder of /workspace." }, .set = draft_workdir },
    { { "--env", 'e', "NAME[=VALUE]", "Set a variable, or pass on your own." },
      .grant = draft_variable_word },
    { { "--allow-host", 0, "HOST[:PORT]", "Reach a public host, or *.DOMAIN (ports 80 and 443)." },
      .grant = draft_host_word },
    { { "--allow-private", 0, "HOST:PORT", "Reach one service at a private or loopback address." },
      .grant = draft_private_word },
    { { "--allow-registry", 0, "NAME", "Read from your own npm, pip, cargo, go or apt registry." },
      .grant = draft_registry_word },
    { { "--secret", 0, "NAME@HOST[:PORT]",
        "Send your $NAME there unseen, in key headers; or add ,header=H or ,query=Q." },
      .grant = draft_secret_word },
    { { "--allow-mint", 0, NULL, "Run the profile's mint and revoke commands on this machine." },
      .set = set_allow_mint },
    { { "--ca", 0, "FILE", "Trust one more certificate authority." }, .grant = draft_authority },
    { { "--publish", 0, "[HOST_PORT:]PORT",
        "Show one port of the job on this machine's 127.0.0.1." },
      .grant = draft_publish_word },
    { { "--keep", 0, "GLOB", "Release only what matches." }, .set = set_keep },
    { { "--mirror", 0, "PATH",
        "Make --out equal to this folder of the job's, deletions included." },
      .set = draft_mirror },
    { { "--require", 0, "GLOB", "Fail unless the job delivers this output." }, .set = set_require },
    { { "--allow-output", 0, "KIND[:GLOB]", "Let one kind of finding through the gate." },
      .grant = draft_allowance_word },
    { { "--review", 0, NULL, "Leave work in place waiting, for cordon diff and cordon apply." },
      .set = set_review },
    { { "--no-quarantine", 0, NULL, "Destroy held files at once." }, .set = set_no_quarantine },
    { { "--max-size", 0, "SIZE", "Bytes to release (2G, or twice --disk)." } },
    { { "--max-entries", 0, "N", "Entries to release (1000000, or --inodes if larger)." } },
    { { "--max-depth", 0, "N", "Archives within archives (8)." } },
    { { "--strict", 0, NULL, "Refuse to run where a control would be weaker than asked." },
      .set = set_strict },
    { { "--timeout", 0, "TIME", "Kill the job after this long (5m)." } },
    { { "--cpu-time", 0, "TIME", "Kill it after this much CPU time (timeout x cpus)." } },
    { { "--cpus", 0, "N", "Slow it to this many CPUs (up to 4)." } },
    { { "--memory", 0, "SIZE", "Kill it past this much memory, files included (2G + disk)." } },
    { { "--pids", 0, "N", "Processes and threads at once (512)." } },
    { { "--disk", 0, "SIZE", "Room for all the files that it can write (1G)." } },
    { { "--scratch", 0, "memory|disk", "Where those files are (disk for a project, else memory)." },
      .set = draft_scratch },
    { { "--inodes", 0, "N", "Files and folders (200000)." } },
    { { "--file-size", 0, "SIZE", "The largest file (disk)." } },
    { { "--output", 0, "SIZE", "Kill it past this much stdout and stderr (64M)." } },
    { { "--concurrency", 0, "N", "Jobs of this user and profile at once; others wait (64)." } },
    { { "--isolation", 0, "native|gvisor|vm", "The boundary (native)." }, .set = draft_isolation },
    { { "--image", 0, "REF", "The root file system: NAME@sha256:..., NAME, or host." },
      .set = draft_image },
};

const struct request_flag *request_flag_at(size_t index)
{
    return index < ARRAY_LEN(rows) ? &rows[index].flag : NULL;
}

static int set_amount(struct plan *plan, const char *flag, const char *word, struct error *err)
{
    for (enum budget part = 0; part < BUDGET_COUNT; part++)
        if (strcmp(flag, budget_kinds[part].flag) == 0)
            return amount_of_kind(&budget_kinds[part], word, budget_part(&plan->outputs, part),
                                  err);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (strcmp(flag, limit_kinds[limit].flag) == 0)
            return limit_parse(limit, word, &plan->limits.of[limit], err);
    abort();
}

static int apply(struct plan *plan, const struct flag_row *row, const char *word, struct error *err)
{
    int result = row->grant ? row->grant(plan, word, WHY_OF_A_FLAG, err)
                 : row->set ? row->set(plan, word, err)
                            : set_amount(plan, row->flag.name, word, err);
    return result < 0 ? error_context(err, "%s", row->flag.name) : 0;
}

/* An error may quote what it was given, and ends up in the record. */
static int masked(int result, struct error *err)
{
    if (result < 0) {
        AUTO_FREE char *text = secret_mask(err->text);
        snprintf(err->text, sizeof(err->text), "%s", text);
    }
    return result;
}

struct request *request_new(void)
{
    return xcalloc(1, sizeof(struct request));
}

int request_add(struct request *request, const struct request_flag *flag, const char *value,
                struct error *err)
{
    const struct flag_row *row = (const struct flag_row *)flag;
    const char *word = value ? value : "";
    if (row == &rows[0]) {
        if (request->profile)
            return error_set(err, "--profile is given twice; keep one");
        request->profile = xstrdup(word);
        return 0;
    }
    if (masked(apply(&request->probed, row, word, err), err) < 0)
        return -1;
    *VECTOR_ADD(&request->flags) = (struct given_flag){ row, xstrdup(word) };
    return 0;
}

void request_for_session(struct request *request)
{
    request->for_session = true;
}

void request_for_server(struct request *request, const char *template)
{
    request->for_session = request->for_server = true;
    request->template = template;
}

void request_for_shell(struct request *request, const char *folder)
{
    request->for_session = request->for_shell = true;
    request->shell_folder = folder;
}

int request_apply(const struct request *request, struct plan *plan, struct error *err)
{
    VECTOR_EACH (given, &request->flags)
        if (apply(plan, given->row, given->value, err) < 0)
            return masked(-1, err);
    return 0;
}

int request_draft(const struct request *request, struct plan *plan, struct error *err)
{
    draft_start(plan);
    plan->for_session = request->for_session;
    plan->for_server = request->for_server;
    const char *named = request->template ? request->template : request->profile;
    if (profile_load(named ? named : request->for_server ? "serve" : "default", plan, err) < 0)
        return masked(-1, err);
    if (request_apply(request, plan, err) < 0)
        return -1;
    plan->for_shell = request->for_shell;
    plan->outputs.review |= request->for_shell;
    if (!request->for_shell || (plan->project.given && !request->shell_folder))
        return 0;
    return draft_project(plan, request->shell_folder ? request->shell_folder : ".", WHY_OF_A_FLAG,
                         err);
}

int request_plan(const struct request *request, const char *state_folder, struct plan *plan,
                 struct error *err)
{
    if (request_draft(request, plan, err) < 0)
        return -1;
    return masked(request_settle(plan, state_folder, err), err);
}

void request_free(struct request *request)
{
    if (!request)
        return;
    VECTOR_EACH (given, &request->flags)
        free(given->value);
    free(request->flags.items);
    free(request->profile);
    plan_free(&request->probed);
    free(request);
}
