/* Removing what a job leaves, and looking again. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/process.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/tree.h"
#include "supervisor/boundary/native/native.h"

#define PATIENCE_MS 2000
/* Searching every process takes milliseconds on a busy machine, which only a longer job hides. */
#define SHORT_JOB_MS 1000

static struct observation no_process_left(const struct native *native)
{
    if (!native->init_pid)
        return observe(VERDICT_PASS, "no process was started");
    if (!native->init_reaped)
        return observe(VERDICT_FAIL, "init, process %d, outlived SIGKILL", native->init_pid);
    if (native->proc_fd < 0)
        return observe(VERDICT_PASS, "init was reaped before it started the command");
    AUTO_CLOSEDIR DIR *processes = folder_open(native->proc_fd, ".");
    for (struct dirent *entry; processes && (entry = folder_next(processes));)
        if (isdigit((unsigned char)entry->d_name[0]))
            return observe(VERDICT_FAIL, "process %s is left in the job's /proc", entry->d_name);
    if (errno)
        return observe(VERDICT_UNKNOWN, "cannot list the job's /proc: %s", strerror(errno));
    return observe(VERDICT_PASS, "init was reaped, and the job's /proc lists no process");
}

/* When a mount namespace ends its mounts come apart, and ".." of each is then itself. */
static struct observation no_mount_left(int proc_fd)
{
    struct stat top, above;
    for (int waited = 0;; waited += 10) {
        if (fstat(proc_fd, &top) < 0 || fstatat(proc_fd, "..", &above, 0) < 0)
            return observe(VERDICT_UNKNOWN, "cannot look at the job's mounts: %s", strerror(errno));
        if (top.st_dev == above.st_dev)
            return observe(VERDICT_PASS, "the job's mounts came apart with their namespace");
        if (waited >= PATIENCE_MS)
            return observe(VERDICT_FAIL, "something still holds the job's mount namespace");
        sleep_ms(10);
    }
}

/* tmpfs counts extended attributes with its inodes. */
static void strip_attributes(int folder_fd)
{
    ssize_t size = flistxattr(folder_fd, NULL, 0);
    AUTO_FREE char *names = size > 0 ? xcalloc((size_t)size + 1, 1) : NULL;
    size = names ? flistxattr(folder_fd, names, (size_t)size) : 0;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1)
        fremovexattr(folder_fd, names + at);
}

/* Empties the folders at the top, and returns how many entries there are. They stay because
 * Landlock's rules hold their inodes for some milliseconds after the job. */
static int empty_scratch(int scratch_fd)
{
    AUTO_CLOSEDIR DIR *top = folder_open(scratch_fd, ".");
    int count = 0;
    for (struct dirent *entry; top && (entry = folder_next(top)); count++) {
        if (entry->d_type != DT_DIR || fchmodat(scratch_fd, entry->d_name, 0700, 0) < 0)
            continue;
        AUTO_CLOSE int fd = open_beneath(scratch_fd, entry->d_name, O_RDONLY | O_DIRECTORY, 0);
        if (fd < 0 || tree_empty(fd) < 0)
            return -1;
        strip_attributes(fd);
    }
    return errno ? -1 : count;
}

/* The counts include files that have no name but are still open. One that was in flight on a
 * socket is freed a little after the job. */
static struct observation nothing_written_left(int scratch_fd)
{
    struct statfs left;
    bool untouched = fstatfs(scratch_fd, &left) == 0 && left.f_blocks == left.f_bfree &&
                     left.f_files - left.f_ffree == SCRATCH_OWN_INODES;
    int own = untouched ? SCRATCH_OWN_INODES - 1 : -1;
    for (int waited = 0;; waited += 10) {
        if ((own < 0 && (own = empty_scratch(scratch_fd)) < 0) || fstatfs(scratch_fd, &left) < 0)
            return observe(VERDICT_FAIL, "cannot empty the writable layer: %s", strerror(errno));
        uint64_t files = left.f_files - left.f_ffree - (uint64_t)own - 1;
        uint64_t blocks = left.f_blocks - left.f_bfree;
        if ((!files && !blocks) || waited >= PATIENCE_MS)
            return observe(files || blocks ? VERDICT_FAIL : VERDICT_PASS,
                           "the emptied tmpfs counts %" PRIu64 " files and %" PRIu64 " blocks",
                           files, blocks);
        sleep_ms(10);
    }
}

