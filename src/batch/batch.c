#include "batch/batch.h"

#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "batch/answered.h"

int batch_open(const struct batch_order *order, struct batch *batch, struct error *err)
{
    struct stat input;
    *batch = (struct batch){
        .order = *order,
        .outlet = outlet_on(STDOUT_FILENO),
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
    return order->results_path ? results_open(batch, err) : 0;
}

int batch_heed_signal(struct batch *batch, int wait_ms, struct error *err)
{
    struct pollfd wait = { batch->order.job.signal_fd, POLLIN, 0 };
    struct signalfd_siginfo info;
    if (!batch->interrupted_by && poll(&wait, 1, wait_ms) == 1 &&
        read(wait.fd, &info, sizeof(info)) == sizeof(info))
        batch->interrupted_by = (int)info.ssi_signo;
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
    line_reader_free(&batch->reader);
}
