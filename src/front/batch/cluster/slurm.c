/* An array through Slurm's commands. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/host/tool.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "front/batch/cluster/scheduler.h"
#include "front/common/host_program.h"

/* Every word reaches the task as an argument, so no shell reads any. */
#define SCRIPT "#!/bin/sh\nexec \"$@\"\n"

static char *find_command(const char *name, struct error *err)
{
    char *path = host_program(name);
    if (!path)
        error_set(err,
                  "--engine slurm needs %s, which is not on PATH; run it on a login node, or "
                  "install the package slurm-client",
                  name);
    return path;
}

char *slurm_survey(struct error *err)
{
    AUTO_FREE char *submits = find_command("sbatch", err);
    AUTO_FREE char *lists = submits ? find_command("squeue", err) : NULL;
    AUTO_FREE char *cancels = lists ? find_command("scancel", err) : NULL;
    return cancels ? xformat("%s; its controller was not asked", submits) : NULL;
}

static bool is_in_the_way(const char *variable)
{
    static const char *const prefixes[] = {
        "SQUEUE_",             /* filters hide tasks */
        "SCANCEL_",            /* and spare them */
        "SBATCH_WAIT=",        /* holds back the results */
        "SBATCH_ERROR=",       /* takes a task's last words elsewhere */
        "SBATCH_GET_USER_ENV=" /* gives tasks a login's variables, not the caller's */
    };
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (starts_with(variable, prefixes[i]))
            return true;
    return false;
}

static void choose_environment(struct strings *environment)
{
    for (char **variable = environ; *variable; variable++)
        if (!is_in_the_way(*variable))
            strings_add(environment, *variable);
}

static int ask(const char *name, const struct strings *words, int cancel_fd, struct buffer *answer,
               struct error *err)
{
    AUTO_STRINGS struct strings argv = { 0 }, environment = { 0 };
    AUTO_FREE char *program = find_command(name, err);
    if (!program)
        return -1;
    strings_add(&argv, program);
    strings_add_all(&argv, words);
    choose_environment(&environment);
    return tool_ask((const char *const *)argv.items, (const char *const *)environment.items, -1,
                    cancel_fd, answer, err);
}

static int write_script(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, SCRIPT, strlen(SCRIPT)) < 0)
        return error_errno(err, "write %s", path);
    return 0;
}

/* Slurm reads % in this path as a pattern, and %a is the task's number. */
static char *output_flag(const char *folder)
{
    struct buffer flag = { 0 };
    buffer_add_text(&flag, "--output=");
    for (; *folder; folder++)
        buffer_add(&flag, *folder == '%' ? "%%" : folder, *folder == '%' ? 2 : 1);
    buffer_add_text(&flag, "/%a.log");
    return buffer_take(&flag);
}

static int vet(const struct cluster_order *order, struct error *err)
{
    if (strchr(order->shared, '\\'))
        return error_set(err, "Slurm drops the backslash of %s; name another folder with --shared",
                         order->shared);
    /* sbatch alone reads it, so squeue and scancel would not find the array. */
    if (getenv("SBATCH_CLUSTERS"))
        return error_set(err, "SBATCH_CLUSTERS would send the array out of sight; unset it, and "
                              "submit from that cluster");
    AUTO_FREE char *found = slurm_survey(err);
    return found ? 0 : -1;
}

static char *submit(const struct submission *submission, struct error *err)
{
    static const char *const fixed[] = { "--parsable", "--requeue",          "--nodes=1",
                                         "--ntasks=1", "--open-mode=append", "--export=ALL" };
    AUTO_FREE char *script = path_join(submission->folder, "task.sh");
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_BUFFER struct buffer answer = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        strings_add(&words, fixed[i]);
    strings_take(&words, xformat("--job-name=%s", path_name(submission->folder)));
    strings_take(&words, xformat("--array=0-%" PRIu64, submission->tasks - 1));
    strings_take(&words, xformat("--cpus-per-task=%" PRIu64, submission->cpus));
    strings_take(&words, output_flag(submission->folder));
    strings_add(&words, script);
    AUTO_FREE char *program = cordon_path();
    if (!program) {
        error_errno(err, "find cordon's own program through /proc");
        return NULL;
    }
    strings_add(&words, program);
    strings_add_all(&words, submission->words);
    /* It is not cut short: the array might then appear after it was cancelled. */
    if (write_script(script, err) < 0 || ask("sbatch", &words, -1, &answer, err) < 0) {
        if (strstr(err->text, "MaxSubmit") || strstr(err->text, "job array"))
            error_advise(err, "each task counts as a job, so try fewer --shards");
        return NULL;
    }
    if (submission->job->plan->network.secrets.count)
        notify(submission->job->notifier,
               "Slurm stores your variables with the array, secrets too; to keep one from it, have "
               "the profile read it from a file");
    return xformat("Slurm's job %llu", strtoull(buffer_text(&answer), NULL, 10));
}

