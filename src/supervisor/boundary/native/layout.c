/* What the job's file system holds. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/boundary/native/native.h"

static const char *const folders[] = {
    "dev", "home", "var", "run", "sys", "sys/devices", "sys/devices/system",
};

static const char *const devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
};

static const char *const links[][2] = {
    { "dev/fd", "/proc/self/fd" },       { "dev/stdin", "/proc/self/fd/0" },
    { "dev/stdout", "/proc/self/fd/1" }, { "dev/stderr", "/proc/self/fd/2" },
    { "dev/ptmx", "pts/ptmx" },
};

/* These belong to no namespace: the names of the caller's keys, and the host's boot settings. */
static const char *const masked[] = { "proc/keys", "proc/cmdline" };

void native_note_mount(struct native *native, const char *path, bool is_writable, const char *by)
{
    *VECTOR_ADD(&native->boundary.facts.mounts) =
        (struct visible_mount){ xstrdup(path), is_writable, by };
}

static void bind_path(struct feed *feed, enum bind_shape shape, const char *path,
                      const char *source)
{
    feed_step(feed, (struct step_header){ .kind = STEP_BIND, .number = shape }, path, source);
}

static void lay_out_scratch(struct native *native)
{
    const struct plan *plan = native->boundary.order.plan;
    const struct hosting *hosting = native->boundary.order.hosting;
    uint64_t size = boundary_room_for_files(plan);
    uint64_t inodes = plan->limits.of[LIMIT_INODES] + SCRATCH_OWN_INODES +
                      (hosting && hosting->nests ? ENGINE_OWN_INODES : 0) +
                      (native->maps_other_user ? plan->mounts.count : 0) +
                      (native_mounts_workspace_late(native) ? WORKSPACE_OWN_INODES : 0);
    /* One file that fills the disk must meet ENOSPC before it meets SIGXFSZ. */
    if (plan_caps_file_size(plan) && plan->limits.of[LIMIT_FILE_SIZE] >= size &&
        size > (uint64_t)getpagesize())
        size -= (uint64_t)getpagesize();
    AUTO_FREE char *options =
        xformat("size=%" PRIu64 ",nr_inodes=%" PRIu64 ",mode=0700", size, inodes);
    feed_text(&native->boundary.feed, STEP_SCRATCH, options, NULL);
}

static void add_writable(struct native *native, const struct writable_folder *folder)
{
    struct step_header step = { .kind = STEP_WRITABLE, .flags = folder->mode };
    bool on_disk = native->disk_path && !folder->stays_in_memory;
    AUTO_FREE char *place = path_join(on_disk ? ON_DISK : "", folder->in_scratch);
    feed_step(&native->boundary.feed, step, folder->path + 1, place);
    native_note_mount(native, folder->path, true, on_disk ? "disk" : "tmpfs");
}

