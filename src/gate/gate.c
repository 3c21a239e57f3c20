#include "gate/gate.h"

#include "base/fd.h"
#include "base/path.h"

int gate_open_destination(const char *canonical, struct error *err)
{
    AUTO_CLOSE int top = open_canonical("/", O_PATH | O_DIRECTORY);
    AUTO_CLOSE int fd = make_folders_beneath(top, canonical + 1, 0777);
    if (fd >= 0 && faccessat(fd, ".", W_OK | X_OK, 0) == 0)
        return take_fd(&fd);
    error_errno(err, "write outputs to %s", canonical);
    return error_advise(err, "name a folder of your own");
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

int gate_release(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    int status = order->destination ? gate_deliver(order, result, err) : 0;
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
