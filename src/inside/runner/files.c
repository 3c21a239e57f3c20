/* Writing and listing a session's files from inside, where they count against its limits. */
#include <errno.h>
#include <inttypes.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "inside/runner/runner.h"
#include "supervisor/boundary/channel/tree.h"

#define MOST_LISTED 2000

int files_put(int steps_fd, struct error *err)
{
    AUTO_CLOSE int workspace = open(own_workspace(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (tree_receive(steps_fd, workspace, TREE_REPLACES, err) == 0)
        return 0;
    if (err->number == ENOSPC || err->number == EFBIG)
        error_advise(err, "remove some files, or start a session with a larger --disk");
    return -1;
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
    AUTO_FREE char *whole = path_join(own_workspace(), path);
    AUTO_CLOSE int fd = open(whole, O_PATH | O_CLOEXEC);
    int result = fd < 0 || fstat(fd, &status) < 0 ? error_errno(err, "list %s", whole) : 0;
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
