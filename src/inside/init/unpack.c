/* Writes the inputs into the workspace. Init does it so that they count against the job's limits.
 */
#include <errno.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "inside/init/init.h"

static int failed(const char *path, struct error *err)
{
    error_errno(err, "copy the input %s", path);
    if (err->number == ENOSPC)
        error_advise(err, "raise the limit with --disk or --inodes");
    return -1;
}

int unpack_finish(struct init *init, struct error *err)
{
    AUTO_CLOSE int fd = take_fd(&init->input_fd);
    AUTO_FREE char *path = init->input_path;
    init->input_path = NULL;
    return fd >= 0 && stamp_file(fd, "", init->input_modified) < 0 ? failed(path, err) : 0;
}

static int open_parent(const struct init *init, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return open_beneath(init->workspace_fd, parent, O_PATH | O_DIRECTORY, 0);
}

int step_input_folder(struct init *init, const struct step *step, struct error *err)
{
    AUTO_CLOSE int parent = open_parent(init, step->first);
    if (parent < 0 ||
        (mkdirat(parent, path_name(step->first), step->header.flags) < 0 && errno != EEXIST))
        return failed(step->first, err);
    return 0;
}

int step_input_link(struct init *init, const struct step *step, struct error *err)
{
    AUTO_CLOSE int parent = open_parent(init, step->first);
    if (parent < 0 || symlinkat(step->second, parent, path_name(step->first)) < 0 ||
        stamp_file(parent, path_name(step->first), step->header.number) < 0)
        return failed(step->first, err);
    return 0;
}

int step_input_file(struct init *init, const struct step *step, struct error *err)
{
    if (unpack_finish(init, err) < 0)
        return -1;
    init->input_path = xstrdup(step->first);
    init->input_modified = step->header.number;
    init->input_fd = open_beneath(init->workspace_fd, step->first, O_WRONLY | O_CREAT | O_EXCL,
                                  step->header.flags);
    return init->input_fd < 0 ? failed(step->first, err) : 0;
}

int step_input_data(struct init *init, const struct step *step, struct error *err)
{
    if (write_all(init->input_fd, step->second, step->header.second_size) < 0)
        return failed(init->input_path, err);
    return 0;
}
