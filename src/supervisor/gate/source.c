/* Opens an output's bytes where its job, or its sender, left them. */
#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/steps.h"

void hold_as_changed(const struct gate_order *order, struct output *output)
{
    output->hashed = false;
    output->refused = true;
    output_find(output, order->rules, FINDING_UNINSPECTED, "it changed while it was being released")
        ->final = true;
}

/* What was judged by its type and mode must be what is opened. */
static int open_listed(const struct gate_order *order, struct output *output)
{
    struct stat status;
    AUTO_FREE char *path = path_join(order->mirrors ? order->part : "", output->path);
    AUTO_CLOSE int fd = work_tree_open(gate_source(order), path, O_RDONLY | O_NONBLOCK);
    bool has_failed = fd < 0 || fstat(fd, &status) < 0;
    /* Nothing changes a stopped job's files, so one of those may still be read and kept later. */
    bool is_stopped = order->source == SOURCE_WORKSPACE;
    if (has_failed &&
        (is_stopped || (errno != ENOENT && errno != ELOOP && errno != ENOTDIR && errno != ENXIO))) {
        output_find(output, order->rules, FINDING_UNINSPECTED, "it cannot be read: %s",
                    strerror(errno))
            ->final = true;
        output->refused |= !is_stopped;
        return -1;
    }
    if (has_failed || (uint64_t)status.st_size != output->size ||
        status.st_mode & ~output->mode & ~(mode_t)0666 || !S_ISREG(status.st_mode)) {
        hold_as_changed(order, output);
        return -1;
    }
    if (fgetxattr(fd, "security.capability", NULL, 0) >= 0 && !output_has(output, FINDING_SPECIAL))
        output_find(output, order->rules, FINDING_SPECIAL, "file capabilities")->final = false;
    return take_fd(&fd);
}

bool find_source(const struct gate_order *order, struct output *output, struct copy_source *source,
                 int *opened)
{
    bool packed = order->source == SOURCE_PACK;
    *opened = packed ? -1 : open_listed(order, output);
    *source = (struct copy_source){ packed ? order->source_fd : *opened,
                                    packed ? output->offset : 0, output->size };
    source->known = order->source == SOURCE_WORKSPACE && output->hashed ? &output->digest : NULL;
    return source->fd >= 0;
}