/* Go and other allocators size their regions by this. */
static void show_huge_page_size(struct feed *feed)
{
    static const char size[] = "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size";
    if (access(size, R_OK) < 0)
        return;
    for (const char *slash = strchr(size + 1, '/'); (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = xstrndup(size + 1, (size_t)(slash - size - 1));
        feed_text(feed, STEP_FOLDER, folder, NULL);
    }
    bind_path(feed, BIND_FILE, size + 1, size);
}

static void lay_out_skeleton(struct native *native)
{
    struct feed *feed = &native->boundary.feed;
    native_note_mount(native, "/", false, native->boundary.order.image ? "image" : "tmpfs");
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        feed_text(feed, STEP_FOLDER, folders[i], NULL);
    for (size_t i = 0; i < ARRAY_LEN(devices); i++)
        bind_path(feed, BIND_FILE, devices[i] + 1, devices[i]);
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        feed_text(feed, STEP_SYMLINK, links[i][0], links[i][1]);
    for (const struct writable_folder *folder = writable_folders; folder->path; folder++)
        if (folder != writable_folders || !native_mounts_workspace_late(native))
            add_writable(native, folder);
    const struct hosting *hosting = native->boundary.order.hosting;
    bool nests = hosting && hosting->nests;
    if (hosting && hosting->uses_kvm)
        bind_path(feed, BIND_FILE, "dev/kvm", KVM_DEVICE);
    if (nests) {
        feed_text(feed, STEP_FOLDER, &ENGINE_FOLDER[1], NULL);
        add_writable(native, &(struct writable_folder){ ENGINE_STATE, "engine", 0700, true });
    }
    /* The kernel lets an engine mount a /proc of its own only if it has one with no part covered.
     */
    feed_text(feed, STEP_KERNEL_FOLDERS, nests ? &ENGINE_PROC[1] : NULL, NULL);
    native_note_mount(native, "/proc", true, "proc");
    for (size_t i = 0; i < ARRAY_LEN(masked) && !nests; i++)
        bind_path(feed, BIND_OVER, masked[i], "/dev/null");
    /* Numerical libraries read the processor's layout here. */
    static const char processors[] = "/sys/devices/system/cpu";
    if (access(processors, R_OK) == 0) {
        bind_path(feed, BIND_FOLDER, processors + 1, processors);
        native_note_mount(native, processors, false, "bind");
    }
    if (!hosting)
        show_huge_page_size(feed);
}

static void serve_system_folder(struct native *native, const char *path)
{
    struct step_header step = { .kind = STEP_SERVE, .flags = SERVE_FOLDER | SERVE_TRUSTED };
    VECTOR_EACH (hidden, &native->boundary.order.hidden_in_system)
        if (path_within(*hidden, path))
            feed_text(&native->boundary.feed, STEP_HIDE, path_below(*hidden, path), NULL);
    feed_step(&native->boundary.feed, step, path + 1, path);
    native_note_mount(native, path, false, "overlay");
}

static int lay_out_system(struct native *native, struct error *err)
{
    bool from_host = !native->boundary.order.image;
    native_lay_out_etc(&native->boundary, from_host);
    native_note_mount(native, "/etc", false, from_host ? "list" : "image");
    native->first_served = native->boundary.facts.mounts.count;
    if (!from_host)
        return native_lay_out_image(native, err);
    /* A system that is only BusyBox may have none. */
    if (access("/usr", F_OK) < 0 && errno == ENOENT)
        feed_text(&native->boundary.feed, STEP_FOLDER, "usr", NULL);
    else
        serve_system_folder(native, "/usr");
    for (size_t i = 0; i < ARRAY_LEN(system_folders); i++) {
        char target[NAME_MAX + 1] = "";
        if (readlink(system_folders[i], target, sizeof(target) - 1) > 0)
            feed_text(&native->boundary.feed, STEP_SYMLINK, system_folders[i] + 1, target);
        else if (errno == EINVAL)
            serve_system_folder(native, system_folders[i]);
    }
    return 0;
}

static int serve_grant(struct native *native, const struct path_grant *grant, struct error *err)
{
    struct step_header step = { STEP_SERVE, grant->is_folder ? SERVE_FOLDER : 0, grant->inode, 0,
                                0 };
    if (grant->cache)
        return native_serve_cache(native, grant, err);
    if (native_hand_mount(native, grant, &step, err) < 0)
        return -1;
    if (mount_table_has_below(&native->host_mounts, grant->source))
        step.flags |= SERVE_NESTED;
    VECTOR_EACH (file, &native->boundary.hidden)
        if (&native->boundary.order.plan->mounts.items[file->mount] == grant)
            feed_text(&native->boundary.feed, STEP_HIDE, file->path, NULL);
    feed_step(&native->boundary.feed, step, grant->target + 1, grant->source);
    native_note_mount(native, grant->target, false, "overlay");
    return 0;
}

/* CORDON_REDIRECT=none chooses the plain listeners that a kernel without nftables gets. */
static void lay_out_network(struct boundary *boundary)
{
    const struct address stand_ins = {
        { [10] = 0xff, 0xff, STAND_IN_NETWORK >> 24, STAND_IN_NETWORK >> 16 & 0xff }
    };
    const char *choice = getenv("CORDON_REDIRECT");
    feed_text(&boundary->feed, STEP_ENTER_NETWORK, NULL, NULL);
    VECTOR_EACH (door, &boundary->doors)
        feed_step(&boundary->feed,
                  (struct step_header){ STEP_DOOR, door->for_names, door->port, 0, 0 },
                  address_format(door->for_names ? &stand_ins : &door->address).text, NULL);
    struct step_header gateway = { .kind = STEP_GATEWAY,
                                   .flags = !choice || strcmp(choice, "none") != 0 };
    if (boundary->doors.count)
        feed_step(&boundary->feed, gateway, NULL, NULL);
}

/* A mount that holds the project must not hide it. Mounts are in the order of their paths. */
static int serve_grants(struct native *native, struct error *err)
{
    const struct plan *plan = native->boundary.order.plan;
    size_t before_workspace = 0;
    for (size_t i = 0; i < plan->mounts.count; i++) {
        const char *target = plan->mounts.items[i].target;
        if (path_within(plan_workspace(plan), target) ||
            (plan->project.repository && path_within(plan->project.repository, target)))
            before_workspace = i + 1;
    }
    for (size_t i = 0; i <= plan->mounts.count; i++) {
        if (i == before_workspace && native_mounts_workspace_late(native))
            native_place_workspace(native);
        if (i < plan->mounts.count && serve_grant(native, &plan->mounts.items[i], err) < 0)
            return -1;
    }
    return 0;
}

int native_finish_layout(struct native *native, struct error *err)
{
    struct feed *feed = &native->boundary.feed;
    if (serve_grants(native, err) < 0 || native_lay_out_view(native, err) < 0)
        return -1;
    const struct hosting *hosting = native->boundary.order.hosting;
    feed_step(feed,
              (struct step_header){ .kind = STEP_ENTER_ROOT, .flags = hosting && hosting->nests },
              NULL, NULL);
    lay_out_network(&native->boundary);
    return feed_flush(feed, err);
}

int native_lay_out(struct native *native, struct error *err)
{
    struct feed *feed = &native->boundary.feed;
    const struct plan *plan = native->boundary.order.plan;
    if (plan->mounts.count + 1 + ARRAY_LEN(system_folders) > MOST_SERVED)
        return error_set(err, "a job takes at most %zu mounts; mount a folder that holds several",
                         MOST_SERVED - 1 - ARRAY_LEN(system_folders));
    feed_step(feed,
              (struct step_header){ .kind = STEP_IDENTITY, .number = native->maps_other_user },
              NULL, NULL);
    lay_out_scratch(native);
    if (native->disk_path && native_lay_out_disk(native, err) < 0)
        return -1;
    lay_out_skeleton(native);
    if (lay_out_system(native, err) < 0)
        return -1;
    if (!native_mounts_workspace_late(native))
        return native_finish_layout(native, err);
    native_await_inputs(native);
    return feed_flush(feed, err);
}
