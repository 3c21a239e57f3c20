#include "supervisor/gate/parcel.h"

#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"
#include "supervisor/gate/changes/transaction.h"
#include "supervisor/gate/protocol.h"
#include "supervisor/gate/steps.h"

#define LARGEST_IN_MEMORY MIB
/* No progress is shown and no interruption is seen while a batch is staged, so it is kept short. */
#define LARGEST_AHEAD MIB
#define BATCH_BYTES (4 * MIB)

/* Nothing can change a stopped job's file, so it need not be copied to be inspected. */
static bool hash_where_it_is(struct parcel *parcel, const struct copy_source *source)
{
    struct output *output = parcel->output;
    if (!output->hashed && digest_of_file(source->fd, &output->digest) < 0) {
        output->failure = errno;
        return false;
    }
    if (source->advance)
        source->advance(source->context, output->size);
    return true;
}

static bool copy(const struct batch *batch, struct parcel *parcel, const struct copy_source *source)
{
    const struct gate_order *order = batch->order;
    struct output *output = parcel->output;
    bool in_memory = !batch->places && output->size <= LARGEST_IN_MEMORY;
    if (!in_memory && parcel->folder_fd < 0)
        parcel->folder_fd = open_nearest_folder(gate_destination(order), output->path);
    struct digest digest;
    if (staged_copy(&parcel->staged, in_memory ? IN_MEMORY : parcel->folder_fd, source,
                    (output->mode & 0777) | 0400, &digest) < 0) {
        if (errno == ENODATA)
            hold_as_changed(order, output);
        else
            output->failure = errno;
        return false;
    }
    if (output->hashed && !digest_equal(&digest, &output->digest)) {
        hold_as_changed(order, output);
        return false;
    }
    output->digest = digest;
    return true;
}

void parcel_stage(const struct batch *batch, struct parcel *parcel,
                  bool (*advance)(void *context, uint64_t bytes), void *context)
{
    struct output *output = parcel->output;
    struct copy_source source;
    AUTO_CLOSE int opened = -1;
    parcel->is_due = false;
    if (!find_source(batch->order, output, &source, &opened))
        return;
    source.advance = advance;
    source.context = context;
    bool stays = !batch->places && batch->order->source == SOURCE_WORKSPACE;
    if (stays)
        parcel->staged.fd = take_fd(&opened);
    if (!(stays ? hash_where_it_is(parcel, &source) : copy(batch, parcel, &source)))
        return;
    output->hashed = true;
    /* The inspector gets a descriptor that cannot write, so it cannot change what was hashed. */
    struct fd_path path = fd_path(parcel->staged.fd);
    const char *number = path_name(path.text);
    /* Reading a new copy would write its inode once more. Only its owner may prevent that. */
    if (!stays)
        parcel->readable = openat(batch->own_fds, number, O_RDONLY | O_NOATIME | O_CLOEXEC);
    if (parcel->readable < 0)
        parcel->readable = openat(batch->own_fds, number, O_RDONLY | O_CLOEXEC);
    if (parcel->readable < 0)
        output->failure = errno;
}

void parcel_drop(struct parcel *parcel)
{
    staged_discard(&parcel->staged);
    close_fd(&parcel->folder_fd);
    close_fd(&parcel->readable);
}

/* The host has these bytes at this path already, so nothing in them is the job's. */
static bool is_as_it_was(const struct output *output)
{
    return output->hashed && output->ancestry &&
           output->ancestry->old_in_content == KINDS_THAT_CAN_BE_OLD;
}

static bool goes_ahead(const struct parcel *parcel)
{
    return parcel->is_due && parcel->output->size <= LARGEST_AHEAD;
}

static void stage_ahead(void *context, size_t number)
{
    struct batch *batch = context;
    if (goes_ahead(&batch->parcels[number]))
        parcel_stage(batch, &batch->parcels[number], NULL, NULL);
}

/* Neighbours mostly lie in one folder, so its path is walked once. */
static void open_folders(struct batch *batch)
{
    const struct parcel *last = NULL;
    for (struct parcel *parcel = batch->parcels; parcel < batch->parcels + batch->count; parcel++) {
        if (!goes_ahead(parcel))
            continue;
        const char *path = parcel->output->path;
        size_t length = (size_t)(path_name(path) - path);
        bool is_beside = last && path_name(last->output->path) == last->output->path + length &&
                         memcmp(last->output->path, path, length) == 0;
        parcel->folder_fd = is_beside ? fcntl(last->folder_fd, F_DUPFD_CLOEXEC, 0)
                                      : open_nearest_folder(gate_destination(batch->order), path);
        last = parcel;
    }
}

void batch_start(struct batch *batch, struct outputs *outputs, size_t *next, bool ahead)
{
    uint64_t bytes = 0;
    batch->count = 0;
    while (*next < outputs->count && batch->count < BATCH_PARCELS && bytes < BATCH_BYTES) {
        struct output *output = &outputs->items[(*next)++];
        const struct finding *obstacle = output_obstacle(output);
        /* One that is held already is still inspected, so that the user learns every flag that it
         * needs. */
        if (obstacle && obstacle->final)
            continue;
        struct parcel *parcel = &batch->parcels[batch->count++];
        *parcel = (struct parcel){ output, -1, NOT_STAGED, -1 };
        parcel->is_due =
            !S_ISDIR(output->mode) && !output->target && (batch->places || !is_as_it_was(output));
        bytes += goes_ahead(parcel) ? output->size : 0;
    }
    if (ahead && batch->places)
        open_folders(batch);
    batch->staging = (struct parallel){ ahead ? batch->count : 0, 1, stage_ahead, batch };
    parallel_start(&batch->staging, ahead && batch->count);
}

void batch_finish(struct batch *batch)
{
    parallel_finish(&batch->staging);
}
