#include "gate/gate.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/path.h"
#include "gate/destination.h"

static int stage_file(const struct gate_order *order, struct output *output, int folder_fd,
                      struct staged *staged)
{
    AUTO_CLOSE int source = open_beneath(order->source_fd, output->path, O_RDONLY | O_NONBLOCK, 0);
    if (source < 0)
        return -1;
    if (fgetxattr(source, "security.capability", NULL, 0) >= 0)
        output_find(output, order->rules, FINDING_SPECIAL, "file capabilities");
    mode_t mode = (output->mode & 0777) | 0400;
    return staged_copy(staged, folder_fd, source, output->size, mode, &output->digest);
}

static void release(const struct gate_order *order, struct destination *destination,
                    struct output *output)
{
    if (S_ISDIR(output->mode)) {
        destination_make_folder(destination, output);
        return;
    }
    AUTO_CLOSE int folder = destination_nearest(destination, output);
    if (folder < 0)
        return;
    AUTO_STAGED struct staged staged = NOT_STAGED;
    if (output->target)
        output->digest = digest_of(output->target, strlen(output->target));
    if ((output->target ? staged_link(&staged, folder, output->target)
                        : stage_file(order, output, folder, &staged)) < 0) {
        output->failure = errno;
        return;
    }
    output->hashed = true;
    destination_place(destination, output, &staged);
}

static int release_all(const struct gate_order *order, struct outputs *outputs, struct error *err)
{
    struct destination destination = { order->destination_fd, order->rules, order->inputs };
    ledger_start(&destination.ledger, order->state, order->destination);
    VECTOR_EACH (output, outputs) {
        if (output_obstacle(output))
            continue;
        if (is_readable(order->cancel_fd))
            output->failure = ECANCELED;
        else
            release(order, &destination, output);
    }
    return ledger_finish(&destination.ledger, err);
}

/* With no destination, that the job made it has to do. */
static bool is_delivered(const struct gate_order *order, const struct outputs *outputs,
                         const char *pattern)
{
    VECTOR_EACH (output, outputs)
        if (!S_ISDIR(output->mode) && (output->verdict == OUTPUT_RELEASED || !order->destination) &&
            glob_matches(pattern, output->path))
            return true;
    return false;
}

static void discard_all(struct gate_result *result)
{
    VECTOR_EACH (output, &result->outputs)
        if (!S_ISDIR(output->mode))
            strings_add(&result->discarded, output->path);
    outputs_free(&result->outputs);
}

int gate_run(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    if (gate_collect(order, result, err) < 0)
        return -1;
    int status = order->destination ? release_all(order, &result->outputs, err) : 0;
    VECTOR_EACH (pattern, &order->rules->require)
        if (!is_delivered(order, &result->outputs, *pattern))
            strings_add(&result->missing, *pattern);
    if (!order->destination)
        discard_all(result);
    return status;
}

bool gate_held_any(const struct gate_result *result)
{
    VECTOR_EACH (output, &result->outputs)
        if (output->verdict == OUTPUT_HELD)
            return true;
    return false;
}

bool gate_failed_any(const struct gate_result *result)
{
    VECTOR_EACH (output, &result->outputs)
        if (output->failure)
            return true;
    return false;
}

void gate_result_free(struct gate_result *result)
{
    outputs_free(&result->outputs);
    strings_free(&result->deleted);
    strings_free(&result->missing);
    strings_free(&result->discarded);
}
