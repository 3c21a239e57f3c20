#include "supervisor/boundary/gvisor/gvisor.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/tool.h"
#include "base/path.h"
#include "base/spawn.h"
#include "supervisor/boundary/channel/protocol.h"
#include "supervisor/boundary/guest/cache.h"

#define RUNSC ENGINE_FOLDER "/runsc"
#define SIDECARS "gvisor-bin"
#define AGENT ENGINE_FOLDER "/cordon-guest"
#define SHARED_MEMORY "/dev/shm"
#define COMPAT "/.cordon-compat.so"
/* The first release in which both statx and fstatat take AT_NO_AUTOMOUNT. */
#define FIRST_WITHOUT_COMPAT 20231030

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
    /* `exclusive` is quicker, but keeps a size for each name of a file, so that appends through two
     * hard links overwrite each other. It also stamps late inputs by a clock of its own. */
    "--file-access-mounts=shared",
    /* For cordon-guest alone, which uses a raw socket to report connections that were not granted.
     */
    "--net-raw",
    "run",
    ("--bundle=" ENGINE_FOLDER),
};

struct build {
    const char *platform;
    bool needs_compat;
};

static int ask_build(const void *program, int fd, const char *path, struct error *err)
{
    (void)path;
    if (tool_run((const char *[]){ program, "--version", NULL }, -1, fd, -1, err) < 0)
        return -1;
    return tool_run((const char *[]){ program, "help", "platforms", NULL }, -1, fd, -1, err);
}

/* From "runsc version release-20231030.0", or Debian's "0.0~20221219.0". 0 if it has none. */
static unsigned long release_date(const char *answer)
{
    const char *mark = answer + strcspn(answer, "-~\n");
    bool dated = *mark && *mark != '\n' && strspn(mark + 1, "0123456789") == strlen("20231030");
    return dated ? strtoul(mark + 1, NULL, 10) : 0;
}

/* Asking runsc for its version takes a tenth of a job's start-up, so the answer is cached. */
static int learn_build(const char *program, const struct state *state, struct build *build,
                       struct error *err)
{
    struct hasher key;
    hasher_start(&key);
    if (cache_key_add_file(&key, program, err) < 0)
        return -1;
    struct cache_recipe recipe = { "runsc", hasher_digest(&key), ask_build, program };
    AUTO_FREE char *path = cache_provide(state, &recipe, err);
    AUTO_BUFFER struct buffer answer = { 0 };
    if (!path)
        return -1;
    read_file(AT_FDCWD, path, MIB, &answer);
    build->needs_compat = release_date(buffer_text(&answer)) < FIRST_WITHOUT_COMPAT;
    for (size_t i = 0; i < ARRAY_LEN(platforms); i++) {
        build->platform = platforms[i];
        if (strstr(buffer_text(&answer), platforms[i]))
            return 0;
    }
    return error_set(
        err, "%s has neither the systrap nor the ptrace platform; install another build", program);
}

static void add_writable(json_t *mounts, const char *path)
{
    json_array_append_new(mounts,
                          json_pack("{so ss so s[s]}", "destination", json_text(path), "type",
                                    "bind", "source", json_text(path), "options", "rbind"));
}

/* A named semaphore is a file with two names, which gVisor takes for two files unless it keeps them
 * itself. So /dev/shm lies in its memory, and has the disk limit to itself. */
static json_t *mounts_json(const struct plan *plan)
{
    uint64_t disk = boundary_room_for_files(plan);
    json_t *mounts = json_pack("[{ss ss} {ss ss s[so]}]", "destination", "/proc", "type", "proc",
                               "destination", SHARED_MEMORY, "type", "tmpfs", "options",
                               "mode=1777", json_sprintf("size=%" PRIu64, disk));
    for (const struct writable_folder *folder = writable_folders + 1; folder->path; folder++)
        if (strcmp(folder->path, SHARED_MEMORY) != 0)
            add_writable(mounts, folder->path);
    if (plan->project.repository)
        add_writable(mounts, plan->project.repository);
    add_writable(mounts, plan_workspace(plan));
    VECTOR_EACH (mount, &plan->mounts)
        if (mount->cache)
            add_writable(mounts, mount->target);
    return mounts;
}

