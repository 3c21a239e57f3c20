#include "front/batch/batch.h"

#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "front/batch/answered.h"
#include "front/batch/terms.h"

/* Lines may be added to the batch's own file, and its results and messages grow. */
static void list_ignored(struct batch *batch)
{
    const struct batch_order *order = &batch->order;
    const int streams[] = { order->input_fd, STDOUT_FILENO, STDERR_FILENO };
    for (size_t i = 0; i < ARRAY_LEN(streams); i++) {
        char *path = realpath(fd_path(streams[i]).text, NULL);
        if (path)
            strings_take(&batch->ignored, path);
    }
    strings_add_all(&batch->ignored, &batch->own_paths);
}

int batch_settle_terms(struct batch *batch, struct error *err)
{
    if (batch->terms)
        return 0;
    list_ignored(batch);
    batch->terms = terms_of(&batch->order.job, &batch->ignored);
    return batch_heed_signal(batch, 0, err);
}

void batch_tell_of_changed_inputs(const struct batch *batch)
{
    if (!batch->terms || batch->order.node)
        return;
    AUTO_FREE char *changes =
        terms_changed_inputs(batch->terms, &batch->order.job, &batch->ignored);
    if (changes && !is_readable(batch->order.job.signal_fd))
        notify(batch->order.job.notifier,
               "%s while the batch ran, so its jobs did not all get the same", changes);
}

int batch_open(const struct batch_order *order, struct batch *batch, struct error *err)
{
    struct stat input;
    *batch = (struct batch){
        .order = *order,
        .outlet = outlet_on(STDOUT_FILENO),
        .terms = json_incref(order->terms),
        .results_fd = -1,
        .answered_fd = -1,
        .reader.passed = order->lines_before,
    };
    if (fstat(order->input_fd, &input) < 0)
        return error_errno(err, "read the batch");
    if (S_ISDIR(input.st_mode))
        return error_set(err, "the batch is a folder; name a file with one job on each line");
    batch->input_start = S_ISREG(input.st_mode) ? lseek(order->input_fd, 0, SEEK_CUR) : -1;
    if (order->job.destination)
        strings_add(&batch->own_paths, order->job.destination);
    strings_add(&batch->own_paths,
                order->results_path ? order->results_path : fd_path(STDOUT_FILENO).text);
    if ((batch->answered_fd = answered_open(order->job.state, err)) < 0)
        return -1;
    if (!order->results_path)
        return 0;
    return batch_settle_terms(batch, err) < 0 ? -1 : results_open(batch, err);
}

int batch_heed_signal(struct batch *batch, int wait_ms, struct error *err)
{
    struct pollfd wait = { batch->order.job.signal_fd, POLLIN, 0 };
    if (!batch->interrupted_by && poll(&wait, 1, wait_ms) == 1)
        batch->interrupted_by = signals_take(wait.fd);
    if (!batch->interrupted_by)
        return 0;
    return error_set(err, "stopped the batch on SIG%s", sigabbrev_np(batch->interrupted_by));
}

void batch_close(struct batch *batch)
{
    outlet_close(&batch->outlet);
    close_fd(&batch->results_fd);
    close_fd(&batch->answered_fd);
    strings_free(&batch->own_paths);
    strings_free(&batch->ignored);
    json_decref(batch->terms);
    line_reader_free(&batch->reader);
}
