#include "boundary/gvisor/gvisor.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "boundary/bridged/cache.h"
#include "boundary/bridged/tool.h"
#include "boundary/channel/protocol.h"
#include "formats/json_text.h"

#define RUNSC ENGINE_FOLDER "/runsc"
#define AGENT ENGINE_FOLDER "/cordon-guest"
#define SHARED_MEMORY "/dev/shm"
#define COMPAT "/.cordon-compat.so"

/* gVisor's kernel, its file server and cordon-bridge. */
#define OUTER_OWN_MEMORY (96 * MIB)
/* What a session's command may take before it is seen and killed. The hard limit ends them all. */
#define SESSION_MARGIN (384 * MIB)
#define OUTER_OWN_TASKS 128
/* Each of the job's tasks is a thread of that kernel, and one or two of its stubs. */
#define HOST_TASKS_EACH 3

/* KVM is left out: a job is to run the same way wherever runsc does. */
static const char *const platforms[] = { "systrap", "ptrace" };

static const char *const settings[] = {
    "--rootless",
    "--network=none",
    "--ignore-cgroups",
    ("--root=" ENGINE_STATE),
    /* Newer builds would keep what the job writes to themselves. */
    "--overlay2=none",
    /* Nothing else changes the job's files while it runs. */
    "--file-access-mounts=exclusive",
    /* For the agent alone, which notes connections that no door leads on. */
    "--net-raw",
    "run",
    ("--bundle=" ENGINE_FOLDER),
};

static int ask_platforms(const void *program, int fd, const char *path, struct error *err)
{
    (void)path;
    return tool_run((const char *[]){ program, "help", "platforms", NULL }, -1, fd, -1, err);
}

/* Asking takes as long as a tenth of the start-up, so the answer is kept. */
static const char *choose_platform(const char *program, const struct state *state,
                                   struct error *err)
{
    struct hasher key;
    hasher_start(&key);
    if (cache_key_add_file(&key, program, err) < 0)
        return NULL;
    struct cache_recipe recipe = { "platforms", hasher_digest(&key), ask_platforms, program };
    AUTO_FREE char *path = cache_provide(state, &recipe, err);
    AUTO_BUFFER struct buffer answer = { 0 };
    if (!path)
        return NULL;
    read_file(AT_FDCWD, path, MIB, &answer);
    for (size_t i = 0; i < ARRAY_LEN(platforms); i++)
        if (strstr(buffer_text(&answer), platforms[i]))
            return platforms[i];
    error_set(err, "%s has neither the systrap nor the ptrace platform; install another build",
              program);
    return NULL;
}

/* A named semaphore is a file with two names, which gVisor takes for two files unless it keeps them
 * itself. So /dev/shm lies in its memory, and has the disk limit to itself. */
static json_t *mounts_json(uint64_t disk)
{
    json_t *mounts = json_pack("[{ss ss} {ss ss s[so]}]", "destination", "/proc", "type", "proc",
                               "destination", SHARED_MEMORY, "type", "tmpfs", "options",
                               "mode=1777", json_sprintf("size=%" PRIu64, disk));
    for (const struct writable_folder *folder = writable_folders; folder->path; folder++)
        if (strcmp(folder->path, SHARED_MEMORY) != 0)
            json_array_append_new(mounts,
                                  json_pack("{ss ss ss s[s]}", "destination", folder->path, "type",
                                            "bind", "source", folder->path, "options", "rbind"));
    return mounts;
}

static void write_bundle(uint64_t disk, struct buffer *out)
{
    json_t *rights = json_pack("[sssssssssss]", "CAP_CHOWN", "CAP_KILL", "CAP_SETUID", "CAP_SETGID",
                               "CAP_SETFCAP", "CAP_SYS_ADMIN", "CAP_SYS_RESOURCE", "CAP_NET_ADMIN",
                               "CAP_NET_RAW", "CAP_NET_BIND_SERVICE", "CAP_DAC_READ_SEARCH");
    json_t *process = json_pack("{s[ss] ss s{sisi} s{sOsOso}}", "args", AGENT, "gvisor", "cwd", "/",
                                "user", "uid", 0, "gid", 0, "capabilities", "bounding", rights,
                                "effective", rights, "permitted", rights);
    json_t *bundle = json_pack("{ss ss so s{sssb} so}", "ociVersion", "1.0.0", "hostname",
                               JOB_HOSTNAME, "process", process, "root", "path", "/", "readonly",
                               true, "mounts", mounts_json(disk));
    json_write_line(bundle, out);
    json_decref(bundle);
}

static char *describe(const char *platform)
{
    return xformat("gVisor on its %s platform", platform);
}

/* Builds from before systrap need it: see compat.c. */
static int add_compat(struct engine_launch *launch, struct error *err)
{
    AUTO_FREE char *library = helper_path("cordon-compat.so", err);
    buffer_add_text(provide_file(&launch->provisions, "/etc/ld.so.preload"), COMPAT "\n");
    return library ? engine_add_file(launch, library, COMPAT, err) : -1;
}

static int prepare(const struct boundary_order *order, struct engine_launch *launch,
                   struct error *err)
{
    const uint64_t *limits = order->plan->limits.of;
    AUTO_FREE char *program = tool_find("runsc", "runsc", err);
    const char *platform = program ? choose_platform(program, order->state, err) : NULL;
    AUTO_FREE char *agent = platform ? helper_path("cordon-guest", err) : NULL;
    if (!agent || engine_add_file(launch, program, RUNSC, err) < 0 ||
        engine_add_file(launch, agent, AGENT, err) < 0 ||
        (strcmp(platform, "ptrace") == 0 && add_compat(launch, err) < 0))
        return -1;
    write_bundle(boundary_room_for_files(order->plan),
                 provide_file(&launch->provisions, ENGINE_FOLDER "/config.json"));
    strings_add(&launch->command, RUNSC);
    strings_take(&launch->command, xformat("--platform=%s", platform));
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        strings_add(&launch->command, settings[i]);
    strings_add(&launch->command, "job");
    launch->memory =
        limits[LIMIT_MEMORY] + OUTER_OWN_MEMORY + (order->plan->for_session ? SESSION_MARGIN : 0);
    launch->pids =
        MIN(limits[LIMIT_PIDS] * HOST_TASKS_EACH + OUTER_OWN_TASKS, limit_kinds[LIMIT_PIDS].most);
    launch->description = describe(platform);
    return 0;
}

char *gvisor_survey(struct error *err)
{
    AUTO_STATE struct state state;
    if (state_open(&state, err) < 0)
        return NULL;
    AUTO_FREE char *program = tool_find("runsc", "runsc", err);
    const char *platform = program ? choose_platform(program, &state, err) : NULL;
    AUTO_FREE char *description = platform ? describe(platform) : NULL;
    return description ? xformat("%s, from %s", description, program) : NULL;
}

const struct engine gvisor_engine = { .name = "gvisor", .sees_outer = true, .prepare = prepare };
