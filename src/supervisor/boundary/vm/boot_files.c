#include "supervisor/boundary/vm/boot_files.h"

#include "base/host/tool.h"
#include "base/spawn.h"
#include "supervisor/boundary/guest/cache.h"

extern const char boot_files_script[];

int boot_files_find_tools(struct error *err)
{
    static const char *const tools[][2] = {
        { "cpio", "cpio" },
        { "modinfo", "kmod" },
        { "readelf", "binutils" },
        { "strip", "binutils" },
    };
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        AUTO_FREE char *path = tool_find(tools[i][0], tools[i][1], err);
        if (!path)
            return -1;
    }
    return 0;
}

/* `context` is the script's arguments, without its work folder. */
static int build(const void *context, int fd, const char *path, struct error *err)
{
    const char *const *words = context;
    AUTO_STRINGS struct strings argv = { 0 };
    AUTO_FREE char *work = xformat("%s.work", path);
    const char *const first[] = { "/bin/sh", "-c", boot_files_script, "sh", *words++, work };
    for (size_t i = 0; i < ARRAY_LEN(first); i++)
        strings_add(&argv, first[i]);
    while (*words)
        strings_add(&argv, *words++);
    return tool_run((const char *const *)argv.items, -1, fd, -1, err);
}

/* The file is built anew when one of its `ingredients` changes. Both lists end with NULL. */
static char *provide(const char *const *words, const char *const *ingredients,
                     const struct state *state, struct error *err)
{
    struct hasher key;
    hasher_start(&key);
    for (; *ingredients; ingredients++)
        if (cache_key_add_file(&key, *ingredients, err) < 0)
            return NULL;
    struct cache_recipe recipe = { words[0], hasher_digest(&key), build, words };
    return cache_provide(state, &recipe, err);
}

char *initramfs_provide(const struct kernel *kernel, const struct state *state, struct error *err)
{
    AUTO_FREE char *guest = helper_path("cordon-guest", err);
    AUTO_FREE char *init = guest ? helper_path("cordon-init", err) : NULL;
    const char *const words[] = {
        "initramfs",
        kernel->modules,
        guest,
        init,
        (MODULES_FOR_BOOT " virtio_mmio virtio_console overlay"),
        (MODULES_FOR_SHARE " fuse"),
        (MODULES_FOR_DISK " virtio_blk erofs"),
        (MODULES_FOR_NETWORK " nf_tables nft_chain_nat nft_redir"),
        NULL,
    };
    return init ? provide(words, (const char *[]){ guest, init, kernel->path, NULL }, state, err)
                : NULL;
}

char *kernel_provide(const struct kernel *kernel, const struct state *state, struct error *err)
{
    const char *const words[] = { "kernel", kernel->path, NULL };
    return provide(words, words + 1, state, err);
}
