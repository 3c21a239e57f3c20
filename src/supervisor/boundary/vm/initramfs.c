#include "supervisor/boundary/vm/initramfs.h"

#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "base/units.h"
#include "supervisor/boundary/guest/cache.h"
#include "supervisor/boundary/vm/elf.h"
#include "supervisor/boundary/vm/modules.h"

#define MOST_PROGRAM (256 * MIB)

static const struct {
    const char *helper, *path;
} programs[] = {
    { "cordon-guest", "/init" },
    { "cordon-init", "/cordon-init" },
};

static const struct {
    const char *list;
    const char *modules[4];
} purposes[] = {
    { MODULES_FOR_BOOT, { "virtio_mmio", "virtio_console", "overlay" } },
    { MODULES_FOR_SHARE, { "fuse" } },
    { MODULES_FOR_DISK, { "virtio_blk", "erofs" } },
    { MODULES_FOR_NETWORK, { "nf_tables", "nft_chain_nat", "nft_redir" } },
};

static void align(struct buffer *archive)
{
    buffer_add(archive, "\0\0\0", -archive->size % 4);
}

/* cpio's "newc" format. Root owns each file, and all but its mode and the two sizes is 0 or 1. */
static void add_entry(struct buffer *archive, const char *path, mode_t mode,
                      const struct buffer *content)
{
    const char *name = path + (*path == '/');
    const size_t fields[13] = {
        [1] = mode, [4] = 1, [6] = content ? content->size : 0, [11] = strlen(name) + 1
    };
    buffer_add_text(archive, "070701");
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        buffer_format(archive, "%08zx", fields[i]);
    buffer_add(archive, name, strlen(name) + 1);
    align(archive);
    if (content)
        buffer_add(archive, buffer_text(content), content->size);
    align(archive);
}

static int add_programs(struct buffer *archive, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
        AUTO_FREE char *source = helper_path(programs[i].helper, err);
        AUTO_BUFFER struct buffer program = { 0 };
        if (!source)
            return -1;
        if (read_file(AT_FDCWD, source, MOST_PROGRAM, &program) < 0)
            return error_errno(err, "read %s", source);
        elf_strip(&program);
        add_entry(archive, programs[i].path, S_IFREG | 0755, &program);
    }
    return 0;
}

static int add_list(struct buffer *archive, struct modules *modules, const char *list,
                    const char *const *wanted, struct error *err)
{
    AUTO_STRINGS struct strings order = { 0 };
    for (; *wanted; wanted++)
        if (modules_gather(modules, *wanted, &order, err) < 0)
            return -1;
    AUTO_BUFFER struct buffer lines = { 0 };
    VECTOR_EACH (name, &order)
        buffer_format(&lines, "%s\n", *name);
    AUTO_FREE char *path = xformat(INITRAMFS_MODULES "/%s", list);
    add_entry(archive, path, S_IFREG | 0644, &lines);
    return 0;
}

static int add_modules(struct buffer *archive, const struct kernel *kernel, struct error *err)
{
    AUTO_MODULES struct modules modules = { .folder = kernel->modules };
    add_entry(archive, INITRAMFS_MODULES, S_IFDIR | 0755, NULL);
    for (size_t i = 0; i < ARRAY_LEN(purposes); i++)
        if (add_list(archive, &modules, purposes[i].list, purposes[i].modules, err) < 0)
            return -1;
    VECTOR_EACH (module, &modules.gathered) {
        AUTO_FREE char *path = xformat(INITRAMFS_MODULES "/%s.ko", module->name);
        add_entry(archive, path, S_IFREG | 0644, &module->content);
    }
    return 0;
}

static int build(const void *kernel, int fd, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer archive = { 0 };
    if (add_programs(&archive, err) < 0 || add_modules(&archive, kernel, err) < 0)
        return -1;
    add_entry(&archive, "TRAILER!!!", 0, NULL);
    return write_all(fd, archive.data, archive.size) < 0 ? error_errno(err, "write %s", path) : 0;
}

char *initramfs_provide(const struct kernel *kernel, const struct state *state, struct error *err)
{
    struct hasher key;
    hasher_start(&key);
    for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
        AUTO_FREE char *source = helper_path(programs[i].helper, err);
        if (!source || cache_key_add_file(&key, source, err) < 0)
            return NULL;
    }
    if (cache_key_add_file(&key, kernel->path, err) < 0)
        return NULL;
    struct cache_recipe recipe = { "initramfs", hasher_digest(&key), build, kernel };
    return cache_provide(state, &recipe, err);
}
