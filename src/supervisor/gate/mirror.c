/* --mirror: makes the destination equal to one folder of the job's. */
#include <errno.h>

#include "base/path.h"
#include "base/text.h"
#include "supervisor/gate/steps.h"

struct mirroring {
    const struct gate_order *order;
    struct gate_result *result;
};

static int by_path(const void *first, const void *second)
{
    return strcmp(((const struct output *)first)->path, ((const struct output *)second)->path);
}

/* What the job was given at this place of its folder. Without such an input the state has no
 * digest, so only an earlier release is deleted unasked. */
static struct ancestry *what_job_saw(const struct gate_order *order, const struct tree_entry *entry)
{
    AUTO_FREE char *path = path_join(order->part, entry->path);
    struct manifest_entry *input = manifest_find(order->inputs, path);
    struct ancestry ancestry = { .input.mode = entry->status.st_mode, .input_is_own = true };
    if (input && order->layer)
        input_read_late(order->layer->originals, input);
    if (input && (input->mode & S_IFMT) == (entry->status.st_mode & S_IFMT))
        ancestry.input = input_state(input);
    return ancestry_copy(&ancestry);
}

static enum tree_step visit(void *context, const struct tree_entry *entry, struct error *err)
{
    const struct mirroring *mirroring = context;
    struct outputs *outputs = &mirroring->result->outputs;
    struct output key = { .path = (char *)entry->path };
    if (entry->unlisted) {
        errno = entry->unlisted;
        return error_errno(err, "list %s", entry->path);
    }
    struct output *output =
        outputs->count ? bsearch(&key, outputs->items, outputs->count, sizeof(key), by_path) : NULL;
    if (output && S_ISDIR(output->mode) == S_ISDIR(entry->status.st_mode))
        return TREE_ENTER;
    if (!output) {
        output = VECTOR_ADD(&mirroring->result->removals);
        output->path = xstrdup(entry->path);
        if (!S_ISDIR(entry->status.st_mode))
            strings_add(&mirroring->result->deleted, entry->path);
    }
    ancestry_free(output->ancestry);
    output->ancestry = what_job_saw(mirroring->order, entry);
    return TREE_ENTER;
}

int mirror_collect(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    struct outputs *outputs = &result->outputs;
    VECTOR_SORT(outputs, by_path);
    if (!outputs->count || !S_ISDIR(outputs->items[0].mode) || outputs->items[0].refused) {
        outputs_free(outputs);
        return error_set(err, "left %s as it was: the job has no folder %s for --mirror",
                         order->destination, order->part);
    }
    ancestry_free(outputs->items[0].ancestry);
    free(outputs->items[0].path);
    memmove(outputs->items, outputs->items + 1, --outputs->count * sizeof(*outputs->items));
    VECTOR_EACH (output, outputs) {
        const char *below = path_below(output->path, order->part);
        memmove(output->path, below, strlen(below) + 1);
    }
    /* The job's work then waits. */
    struct mirroring mirroring = { order, result };
    if (tree_walk(order->destination_fd, visit, &mirroring, &result->trouble) < 0)
        error_context(&result->trouble, "%s", order->destination);
    return 0;
}
