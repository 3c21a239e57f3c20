/* The lines that are left to do. */
#include <errno.h>
#include <inttypes.h>

#include "base/fd.h"
#include "base/text.h"
#include "front/batch/answered.h"
#include "front/batch/batch.h"

#define BLOCK 65536

int batch_read(struct batch *batch, struct error *err)
{
    static char block[BLOCK];
    ssize_t got = read(batch->order.input_fd, block, sizeof(block));
    if (got < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : error_errno(err, "read the batch");
    line_reader_add(&batch->reader, block, (size_t)got);
    batch->reader.ended = got == 0;
    return 0;
}

int batch_next(struct batch *batch, struct batch_line *line, struct error *err)
{
    uint64_t earlier = batch->tally.earlier;
    for (; line_reader_next(&batch->reader, line); batch->skipped++) {
        int has = earlier ? answered_has(batch->answered_fd, line, err) : 0;
        if (has <= 0)
            return has < 0 ? -1 : 1;
    }
    if (!batch->reader.ended || batch->skipped == earlier)
        return 0;
    return error_set(err,
                     "the results answer %" PRIu64 " line%s that this batch does not have; name "
                     "another --results file",
                     earlier - batch->skipped, plural(earlier - batch->skipped));
}

int batch_each(struct batch *batch, line_visitor *visit, void *context, struct error *err)
{
    struct batch_line line;
    while (!batch->reader.ended) {
        int found;
        if (batch_heed_signal(batch, 0, err) < 0 || batch_read(batch, err) < 0)
            return -1;
        while ((found = batch_next(batch, &line, err)) > 0)
            if (visit(context, &line, err) < 0)
                return -1;
        if (found < 0)
            return -1;
    }
    return 0;
}

static int count(void *context, const struct batch_line *line, struct error *err)
{
    (void)line;
    (void)err;
    ++*(uint64_t *)context;
    return 0;
}

int batch_survey(struct batch *batch, struct error *err)
{
    uint64_t left = 0;
    batch->tally.earlier = batch->tally.results;
    if (batch->input_start < 0)
        return 0;
    if (batch_each(batch, count, &left, err) < 0)
        return -1;
    batch->tally.lines = batch->tally.earlier + left;
    line_reader_free(&batch->reader);
    batch->reader.passed = batch->order.lines_before;
    batch->skipped = 0;
    if (lseek(batch->order.input_fd, batch->input_start, SEEK_SET) < 0)
        return error_errno(err, "read the batch again");
    return 0;
}