/* Before init reports, it alone knows its namespaces and mounts, and nothing else has run. */
static void follow_processes(struct cleanup *cleanup, const char *seen)
{
    struct observation *checks = cleanup->checks;
    bool gone = checks[CLEANUP_PROCESSES].verdict == VERDICT_PASS;
    checks[CLEANUP_MOUNTS] = checks[CLEANUP_NETWORK] = checks[CLEANUP_WRITABLE_LAYER] = observe(
        gone ? VERDICT_PASS : VERDICT_UNKNOWN, "%s", gone ? seen : "init was not seen to end");
}

void native_destroy(struct boundary *boundary, struct cleanup *cleanup)
{
    struct native *native = native_of(boundary);
    struct observation *checks = cleanup->checks;
    checks[CLEANUP_PROCESSES] = no_process_left(native);
    boundary_close_overlays(boundary);
    if (boundary->facts.confined && native->init_reaped) {
        pid_t since = clock_steady_ms() - native->born_ms < SHORT_JOB_MS ? native->init_pid : 0;
        checks[CLEANUP_MOUNTS] = no_mount_left(native->proc_fd);
        checks[CLEANUP_NETWORK] =
            namespace_released("net", &native->network_mark, &native->network_fd, since);
        checks[CLEANUP_WRITABLE_LAYER] = nothing_written_left(native->scratch_fd);
    } else {
        follow_processes(cleanup, "the command never ran, and no init is left to hold this");
    }
    if (native->disk_path)
        boundary_remove_disk(boundary->order.state, boundary->order.id, cleanup);
    close_fd(&native->disk_fd);
    close_fd(&native->scratch_fd);
    close_fd(&native->proc_fd);
    close_fd(&native->segments_fd);
    close_fd(&native->view.folder_fd);
    checks[CLEANUP_CGROUPS] = cgroups_destroy(native->cgroups);
}

json_t *native_traces(const struct boundary *boundary)
{
    const struct native *native = native_of(boundary);
    if (boundary->facts.confined)
        return json_pack("{so so}", "net", namespace_mark_save(&native->network_mark), "mnt",
                         namespace_mark_save(&native->mount_mark));
    if (native->cgroups_made)
        return json_pack("{so}", "init", process_mark(native->init_pid));
    return json_pack("{so}", "cgroups", json_texts(cgroups_paths(native->cgroups)));
}

/* A PID namespace's init ends only after every other process in it. */
static struct observation end_init(const json_t *mark, bool *rebooted)
{
    if (!mark)
        return observe(VERDICT_PASS, "the lease names no init, so the command was never sent");
    AUTO_CLOSE int pidfd = -1;
    enum process_state state = process_find(mark, &pidfd);
    *rebooted = state == PROCESS_GONE_WITH_BOOT;
    if (state == PROCESS_OUT_OF_SIGHT)
        return observe(VERDICT_UNKNOWN, "init ran in another container or on another machine");
    if (state == PROCESS_ALIVE) {
        process_signal(pidfd, SIGKILL);
        if (poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, 5 * PATIENCE_MS) != 1)
            return observe(VERDICT_FAIL, "init outlived SIGKILL");
    }
    return observe(VERDICT_PASS, "init has ended, and its PID namespace with it");
}

static struct observation reap_namespace(const json_t *traces, const char *kind)
{
    struct namespace_mark mark;
    int no_hold = -1;
    namespace_mark_load(json_object_get(traces, kind), &mark);
    return namespace_released(kind, &mark, &no_hold, 0);
}

void native_reap(const char *id, const json_t *traces, struct cleanup *cleanup)
{
    struct observation *checks = cleanup->checks;
    bool rebooted = false;
    checks[CLEANUP_PROCESSES] = end_init(json_object_get(traces, "init"), &rebooted);
    AUTO_STRINGS struct strings paths = { 0 };
    size_t index;
    const json_t *path;
    json_array_foreach (json_object_get(traces, "cgroups"), index, path)
        if (json_is_string(path))
            strings_add(&paths, json_string_value(path));
    checks[CLEANUP_CGROUPS] = cgroups_reap(id, &paths);
    follow_processes(cleanup, rebooted
                                  ? "the machine has started again since"
                                  : "its namespaces were not recorded, and no init holds them");
    if (rebooted || !json_object_get(traces, "net") ||
        checks[CLEANUP_PROCESSES].verdict != VERDICT_PASS)
        return;
    checks[CLEANUP_NETWORK] = reap_namespace(traces, "net");
    checks[CLEANUP_MOUNTS] = reap_namespace(traces, "mnt");
    bool unmounted = checks[CLEANUP_MOUNTS].verdict == VERDICT_PASS;
    checks[CLEANUP_WRITABLE_LAYER] = observe(
        unmounted ? VERDICT_PASS : VERDICT_UNKNOWN, "the tmpfs was mounted only in %s",
        unmounted ? "that namespace, and its supervisor is gone" : "a namespace that is held");
}
