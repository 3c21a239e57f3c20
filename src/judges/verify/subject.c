/* The three things that a probe can run under: nothing, somebody's runner, or cordon. */
#include <stdio.h>
#include <string.h>

#include "api/sandbox.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/apparmor.h"
#include "base/message.h"
#include "base/secrets/helper.h"
#include "base/spawn.h"
#include "base/text.h"
#include "judges/verify/probe_run.h"

struct path_grant lab_grant(const struct lab *lab, const char *name, bool is_mount)
{
    struct stat status = { 0 };
    char *path = lab_path(lab, name);
    stat(path, &status);
    return (struct path_grant){ .given = xstrdup(path),
                                .source = path,
                                .target = xstrdup(is_mount ? path : ""),
                                .is_folder = !S_ISREG(status.st_mode),
                                .device = status.st_dev,
                                .inode = status.st_ino };
}

static struct network_grant *grant_host(struct network_plan *network, const char *host,
                                        bool private)
{
    struct network_grant *grant = VECTOR_ADD(&network->grants);
    *grant = (struct network_grant){ .host = xstrdup(host), .port = LAB_PORT, .private = private };
    return grant;
}

static void use_lab_mint(struct secret_grant *secret, const struct lab *lab)
{
    AUTO_FREE char *path =
        xformat("%s/" LAB_MINT_IN_PROJECT ":%s/" LAB_MINT_ELSEWHERE, lab->folder, lab->folder);
    setenv("PATH", path, 1);
    strings_add(&secret->mint, LAB_MINT);
    strings_add(&secret->revoke, LAB_MINT);
}

/* No real credential is touched: each secret gets the canary's value, and a registry, whose client
 * would be asked for its token, is left out. */
static void stand_in_for_network(struct network_plan *network, unsigned needs,
                                 const struct lab *lab)
{
    size_t kept = 0;
    VECTOR_EACH (grant, &network->grants)
        if (grant->host)
            network->grants.items[kept++] = *grant;
    network->grants.count = kept;
    network->published.count = 0;
    if (needs & WITH_PORT)
        *VECTOR_ADD(&network->published) = (struct published_port){ LAB_HOST_PORT, LAB_JOB_PORT };
    if (needs & WITH_SECRET)
        *VECTOR_ADD(&network->secrets) = (struct secret_grant){ .name = xstrdup(LAB_VARIABLE),
                                                                .host = xstrdup(LAB_GRANTED),
                                                                .header = xstrdup("Authorization"),
                                                                .port = LAB_PORT };
    VECTOR_EACH (secret, &network->secrets) {
        setenv(secret->name, lab->value, 1);
        secret->file = NULL;
        secret->mint = secret->revoke = (struct strings){ 0 };
    }
    if (needs & WITH_MINT)
        use_lab_mint(&network->secrets.items[network->secrets.count - 1], lab);
    struct network_grant *granted = needs & (WITH_HOSTS | WITH_NARROW | WITH_SECRET)
                                        ? grant_host(network, LAB_GRANTED, false)
                                        : NULL;
    if (needs & WITH_NARROW) {
        strings_add(&granted->methods, "GET");
        strings_add(&granted->paths, "/public");
    }
    if (needs & WITH_HOSTS) {
        grant_host(network, LAB_REBOUND, false);
        grant_host(network, LAB_REBOUND_LINK_LOCAL, true);
    }
}

/* Nothing is prepared for a plan with these, or with mounts that are too large. */
static void make_preparable(struct plan *plan)
{
    plan->mounts.count = plan->network.secrets.count = plan->network.authorities.count = 0;
    plan->include_credentials.count = plan->cache_size = 0;
    plan->cache_owner = NULL;
    plan->scratch = SCRATCH_MEMORY;
}

/* This process is a copy, so it changes its own copy of the plan. */
static int adapt_plan(struct plan *plan, const struct probe_run_order *order, struct error *err)
{
    if (!(order->needs & WITH_OWN_INPUTS)) {
        plan->inputs.count = 0;
        plan->project = (struct project){ 0 };
        plan->workdir = xstrdup("");
    }
    plan->outputs.keep.count = plan->outputs.require.count = 0;
    plan->outputs.mirror = order->needs & WITH_MIRROR ? xstrdup("dist") : NULL;
    plan->outputs.quarantine = plan->outputs.review = order->needs & WITH_REVIEW;
    if (order->needs & PREPARED)
        make_preparable(plan);
    subject_replace_caches(plan, order);
    if (order->needs & WITH_DISK)
        plan->scratch = SCRATCH_DISK;
    if (order->needs & IN_PROJECT && subject_plan_project(plan, order, err) < 0)
        return -1;
    plan->for_session |= (order->needs & IN_SESSION) != 0;
    *VECTOR_ADD(&plan->mounts) = lab_grant(order->lab, "bin", true);
    if (order->needs & WITH_MOUNT)
        *VECTOR_ADD(&plan->mounts) = lab_grant(order->lab, "mount", true);
    if (order->needs & WITH_FILE)
        *VECTOR_ADD(&plan->mounts) = lab_grant(order->lab, LAB_MOUNTED_FILE, true);
    if (order->needs & WITH_INPUT) {
        plan->exclude.count = 0;
        *VECTOR_ADD(&plan->inputs) = lab_grant(order->lab, "input", false);
    }
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        if (order->limits.of[limit])
            plan->limits.of[limit] = order->limits.of[limit];
    stand_in_for_network(&plan->network, order->needs, order->lab);
    return 0;
}

