/* Copies and inspects the outputs. Each is copied once, into a nameless file in the destination,
 * and that very file is hashed, inspected and given its name. A release that is to be whole names
 * nothing here, and later checks each file against its hash. */
#include <errno.h>
#include <string.h>

#include "api/pause.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"
#include "supervisor/gate/autorun.h"
#include "supervisor/gate/changes/transaction.h"
#include "supervisor/gate/inspector.h"
#include "supervisor/gate/steps.h"

#define LARGEST_IN_MEMORY MIB

struct parcel {
    struct output *output;
    int folder_fd;
    struct staged staged;
};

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

/* Nothing can change a stopped job's file, so it need not be copied to be inspected. */
static bool hash_where_it_is(struct delivery *delivery, struct parcel *parcel, int fd)
{
    struct output *output = parcel->output;
    parcel->staged.fd = fd;
    if (!output->hashed && digest_of_file(fd, &output->digest) < 0) {
        output->failure = errno;
        return false;
    }
    advance(delivery, output->size);
    return output->hashed = true;
}

static bool stage_file(struct delivery *delivery, struct parcel *parcel)
{
    const struct gate_order *order = delivery->order;
    struct output *output = parcel->output;
    struct copy_source source;
    AUTO_CLOSE int opened = -1;
    if (!find_source(order, output, &source, &opened))
        return false;
    if (!delivery->destination && order->source == SOURCE_WORKSPACE)
        return hash_where_it_is(delivery, parcel, take_fd(&opened));
    source.advance = advance;
    source.context = delivery;
    bool in_memory = !delivery->destination && output->size <= LARGEST_IN_MEMORY;
    if (!in_memory)
        parcel->folder_fd = open_nearest_folder(gate_destination(order), output->path);
    struct digest digest;
    if (staged_copy(&parcel->staged, in_memory ? IN_MEMORY : parcel->folder_fd, &source,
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
    return output->hashed = true;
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

static void drop(struct parcel *parcel)
{
    staged_discard(&parcel->staged);
    close_fd(&parcel->folder_fd);
}

static void place(struct delivery *delivery, struct parcel *parcel)
{
    if (!parcel->output->failure && may_place(delivery))
        destination_place(delivery->destination, parcel->output, &parcel->staged);
    drop(parcel);
}

static void finish_oldest(struct delivery *delivery)
{
    struct parcel *parcel = &delivery->parcels[delivery->inspector.first];
    inspector_await(&delivery->inspector);
    place(delivery, parcel);
}

/* The inspector gets a descriptor that cannot write, so it cannot change what was hashed. */
static void submit(struct delivery *delivery, struct parcel parcel)
{
    struct inspector *inspector = &delivery->inspector;
    int readable = open(fd_path(parcel.staged.fd).text, O_RDONLY | O_CLOEXEC);
    if (readable < 0) {
        parcel.output->failure = errno;
        drop(&parcel);
        return;
    }
    if (inspector->count == INSPECTOR_QUEUE)
        finish_oldest(delivery);
    int original = open_original(delivery->order, parcel.output);
    delivery->parcels[(inspector->first + inspector->count) % INSPECTOR_QUEUE] = parcel;
    inspector_submit(inspector,
                     (struct inspection_order){ parcel.output,
                                                original < 0 ? REQUEST_INSPECT : REQUEST_COMPARE,
                                                { readable, original } });
}

/* The host has these bytes at this path already, so nothing in them is the job's. */
static bool is_as_it_was(const struct output *output)
{
    return output->hashed && output->ancestry &&
           output->ancestry->old_in_content == KINDS_THAT_CAN_BE_OLD;
}

/* One that is held already is still inspected, so that the user learns every flag that it needs. */
static void deliver(struct delivery *delivery, struct output *output)
{
    struct parcel parcel = { output, -1, NOT_STAGED };
    if (S_ISDIR(output->mode)) {
        if (!output_obstacle(output) && may_place(delivery))
            destination_make_folder(delivery->destination, output);
    } else if (output->target) {
        output->digest = digest_of(output->target, strlen(output->target));
        output->hashed = true;
        place(delivery, &parcel);
    } else if (delivery->destination || !is_as_it_was(output)) {
        inspector_start(&delivery->inspector);
        if (stage_file(delivery, &parcel))
            submit(delivery, parcel);
        else
            drop(&parcel);
    }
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
    VECTOR_EACH (output, &result->outputs) {
        const struct finding *obstacle = output_obstacle(output);
        delivery.progress.files++;
        if (obstacle && obstacle->final)
            continue;
        if (advance(&delivery, 0))
            deliver(&delivery, output);
        else
            output->failure = ECANCELED;
    }
    while (delivery.inspector.count)
        finish_oldest(&delivery);
    inspector_stop(&delivery.inspector);
    notify_send(order->notifier, (struct event){ EVENT_PROGRESS });
    note_failures(result);
}
