/* Where results go. The file is its own checkpoint: a line is done when its result is there. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "front/batch/answered.h"
#include "front/batch/batch.h"
#include "front/batch/terms.h"

#define BLOCK 65536
#define STALLED_READER_MS 2000

static void count(struct batch *batch, const struct answered_line *answer)
{
    batch->tally.results++;
    batch->tally.of[answer->ending]++;
}

static int deliver(struct batch *batch, struct error *err)
{
    struct outlet *outlet = &batch->outlet;
    for (outlet_flush(outlet); outlet->pending.size; outlet_flush(outlet)) {
        struct pollfd waits[] = { { outlet->fd, POLLOUT, 0 },
                                  { batch->order.job.signal_fd, POLLIN, 0 } };
        bool leaving = batch_heed_signal(batch, 0, err) < 0;
        if (poll(waits, leaving ? 1 : 2, leaving ? STALLED_READER_MS : -1) == 0)
            outlet->failure = ETIMEDOUT;
    }
    errno = outlet->failure;
    if (!errno)
        return 0;
    return error_errno(err, "write the results to %s",
                       batch->order.results_path ? batch->order.results_path : "stdout");
}

int results_add(struct batch *batch, const struct answered_line *answer, const char *text,
                size_t size, struct error *err)
{
    buffer_add(&batch->outlet.pending, text, size);
    if (deliver(batch, err) < 0)
        return -1;
    count(batch, answer);
    if (batch->order.show_progress)
        batch->order.show_progress(&batch->tally);
    return 0;
}

int results_add_error(struct batch *batch, const struct batch_line *line, json_t *id,
                      const char *why, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *result = result_without_job(id);
    struct error cause;
    error_set(&cause, "%s", why);
    result_set_error(result, line, &cause);
    struct answered_line answer = result_write(result, line, &text);
    return results_add(batch, &answer, text.data, text.size, err);
}

/* A bad line has no record, and its result says nothing of any job. */
static int vet_terms(struct batch *batch, const json_t *result, struct error *err)
{
    const json_t *record = json_object_get(result, "record");
    json_t *terms = json_object_get(record, RESULT_TERMS);
    if (!record || batch->order.mixes_results)
        return 0;
    batch->without_terms += !terms;
    AUTO_FREE char *changes = terms ? terms_changes(terms, batch->terms) : NULL;
    if (!changes)
        return 0;
    return error_set(err,
                     "since the earlier results were made, %s; undo that, start again with another "
                     "--results file, or keep them anyway with --mix-results",
                     changes);
}

/* Returns 1 if the text is a result, and 0 if not. */
static int merge_one(struct batch *batch, const char *text, size_t size, bool copy,
                     struct error *err)
{
    struct answered_line answer;
    json_auto_t *result = result_read(text, size, &answer);
    if (!result)
        return 0;
    if (vet_terms(batch, result, err) < 0)
        return -1;
    int is_new = answered_note(batch->answered_fd, &answer, err);
    if (is_new < 0 || (is_new && copy && results_add(batch, &answer, text, size, err) < 0))
        return -1;
    if (is_new && !copy)
        count(batch, &answer);
    return 1;
}

/* Leaves in `rest` what it could not take: the end of the file, or a line that is no result. */
static int merge_lines(struct batch *batch, int fd, off_t *offset, bool copy, struct buffer *rest,
                       struct error *err)
{
    for (;;) {
        ssize_t got = pread(fd, buffer_reserve(rest, BLOCK), BLOCK, *offset + (off_t)rest->size);
        if (got <= 0)
            return got < 0 ? error_errno(err, "read results") : 0;
        size_t start = 0, searched = rest->size;
        int taken = 1;
        buffer_commit(rest, (size_t)got);
        for (char *end; (end = memchr(rest->data + searched, '\n', rest->size - searched));) {
            searched = (size_t)(end + 1 - rest->data);
            if ((taken = merge_one(batch, rest->data + start, searched - start, copy, err)) <= 0)
                break;
            start = searched;
        }
        *offset += (off_t)start;
        if (start)
            buffer_drop(rest, start);
        if (taken <= 0)
            return taken;
        if (!copy && batch_heed_signal(batch, 0, err) < 0)
            return -1;
    }
}

int results_merge(struct batch *batch, int fd, off_t *offset, bool copy, struct error *err)
{
    AUTO_BUFFER struct buffer rest = { 0 };
    return merge_lines(batch, fd, offset, copy, &rest, err);
}

/* Nothing is cut from a file that somebody else wrote. */
static int resume(struct batch *batch, struct error *err)
{
    const char *path = batch->order.results_path;
    AUTO_BUFFER struct buffer rest = { 0 };
    int fd = batch->results_fd;
    off_t whole = 0;
    if (merge_lines(batch, fd, &whole, false, &rest, err) < 0)
        return -1;
    if (!rest.size)
        return 0;
    bool is_last = !memchr(rest.data, '\n', rest.size);
    int lacks_newline = is_last ? merge_one(batch, rest.data, rest.size, false, err) : 0;
    if (lacks_newline < 0)
        return -1;
    if (!lacks_newline && !(is_last && result_is_torn(rest.data, rest.size)))
        return error_set(err,
                         "line %" PRIu64 " of %s is not a result; delete that line, or name "
                         "another --results file",
                         batch->tally.results + 1, path);
    if ((lacks_newline ? write_all(fd, "\n", 1) : ftruncate(fd, whole)) < 0)
        return error_errno(err, "mend the last line of %s", path);
    return 0;
}

int results_open(struct batch *batch, struct error *err)
{
    const char *path = batch->order.results_path;
    AUTO_FREE char *folder_path = path_parent(path);
    AUTO_CLOSE int folder = open_canonical(folder_path, O_PATH | O_DIRECTORY);
    int flags = O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY;
    struct stat status;
    batch->results_fd = folder < 0 ? -1 : open_beneath(folder, path_name(path), flags, 0600);
    if (batch->results_fd < 0 || fstat(batch->results_fd, &status) < 0)
        return error_errno(err, "open the --results file %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, "%s is not a regular file; leave out --results to use stdout", path);
    if (fcntl(batch->results_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
        return errno == EAGAIN || errno == EACCES
                   ? error_set(err, "another batch is writing to %s; wait for it", path)
                   : error_errno(err, "lock %s", path);
    batch->outlet = outlet_on(batch->results_fd);
    if (resume(batch, err) < 0)
        return -1;
    if (batch->without_terms)
        notify(batch->order.job.notifier,
               "it is unknown whether the inputs and limits are those of %" PRIu64
               " earlier result%s; if not, name another --results file",
               batch->without_terms, plural(batch->without_terms));
    return 0;
}

int results_finish(struct batch *batch, struct error *err)
{
    if (batch->results_fd >= 0 && fdatasync(batch->results_fd) < 0)
        return error_errno(err, "write the results to %s", batch->order.results_path);
    return 0;
}
