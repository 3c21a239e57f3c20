/* Writing and listing a session's files from inside, where they count against its limits. A
 * link is followed, since it can lead only where the job may write anyway. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "inside/runner/runner.h"
#include "supervisor/boundary/channel/steps.h"

#define MOST_LISTED 2000

/* An entry is made under another name, so that one that does not fit replaces nothing. */
struct arrival {
    int workspace_fd, folder_fd, file_fd;
    char *path, *draft;
    uint64_t modified_ns;
};

/* The times are set last, since the gate takes a later change for a write of the job's. */
static int place(struct arrival *arrival)
{
    const char *name = path_name(arrival->path);
    close_fd(&arrival->file_fd);
    if (renameat(arrival->folder_fd, arrival->draft, arrival->folder_fd, name) < 0)
        return -1;
    return stamp_file(arrival->folder_fd, name, arrival->modified_ns);
}

static int begin_entry(struct arrival *arrival, const struct read_step *step)
{
    AUTO_FREE char *parent = path_parent(step->first);
    bool is_folder = step->header.kind == STEP_INPUT_FOLDER;
    free(arrival->path);
    close_fd(&arrival->folder_fd);
    arrival->path = xstrdup(step->first);
    arrival->modified_ns = step->header.number;
    if (is_folder)
        return mkdirat(arrival->workspace_fd, step->first, step->header.flags) < 0 &&
                       errno != EEXIST
                   ? -1
                   : 0;
    arrival->folder_fd =
        openat(arrival->workspace_fd, *parent ? parent : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (arrival->folder_fd < 0)
        return -1;
    if (step->header.kind == STEP_INPUT_LINK)
        return symlinkat(step->second, arrival->folder_fd, arrival->draft) < 0 ? -1
                                                                               : place(arrival);
    arrival->file_fd = openat(arrival->folder_fd, arrival->draft,
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, step->header.flags);
    return arrival->file_fd < 0 ? -1 : 0;
}

static int take_steps(struct arrival *arrival, int steps_fd, struct read_step *step)
{
    while (step_read(steps_fd, step)) {
        if (step->header.kind == STEP_INPUT_DATA) {
            if (write_all(arrival->file_fd, step->second, step->header.second_size) < 0)
                return -1;
            continue;
        }
        if (arrival->file_fd >= 0 && place(arrival) < 0)
            return -1;
        if (step->header.kind == STEP_START)
            return 0;
        if (begin_entry(arrival, step) < 0)
            return -1;
    }
    errno = ECANCELED;
    return -1;
}

int files_put(int steps_fd, struct error *err)
{
    AUTO_CLOSE int workspace = open(JOB_WORKSPACE, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *draft = xformat(".cordon-put-%d", getpid());
    struct arrival arrival = { workspace, -1, -1, xstrdup("the files"), draft };
    struct read_step step = { 0 };
    int result = take_steps(&arrival, steps_fd, &step);
    if (result < 0) {
        error_errno(err, "put %s", arrival.path);
        if (err->number == ENOSPC || err->number == EFBIG)
            error_advise(err, "remove some files, or start a session with a larger --disk");
        unlinkat(arrival.folder_fd, draft, 0);
    }
    close_fd(&arrival.file_fd);
    close_fd(&arrival.folder_fd);
    free(arrival.path);
    buffer_free(&step.text);
    return result;
}

struct listing {
    struct buffer text;
    size_t count;
};

static void list_line(struct listing *listing, const char *name, const struct stat *status)
{
    AUTO_FREE char *shown = text_escape(name);
    if (S_ISREG(status->st_mode))
        buffer_format(&listing->text, "%s\t%" PRIu64 " bytes\n", shown, (uint64_t)status->st_size);
    else
        buffer_format(&listing->text, "%s%s\n", shown,
                      S_ISDIR(status->st_mode)   ? "/"
                      : S_ISLNK(status->st_mode) ? "\tlink"
                                                 : "\tspecial");
}

static enum tree_step list_entry(void *context, const struct tree_entry *entry, struct error *err)
{
    (void)err;
    struct listing *listing = context;
    if (++listing->count <= MOST_LISTED)
        list_line(listing, entry->name, &entry->status);
    return TREE_SKIP;
}

int files_list(const char *path, int out_fd, struct error *err)
{
    struct listing listing = { 0 };
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    int result = fd < 0 || fstat(fd, &status) < 0 ? error_errno(err, "list %s", path) : 0;
    if (result == 0 && S_ISDIR(status.st_mode))
        result = tree_walk(fd, list_entry, &listing, err);
    else if (result == 0)
        list_line(&listing, path_name(path), &status);
    if (listing.count > MOST_LISTED)
        buffer_format(&listing.text, "[and %zu more]\n", listing.count - MOST_LISTED);
    write_all(out_fd, listing.text.data, listing.text.size);
    buffer_free(&listing.text);
    return result;
}