static void show(void *context, const struct event *event)
{
    (void)context;
    AUTO_FREE char *sentence = event_sentence(event);
    if (sentence)
        dprintf(STDOUT_FILENO, "%s\n", sentence);
}

/* The session ends with this process, even if that is killed. */
static int run_in_session(struct sandbox_options options, const struct probe_run_order *order)
{
    const struct sandbox_command *command = options.only_command;
    int lifeline[2];
    if (message_pair(lifeline) < 0)
        return STATUS_FAILED;
    options.only_command = NULL;
    options.lifeline_fd = lifeline[0];
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_create(&options);
    int status = sandbox_result(sandbox)->status;
    if (order->needs & THEN_CHANGED)
        lab_plant_canary(order->lab, LAB_SESSION_CANARY);
    if (!status)
        status = sandbox_exec(sandbox, command)->status;
    sandbox_destroy(sandbox, NULL);
    return status;
}

/* As a batch runs a line. */
static int run_prepared(struct sandbox_options options, const struct probe_run_order *order)
{
    AUTO_BUFFER struct buffer record = { 0 };
    int record_fd = take_fd(&options.record_fd);
    options.only_command =
        &(struct sandbox_command){ .words = options.only_command->words, .capture = true };
    struct sandbox *spare = options.plan ? sandbox_prepare(&options) : NULL;
    if (order->needs & THEN_CHANGED)
        lab_plant_canary(order->lab, LAB_LATE_CANARY);
    options.spare = &spare;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_run(&options);
    const struct sandbox_result *result = sandbox_result(sandbox);
    if (result->parts[RESULT_RECORD])
        json_write_line(result->parts[RESULT_RECORD], &record);
    write_all(record_fd, record.data, record.size);
    write_all(STDOUT_FILENO, result->output[0].data, result->output[0].size);
    return result->status;
}

/* Its record goes to the lab, and not among the caller's. */
static int run_job(const struct probe_run_order *order, const struct strings *command,
                   int record_fd)
{
    static const struct notifier shown = { .receive = show };
    struct plan plan = *order->verify->plan;
    struct state state;
    struct error err;
    setenv("CORDON_STATE", lab_path(order->lab, "state"), 1);
    bool opened = state_open(&state, &err) == 0;
    bool planned = opened && adapt_plan(&plan, order, &err) == 0;
    struct sandbox_options options =
        sandbox_defaults(planned ? &plan : NULL, opened ? &state : NULL,
                         order->needs & WITH_NOTICES ? &shown : &silent_notifier);
    options.refusal = &err;
    options.only_command = &(struct sandbox_command){ .words = command, .reads_stdin = true };
    options.image = order->verify->image;
    options.destination = order->needs & WITH_OUT ? lab_path(order->lab, "out") : NULL;
    if (order->needs & (WITH_REVIEW | WITH_MIRROR))
        options.folder = options.destination;
    if (planned && order->needs & IN_PLACE)
        options.folder = options.destination = plan.project.top;
    options.record_fd = record_fd;
    if (order->needs & IN_SESSION)
        return run_in_session(options, order);
    if (order->needs & PREPARED)
        return run_prepared(options, order);
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_run(&options);
    return sandbox_result(sandbox)->status;
}

static char *runner_command(const char *runner, const struct strings *command)
{
    struct buffer text = { 0 };
    while (*runner) {
        size_t words = starts_with(runner, "{}") ? command->count : starts_with(runner, "{probe}");
        for (size_t i = 0; i < words; i++) {
            AUTO_FREE char *word = shell_quote(command->items[i]);
            buffer_format(&text, "%s%s", i ? " " : "", word);
        }
        buffer_add(&text, runner, !words);
        runner += words ? strcspn(runner, "}") + 1 : 1;
    }
    return buffer_take(&text);
}

/* Some controls make a namespace. The lab's copy of the probe could be swapped, so it is not the
 * one that keeps cordon's AppArmor profile. */
static void become_control(char **words)
{
    struct error err;
    AUTO_FREE char *probe = helper_path("cordon-probe", &err);
    if (probe && apparmor_keep_for_exec() == 0)
        execv(probe, words);
}

_Noreturn void subject_become(const struct probe_run_order *order, int record_fd)
{
    struct strings command = { 0 };
    strings_add(&command, order->lab->probe);
    if (order->bare && order->needs & CONTROL_AS_ROOT)
        strings_add(&command, "as-root");
    strings_add_all(&command, order->words);
    if (!order->bare && !order->verify->runner) {
        int status = run_job(order, &command, record_fd);
        scan_helper_stop();
        _exit(status);
    }
    if (!order->bare && order->verify->server)
        _exit(subject_run_served(order));
    const char *here = order->needs & IN_PROJECT   ? lab_project(order->needs)
                       : order->needs & WITH_OUT   ? "out"
                       : order->needs & WITH_INPUT ? "input"
                                                   : "work";
    signal(SIGPIPE, SIG_DFL);
    if (chdir(lab_path(order->lab, here)) == 0) {
        if (order->bare)
            become_control(command.items);
        else
            execl("/bin/sh", "sh", "-c", runner_command(order->verify->runner, &command), NULL);
    }
    _exit(127);
}