static void select_array(const char *name, struct strings *words)
{
    strings_take(words, xformat("--name=%s", name));
    strings_take(words, xformat("--user=%u", (unsigned)getuid()));
}

/* Besides PENDING, a task may be SUSPENDED or STOPPED, or held in one of several states. */
static int look(const char *name, int cancel_fd, struct array_state *state, struct error *err)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    AUTO_STRINGS struct strings words = { 0 };
    select_array(name, &words);
    strings_add(&words, "--all");
    strings_add(&words, "--noheader");
    strings_add(&words, "--format=%T %r");
    if (ask("squeue", &words, cancel_fd, &answer, err) < 0)
        return -1;
    const char *listing = buffer_text(&answer);
    bool is_stuck = !starts_with(listing, "PENDING None\n") && !strstr(listing, "RUNNING ") &&
                    !strstr(listing, "CONFIGURING ") && !strstr(listing, "COMPLETING ");
    state->has_ended = !*listing;
    snprintf(state->why_waiting, sizeof(state->why_waiting), "%.*s",
             is_stuck ? (int)strcspn(listing, "\n") : 0, listing);
    return 0;
}

/* Slurm forgets a task some minutes after its end. */
static char *describe_endings(const char *name, struct buffer *text)
{
    struct error unused;
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_BUFFER struct buffer listing = { 0 };
    select_array(name, &words);
    strings_add(&words, "--all");
    strings_add(&words, "--noheader");
    strings_add(&words, "--states=all");
    strings_add(&words, "--format=%T");
    ask("squeue", &words, -1, &listing, &unused);
    for (char *rest = listing.data, *state; (state = strsep(&rest, "\n"));) {
        AUTO_FREE char *sentence =
            xformat("a task ended as %s%s; ", state,
                    strcmp(state, "TIMEOUT") == 0 ? ", so raise SBATCH_TIMELIMIT or --shards"
                    : strcmp(state, "OUT_OF_MEMORY") == 0 ? ", so raise SBATCH_MEM_PER_NODE"
                                                          : "");
        if (*state && strcmp(state, "COMPLETED") != 0 && !strstr(buffer_text(text), sentence))
            buffer_add_text(text, sentence);
    }
    return NULL;
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *at = strcasestr(text, label);
    return at ? strtoull(at + strlen(label) + strspn(at + strlen(label), " ="), NULL, 10)
              : UINT64_MAX;
}

/* Tasks are numbered from 0, so the bound on their numbers is one on their count too. */
static uint64_t most_tasks(int cancel_fd)
{
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_BUFFER struct buffer settings = { 0 };
    struct error unused;
    strings_add(&words, "show");
    strings_add(&words, "config");
    if (ask("scontrol", &words, cancel_fd, &settings, &unused) < 0)
        return UINT64_MAX;
    uint64_t by_number = number_after(buffer_text(&settings), "\nMaxArraySize ");
    uint64_t by_count = number_after(buffer_text(&settings), "max_array_tasks=");
    return MIN(by_number, by_count);
}

static int cancel(const char *name, struct error *err)
{
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_BUFFER struct buffer answer = { 0 };
    select_array(name, &words);
    if (ask("scancel", &words, -1, &answer, err) < 0)
        return error_advise(err, "end its tasks with: scancel --name=%s", name);
    return 0;
}

const struct scheduler slurm_scheduler = {
    "Slurm",
    "SLURM_ARRAY_TASK_ID",
    "SLURMD_NODENAME",
    vet,
    most_tasks,
    submit,
    look,
    describe_endings,
    cancel,
};
