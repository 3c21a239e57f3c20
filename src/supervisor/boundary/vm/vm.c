#include "supervisor/boundary/vm/vm.h"

#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/host/tool.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/boundary/guest/cache.h"
#include "supervisor/boundary/vm/boot_files.h"
#include "supervisor/boundary/vm/qemu.h"

/* What the guest holds beside the job: its kernel, which also takes a share of every page. */
#define GUEST_OWN_MEMORY (128 * MIB)
#define GUEST_SHARE_OF_PAGES 32
/* QEMU and cordon-bridge. */
#define OUTER_OWN_MEMORY ((256 + QEMU_TRANSLATIONS_MIB) * MIB)
/* QEMU reads a disk with up to 64 threads. */
#define OUTER_OWN_TASKS 96
#define MOST_CPUS 255

static char *describe(const struct qemu *qemu, const struct kernel *kernel)
{
    return xformat("QEMU microvm %s, Linux %s",
                   qemu->uses_kvm ? "with KVM" : "under software emulation (tcg)", kernel->release);
}

/* A limit above what this machine has can never be met, so the guest need not have room for it. */
static void size_guest(const uint64_t *limits, struct qemu *qemu)
{
    cpu_set_t allowed;
    int cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    qemu->cpus = MIN(howmany(limits[LIMIT_CPUS], 1000), (uint64_t)MIN(cpus, MOST_CPUS));
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    uint64_t memory = limits[LIMIT_MEMORY];
    qemu->memory = MIN(memory + memory / GUEST_SHARE_OF_PAGES + GUEST_OWN_MEMORY, installed - MIB);
}

/* The program that makes disks. The caller frees; NULL with the way to get it. */
static char *disk_find_maker(struct error *err)
{
    return tool_find("mkfs.erofs", "erofs-utils", err);
}

/* Not compressed: an emulated processor is slower than any disk. */
static int build_disk(const void *context, int fd, const char *path, struct error *err)
{
    (void)fd;
    const struct boundary_order *order = context;
    AUTO_FREE char *maker = disk_find_maker(err);
    if (!maker)
        return -1;
    AUTO_STRINGS struct strings argv = { 0 };
    strings_add(&argv, maker);
    strings_add(&argv, "--all-root");
    strings_add(&argv, "-x-1");
    VECTOR_EACH (hidden, &order->hidden_in_system)
        strings_take(&argv, xformat("--exclude-path=%s", *hidden + 1));
    strings_add(&argv, path);
    strings_add(&argv, order->image->root);
    return tool_run((const char *const *)argv.items, -1, -1, order->cancel_fd, err);
}

/* The order's image as the guest's read-only disk, in erofs, from the cache. The caller frees. */
static char *disk_provide(const struct boundary_order *order, struct error *err)
{
    /* An image that was damaged, and then imported again, is in a new folder. */
    struct hasher key;
    hasher_start(&key);
    hasher_add(&key, &order->image->digest, sizeof(order->image->digest));
    VECTOR_EACH (hidden, &order->hidden_in_system)
        hasher_add(&key, *hidden, strlen(*hidden) + 1);
    if (cache_key_add_file(&key, order->image->root, err) < 0)
        return NULL;
    struct cache_recipe recipe = { "disk", hasher_digest(&key), build_disk, order };
    return cache_provide(order->state, &recipe, err);
}

/* Takes `source`, which is NULL after a failure. */
static int add_file(struct engine_launch *launch, char *source, const char *target)
{
    if (!source)
        return -1;
    *VECTOR_ADD(&launch->files) = (struct engine_file){ source, xstrdup(target) };
    return 0;
}

static int add_files(const struct boundary_order *order, const struct kernel *kernel,
                     struct engine_launch *launch, struct error *err)
{
    if (add_file(launch, initramfs_provide(kernel, order->state, err), QEMU_INITRAMFS) < 0 ||
        add_file(launch, kernel_provide(kernel, order->state, err), QEMU_KERNEL) < 0)
        return -1;
    return order->image ? add_file(launch, disk_provide(order, err), QEMU_DISK) : 0;
}

static int prepare(const struct boundary_order *order, struct engine_launch *launch,
                   struct error *err)
{
    const uint64_t *limits = order->plan->limits.of;
    struct qemu qemu = { .has_disk = order->image != NULL };
    if (qemu_find(&qemu, err) < 0)
        return -1;
    AUTO_FREE char *program = qemu.program;
    AUTO_KERNEL struct kernel kernel = { 0 };
    if (kernel_find(&kernel, err) < 0 || boot_files_find_tools(err) < 0 ||
        add_files(order, &kernel, launch, err) < 0)
        return -1;
    size_guest(limits, &qemu);
    qemu_command(&qemu, &launch->command);
    /* The outputs arrive while the guest still holds them. */
    launch->memory = qemu.memory + OUTER_OWN_MEMORY + limits[LIMIT_DISK];
    launch->pids = qemu.cpus + OUTER_OWN_TASKS;
    launch->uses_kvm = qemu.uses_kvm;
    launch->description = describe(&qemu, &kernel);
    return 0;
}

char *vm_survey(struct error *err)
{
    struct qemu qemu = { 0 };
    if (qemu_find(&qemu, err) < 0)
        return NULL;
    free(qemu.program);
    AUTO_KERNEL struct kernel kernel = { 0 };
    if (kernel_find(&kernel, err) < 0 || boot_files_find_tools(err) < 0)
        return NULL;
    AUTO_FREE char *maker = disk_find_maker(err), *description = describe(&qemu, &kernel);
    return xformat("%s from %s%s%s", description, kernel.path, maker ? "" : "; for an image, ",
                   maker ? "" : err->text);
}

const struct engine vm_engine = { .name = "vm", .prepare = prepare };
