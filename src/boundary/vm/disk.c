#include "boundary/vm/disk.h"

#include "boundary/vm/cache.h"
#include "boundary/vm/tool.h"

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
    struct cache_recipe recipe = { "disk", order->image->digest, build, order };
    return cache_provide(order->state, &recipe, err);
}
