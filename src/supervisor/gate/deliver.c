/* Copies and inspects the outputs. Each is copied once, into a nameless file in the destination,
 * and that very file is hashed, inspected and given its name. A release that is to be whole names
 * nothing here, and later checks each file against its hash. */
#include <errno.h>
#include <string.h>

#include "api/pause.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/autorun.h"
#include "supervisor/gate/inspector.h"
#include "supervisor/gate/parcel.h"
#include "supervisor/gate/steps.h"

/* Past the descriptors of two batches and of the inspector's queue. */
#define HIGHEST_FD 767

struct delivery {
    const struct gate_order *order;
    struct gate_result *result;
    struct destination *destination; /* NULL if nothing is placed */
    struct inspector inspector;
    struct parcel parcels[INSPECTOR_QUEUE]; /* in step with the inspector's queue */
    struct progress progress;
};

/* A pause is looked for at each output, since a release can take long. Once seen, it holds for the
 * rest. */
static bool may_place(struct delivery *delivery)
{
    if (!delivery->destination)
        return false;
    delivery->result->paused = delivery->result->paused || pause_is_on(delivery->order->state);
    return !delivery->result->paused;
}

static bool advance(void *context, uint64_t bytes)
{
    struct delivery *delivery = context;
    delivery->progress.bytes += bytes;
    notify_send(delivery->order->notifier,
                (struct event){ EVENT_PROGRESS, .progress = &delivery->progress });
    return !is_readable(delivery->order->cancel_fd);
}

/* Takes `fd`, and gives it back if it is a file with that digest. NULL stands for any. */
static int if_it_has(int fd, const struct digest *wanted)
{
    struct stat status;
    struct digest digest;
    if (fd >= 0 &&
        (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
         (wanted && (digest_of_file(fd, &digest) < 0 || !digest_equal(&digest, wanted)))))
        close_fd(&fd);
    return fd;
}

/* What the file was before: its origin, if the host still has that. A package with no origin is
 * compared with what it replaces. */
static int open_original(const struct gate_order *order, const struct output *output)
{
    const struct ancestry *ancestry = output->ancestry;
    if (!ancestry || !ancestry->origin)
        return autorun_needs_original(output->path)
                   ? if_it_has(work_tree_open(gate_destination(order), output->path,
                                              O_RDONLY | O_NONBLOCK),
                               NULL)
                   : -1;
    if (ancestry->old_in_content == KINDS_THAT_CAN_BE_OLD)
        return -1;
    const struct manifest_entry *input = manifest_find(order->inputs, ancestry->origin);
    int fd = input && order->open_input ? order->open_input(order->context, input) : -1;
    if (fd < 0) {
        AUTO_WORK_TREE struct work_tree folder =
            work_tree_at(order->origins ? order->origins : order->destination,
                         order->project ? order->project->repository : NULL);
        fd = work_tree_open(folder, ancestry->origin, O_RDONLY | O_NONBLOCK);
    }
    return if_it_has(fd, &ancestry->origin_digest);
}

static void place(struct delivery *delivery, struct parcel *parcel)
{
    if (!parcel->output->failure && may_place(delivery))
        destination_place(delivery->destination, parcel->output, &parcel->staged);
    parcel_drop(parcel);
}

static void finish_oldest(struct delivery *delivery)
{
    struct parcel *parcel = &delivery->parcels[delivery->inspector.first];
    inspector_await(&delivery->inspector);
    place(delivery, parcel);
}

static void submit(struct delivery *delivery, struct parcel parcel)
{
    struct inspector *inspector = &delivery->inspector;
    int readable = take_fd(&parcel.readable);
    if (inspector->count == INSPECTOR_QUEUE)
        finish_oldest(delivery);
    int original = open_original(delivery->order, parcel.output);
    delivery->parcels[(inspector->first + inspector->count) % INSPECTOR_QUEUE] = parcel;
    inspector_submit(inspector,
                     (struct inspection_order){ parcel.output,
                                                original < 0 ? REQUEST_INSPECT : REQUEST_COMPARE,
                                                { readable, original } });
}

static void deliver(struct delivery *delivery, const struct batch *batch, struct parcel *parcel)
{
    struct output *output = parcel->output;
    delivery->progress.files = (size_t)(output - delivery->result->outputs.items) + 1;
    if (!advance(delivery, parcel->readable >= 0 ? output->size : 0)) {
        output->failure = ECANCELED;
    } else if (S_ISDIR(output->mode)) {
        if (!output_obstacle(output) && may_place(delivery))
            destination_make_folder(delivery->destination, output);
    } else if (output->target) {
        output->digest = digest_of(output->target, strlen(output->target));
        output->hashed = true;
        place(delivery, parcel);
    } else {
        if (parcel->is_due) {
            inspector_start(&delivery->inspector);
            parcel_stage(batch, parcel, advance, delivery);
        }
        if (parcel->readable >= 0) {
            submit(delivery, *parcel);
            return;
        }
    }
    parcel_drop(parcel);
}

/* Two batches hold many descriptors. Where the limit has no room for them, files are staged one by
 * one. Asking also makes the kernel's table grow now, which takes it milliseconds among threads. */
static bool has_spare_fds(int fd)
{
    AUTO_CLOSE int highest = fcntl(fd, F_DUPFD_CLOEXEC, HIGHEST_FD);
    return highest >= 0;
}

static void deliver_all(struct delivery *delivery)
{
    const struct gate_order *order = delivery->order;
    struct outputs *outputs = &delivery->result->outputs;
    AUTO_CLOSE int own_fds = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct batch first = { order, delivery->destination != NULL, own_fds }, second = first;
    bool ahead = outputs->count > BATCH_PARCELS && has_spare_fds(order->source_fd);
    size_t next = 0;
    batch_start(&first, outputs, &next, false);
    for (struct batch *batch = &first, *following; batch->count; batch = following) {
        following = batch == &first ? &second : &first;
        batch_start(following, outputs, &next, ahead && !is_readable(order->cancel_fd));
        for (size_t i = 0; i < batch->count; i++)
            deliver(delivery, batch, &batch->parcels[i]);
        batch_finish(following);
    }
    while (delivery->inspector.count)
        finish_oldest(delivery);
}

static void note_failures(struct gate_result *result)
{
    struct error err;
    VECTOR_EACH (output, &result->outputs) {
        if (!output->failure || *result->trouble.text)
            continue;
        errno = output->failure;
        if (errno == ECANCELED)
            error_set(&err, "it was interrupted");
        else
            error_errno(&err, "write %s", output->path);
        note_trouble(result, &err);
    }
}

void inspect_outputs(const struct gate_order *order, struct gate_result *result,
                     struct destination *destination)
{
    const struct output_rules *rules = order->rules;
    struct budget budget = { rules->max_size - result->bytes, rules->max_entries - result->entries,
                             rules->max_size, (uint32_t)rules->max_depth - result->depth };
    struct delivery delivery = {
        order,
        result,
        destination,
        .progress = { .total_bytes = result->bytes, .total_files = result->outputs.count },
    };
    inspector_prepare(&delivery.inspector, rules, budget, order->destination_fd, order->cancel_fd);
    deliver_all(&delivery);
    inspector_stop(&delivery.inspector);
    notify_send(order->notifier, (struct event){ EVENT_PROGRESS });
    note_failures(result);
}
