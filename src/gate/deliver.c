/* Copies, inspects and places the outputs. Each is copied once, into a nameless file in the
 * destination, and that very file is hashed, inspected and given its name. */
#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/path.h"
#include "gate/autorun.h"
#include "gate/destination.h"
#include "gate/gate.h"
#include "gate/inspector.h"
#include "gate/quarantine.h"
#include "record/pause.h"

struct parcel {
    struct output *output;
    int folder_fd;
    struct staged staged;
};

struct delivery {
    const struct gate_order *order;
    struct destination destination;
    struct inspector inspector;
    struct quarantine quarantine;
    struct parcel parcels[INSPECTOR_QUEUE]; /* in step with the inspector's queue */
    struct gate_progress progress;
    bool paused;
};

/* Looked for at each output, since a release can take long. Once seen, it holds for the rest. */
static bool is_paused(struct delivery *delivery)
{
    delivery->paused =
        delivery->paused || (delivery->order->state && pause_is_on(delivery->order->state));
    return delivery->paused;
}

static bool advance(void *context, uint64_t bytes)
{
    struct delivery *delivery = context;
    delivery->progress.bytes += bytes;
    if (delivery->order->show_progress)
        delivery->order->show_progress(&delivery->progress);
    return !is_readable(delivery->order->cancel_fd);
}

static void hold_as_changed(const struct gate_order *order, struct output *output)
{
    output->hashed = false;
    output_find(output, order->rules, FINDING_UNINSPECTED, "it changed while it was being released")
        ->final = true;
}

/* What was judged by its type and mode must be what is opened. */
static int open_source(const struct gate_order *order, struct output *output)
{
    struct stat status;
    AUTO_CLOSE int fd = open_beneath(order->source_fd, output->path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0 && errno != ENOENT && errno != ELOOP && errno != ENOTDIR && errno != ENXIO) {
        output_find(output, order->rules, FINDING_UNINSPECTED, "it cannot be read: %s",
                    strerror(errno))
            ->final = true;
        return -1;
    }
    if (fd < 0 || fstat(fd, &status) < 0 || (uint64_t)status.st_size != output->size ||
        status.st_mode & ~output->mode & ~(mode_t)0666 || !S_ISREG(status.st_mode)) {
        hold_as_changed(order, output);
        return -1;
    }
    if (fgetxattr(fd, "security.capability", NULL, 0) < 0)
        return take_fd(&fd);
    output_find(output, order->rules, FINDING_SPECIAL, "file capabilities");
    return -1;
}

static bool stage_file(struct delivery *delivery, struct parcel *parcel)
{
    const struct gate_order *order = delivery->order;
    struct output *output = parcel->output;
    bool packed = order->source == SOURCE_PACK;
    AUTO_CLOSE int opened = packed ? -1 : open_source(order, output);
    if (!packed && opened < 0)
        return false;
    struct copy_source source = { packed ? order->source_fd : opened, packed ? output->offset : 0,
                                  output->size, advance, delivery };
    struct digest digest;
    if (staged_copy(&parcel->staged, parcel->folder_fd, &source, (output->mode & 0777) | 0400,
                    &digest) < 0) {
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

/* What the file was before: the job's input if that is still the same, else what it replaces. */
static int open_original(const struct gate_order *order, const struct output *output)
{
    const struct manifest_entry *input = manifest_find(order->inputs, output->path);
    AUTO_CLOSE int fd =
        input && order->open_input
            ? order->open_input(order->context, input)
            : open_beneath(order->destination_fd, output->path, O_RDONLY | O_NONBLOCK, 0);
    struct stat status;
    struct digest digest;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (input && (digest_of_file(fd, &digest) < 0 || !digest_equal(&digest, &input->digest))))
        return -1;
    return take_fd(&fd);
}

static void drop(struct parcel *parcel)
{
    staged_discard(&parcel->staged);
    close_fd(&parcel->folder_fd);
}

static void place(struct delivery *delivery, struct parcel *parcel)
{
    if (!is_paused(delivery))
        destination_place(&delivery->destination, parcel->output, &parcel->staged);
    if (parcel->output->verdict == OUTPUT_HELD)
        quarantine_add(&delivery->quarantine, parcel->output, parcel->staged.fd);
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
    bool compares = autorun_needs_original(parcel.output->path);
    int original = compares ? open_original(delivery->order, parcel.output) : -1;
    delivery->parcels[(inspector->first + inspector->count) % INSPECTOR_QUEUE] = parcel;
    inspector_submit(inspector,
                     (struct inspection_order){ parcel.output,
                                                original < 0 ? REQUEST_INSPECT : REQUEST_COMPARE,
                                                { readable, original } });
}

/* One that is held already is still inspected: the user should learn every flag that it needs, and
 * a secret must not get into quarantine. */
static bool is_worth_copying(const struct delivery *delivery, const struct output *output)
{
    VECTOR_EACH (finding, &output->findings)
        if (finding->final && (finding->kind != FINDING_SIZE ||
                               !quarantine_has_room(&delivery->quarantine, output->size)))
            return false;
    return true;
}

static void deliver(struct delivery *delivery, struct output *output)
{
    if (S_ISDIR(output->mode)) {
        if (!output_obstacle(output) && !is_paused(delivery))
            destination_make_folder(&delivery->destination, output);
        return;
    }
    struct parcel parcel = { output, destination_nearest(&delivery->destination, output),
                             NOT_STAGED };
    if (!output->target) {
        inspector_start(&delivery->inspector);
        if (stage_file(delivery, &parcel))
            submit(delivery, parcel);
        else
            drop(&parcel);
        return;
    }
    output->digest = digest_of(output->target, strlen(output->target));
    output->hashed = true;
    place(delivery, &parcel);
}

int gate_deliver(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    const struct output_rules *rules = order->rules;
    struct budget budget = { rules->max_size - result->bytes, rules->max_entries - result->entries,
                             rules->max_size, (uint32_t)rules->max_depth - result->depth };
    struct delivery delivery = {
        .order = order,
        .destination = { order->destination_fd, rules, order->inputs },
        .progress = { .total_bytes = result->bytes, .total_files = result->outputs.count },
    };
    ledger_start(&delivery.destination.ledger, order->state, order->destination);
    links_gather(&delivery.destination.links, &result->outputs);
    inspector_prepare(&delivery.inspector, rules, budget, order->destination_fd, order->cancel_fd);
    quarantine_prepare(&delivery.quarantine, order->state,
                       rules->quarantine ? order->job_id : NULL);
    VECTOR_EACH (output, &result->outputs) {
        delivery.progress.files++;
        if (!is_worth_copying(&delivery, output))
            continue;
        if (advance(&delivery, 0))
            deliver(&delivery, output);
        else
            output->failure = ECANCELED;
    }
    while (delivery.inspector.count)
        finish_oldest(&delivery);
    inspector_stop(&delivery.inspector);
    links_free(&delivery.destination.links);
    result->paused = delivery.paused;
    if (order->show_progress)
        order->show_progress(NULL);
    int noted = ledger_finish(&delivery.destination.ledger, err);
    return quarantine_finish(&delivery.quarantine, &result->outputs, order->inputs, err) < 0
               ? -1
               : noted;
}