static void write_bundle(const struct plan *plan, struct buffer *out)
{
    json_t *rights =
        json_pack("[ssssssssssss]", "CAP_CHOWN", "CAP_KILL", "CAP_SETUID", "CAP_SETGID",
                  "CAP_SETFCAP", "CAP_SYS_ADMIN", "CAP_SYS_RESOURCE", "CAP_NET_ADMIN",
                  "CAP_NET_RAW", "CAP_NET_BIND_SERVICE", "CAP_DAC_READ_SEARCH", "CAP_SYS_PTRACE");
    json_t *process = json_pack("{s[ss] ss s{sisi} s{sOsOso}}", "args", AGENT, "gvisor", "cwd", "/",
                                "user", "uid", 0, "gid", 0, "capabilities", "bounding", rights,
                                "effective", rights, "permitted", rights);
    json_t *bundle = json_pack("{ss ss so s{sssb} so}", "ociVersion", "1.0.0", "hostname",
                               JOB_HOSTNAME, "process", process, "root", "path", "/", "readonly",
                               true, "mounts", mounts_json(plan));
    json_write_line(bundle, out);
    json_decref(bundle);
}

static char *describe(const char *platform)
{
    return xformat("gVisor on its %s platform", platform);
}

/* Newer builds start their kernel from a folder beside the real file of runsc. */
static int add_sidecars(struct engine_launch *launch, const char *program, struct error *err)
{
    AUTO_FREE char *real = realpath(program, NULL);
    if (!real)
        return error_errno(err, "find %s", program);
    AUTO_FREE char *parent = path_parent(real), *folder = path_join(parent, SIDECARS);
    return access(folder, F_OK) == 0
               ? engine_add_file(launch, folder, ENGINE_FOLDER "/" SIDECARS, err)
               : 0;
}

/* See compat.c. */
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
    struct build build;
    if (!program || learn_build(program, order->state, &build, err) < 0)
        return -1;
    AUTO_FREE char *agent = helper_path("cordon-guest", err);
    if (!agent || engine_add_file(launch, program, RUNSC, err) < 0 ||
        add_sidecars(launch, program, err) < 0 || engine_add_file(launch, agent, AGENT, err) < 0 ||
        (build.needs_compat && add_compat(launch, err) < 0))
        return -1;
    write_bundle(order->plan, provide_file(&launch->provisions, ENGINE_FOLDER "/config.json"));
    strings_add(&launch->command, RUNSC);
    strings_take(&launch->command, xformat("--platform=%s", build.platform));
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        strings_add(&launch->command, settings[i]);
    strings_add(&launch->command, "job");
    launch->memory =
        limits[LIMIT_MEMORY] + OUTER_OWN_MEMORY + (order->plan->for_session ? SESSION_MARGIN : 0);
    launch->pids =
        MIN(limits[LIMIT_PIDS] * HOST_TASKS_EACH + OUTER_OWN_TASKS, limit_kinds[LIMIT_PIDS].most);
    launch->description = describe(build.platform);
    return 0;
}

char *gvisor_survey(struct error *err)
{
    AUTO_STATE struct state state;
    if (state_open(&state, err) < 0)
        return NULL;
    AUTO_FREE char *program = tool_find("runsc", "runsc", err);
    struct build build;
    if (!program || learn_build(program, &state, &build, err) < 0)
        return NULL;
    AUTO_FREE char *description = describe(build.platform);
    return xformat("%s, from %s", description, program);
}

const struct engine gvisor_engine = { .name = "gvisor", .sees_outer = true, .prepare = prepare };
