#include "supervisor/boundary/vm/disk.h"

#include "base/host/tool.h"
#include "supervisor/boundary/guest/cache.h"

char *disk_find_maker(struct error *err)
{
    return tool_find("mkfs.erofs", "erofs-utils", err);
}

/* Not compressed: an emulated processor is slower than any disk. */
static int build(const void *context, int fd, const char *path, struct error *err)
{
    (void)fd;
    const struct boundary_order *order = context;
    AUTO_FREE char *maker = disk_find_maker(err);
    if (!maker)
        return -1;
    const char *argv[] = { maker, "--all-root", "-x-1", path, order->image->root, NULL };
    return tool_run(argv, -1, -1, order->cancel_fd, err);
}

char *disk_provide(const struct boundary_order *order, struct error *err)
{
    /* An image that was damaged, and then imported again, is in a new folder. */
    struct hasher key;
    hasher_start(&key);
    hasher_add(&key, &order->image->digest, sizeof(order->image->digest));
    if (cache_key_add_file(&key, order->image->root, err) < 0)
        return NULL;
    struct cache_recipe recipe = { "disk", hasher_digest(&key), build, order };
    return cache_provide(order->state, &recipe, err);
}
