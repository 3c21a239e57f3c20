/* Inputs that reach gVisor after it has started. It takes "now" from its own clock, a moment before
 * the host sets the change time, so the gate would take some of them for written. */
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/job/steps.h"

static void stamp_again(int workspace_fd, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_CLOSE int parent = open_beneath(workspace_fd, folder, O_PATH | O_DIRECTORY, 0);
    if (parent >= 0)
        stamp_as_unwritten(parent, path_name(path), KEEP_MODIFIED);
}

/* A file that this fails for is at worst one output too many. */
void job_stamp_late_inputs(struct job *job, const struct manifest *manifest)
{
    const struct plan *plan = job->options.plan;
    struct error unused;
    if (strcmp(plan->isolation, "gvisor") != 0)
        return;
    AUTO_CLOSE int workspace = job->boundary->kind->open_workspace(job->boundary, &unused);
    VECTOR_EACH (entry, manifest) {
        if (entry->input != INPUT_PUT || !S_ISREG(entry->mode))
            continue;
        AUTO_FREE char *path = boundary_stored_path(plan, entry->path);
        stamp_again(workspace, path);
    }
}
