/* A workspace that is mounted after its inputs have arrived: a project at its own path, or an
 * overlay on a folder that is not copied. */
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/boundary/native/native.h"

/* The work tree, and a repository that lies apart from it. */
static size_t count_parts(const struct plan *plan)
{
    return plan->project.repository ? 2 : 1;
}

static char *in_scratch(const struct native *native, const char *name)
{
    return path_join(native->disk_path ? ON_DISK : "", name);
}

static char *stored_part(const struct native *native, size_t part)
{
    AUTO_FREE char *stored =
        boundary_stored_path(native->boundary.order.plan, part ? GIT_NAME : "");
    AUTO_FREE char *path = path_join("workspace", stored);
    return in_scratch(native, path);
}

bool native_mounts_workspace_late(const struct native *native)
{
    const struct boundary_order *order = &native->boundary.order;
    return order->is_layered || plan_moves_workspace(order->plan);
}

void native_await_inputs(struct native *native)
{
    AUTO_FREE char *folder = in_scratch(native, "workspace");
    const struct plan *plan = native->boundary.order.plan;
    feed_text(&native->boundary.feed, STEP_INPUTS, folder, NULL);
    for (size_t part = 0; plan->project.repository && part < count_parts(plan); part++) {
        AUTO_FREE char *stored = boundary_stored_path(plan, part ? GIT_NAME : "");
        feed_step(&native->boundary.feed,
                  (struct step_header){ .kind = STEP_TREE_FOLDER, .flags = 0755 }, stored, NULL);
    }
}

/* An overlay would show what lies beneath a mount in the folder, and not the mount. */
static int feed_layer(struct native *native, size_t part, const struct strings *hidden,
                      struct error *err)
{
    const struct plan *plan = native->boundary.order.plan;
    const char *source = part ? plan->project.repository : plan->inputs.items[0].source;
    struct step_header step = { .kind = STEP_LAYER };
    if (mount_table_has_below(&native->host_mounts, source) ||
        native_hand_folder(native, source, HAND_AS_OWNER, &step, err) < 0)
        return -1;
    VECTOR_EACH (path, hidden) {
        const char *in_git = plan->project.repository ? path_below(*path, GIT_NAME) : NULL;
        if (!in_git == !part)
            feed_text(&native->boundary.feed, STEP_HIDE, in_git ? in_git : *path, NULL);
    }
    AUTO_FREE char *upper = stored_part(native, part);
    feed_step(&native->boundary.feed, step, upper, source);
    return 0;
}

int native_layer(struct boundary *boundary, const struct strings *hidden, struct error *err)
{
    struct native *native = native_of(boundary);
    size_t parts = count_parts(boundary->order.plan);
    for (size_t part = 0; part < parts; part++) {
        struct report report = { 0 };
        struct message_fds overlay = { .count = 0 };
        struct error why_not;
        if (feed_layer(native, part, hidden, &why_not) < 0)
            return 0;
        if (feed_flush(&boundary->feed, err) < 0 ||
            native_await_report(native, boundary->event_fd, &report, &overlay, err) < 0)
            return -1;
        if (report.kind != REPORT_LAYER || !overlay.count)
            return 0;
        boundary->overlay_fds[part] = overlay.fds[0];
        boundary->refresh_fds[part] = overlay.count > 1 ? overlay.fds[1] : 0;
        boundary->inodes_last = report.value && (!part || boundary->inodes_last);
    }
    native->is_layered = true;
    return 1;
}

static void place_part(struct native *native, size_t part, const char *path)
{
    AUTO_FREE char *source =
        native->is_layered ? xformat(OVERLAY_NAME, (unsigned)part) : stored_part(native, part);
    feed_text(&native->boundary.feed, STEP_PLACE, path + 1, source);
}

void native_note_workspace(struct native *native)
{
    const struct plan *plan = native->boundary.order.plan;
    const char *paths[] = { plan_workspace(plan), plan->project.repository };
    for (size_t part = 0; part < ARRAY_LEN(paths) && paths[part]; part++)
        native_note_mount(native, paths[part], true,
                          native->is_layered  ? "overlay"
                          : native->disk_path ? "disk"
                                              : "tmpfs");
}

/* The gate has the repository under the name .git, so the file of that name must stay as it is. */
void native_place_workspace(struct native *native)
{
    struct feed *feed = &native->boundary.feed;
    const struct plan *plan = native->boundary.order.plan;
    const struct project *project = &plan->project;
    /* Either can lie in the other's folder. */
    bool is_inside = project->repository && path_within(project->repository, project->top);
    if (project->repository && !is_inside)
        place_part(native, 1, project->repository);
    place_part(native, 0, plan_workspace(plan));
    if (is_inside)
        place_part(native, 1, project->repository);
    if (project->repository) {
        AUTO_FREE char *pointer = path_join(project->top + 1, GIT_NAME);
        AUTO_FREE char *text = xformat("gitdir: %s\n", project->git_folder);
        feed_text(feed, STEP_FIXED_TEXT, pointer, text);
    }
    if (path_within(plan_workspace(plan), JOB_WORKSPACE) ||
        (project->repository && path_within(project->repository, JOB_WORKSPACE)))
        return;
    feed_text(feed, STEP_SYMLINK, &JOB_WORKSPACE[1], plan_workspace(plan));
}

int native_open_workspace(struct boundary *boundary, struct error *err)
{
    const struct native *native = native_of(boundary);
    int scratch = native->disk_fd >= 0 ? native->disk_fd : native->scratch_fd, fd = -1;
    if (fchmodat(scratch, "workspace", 0755, 0) == 0)
        fd = open_beneath(scratch, "workspace", O_RDONLY | O_DIRECTORY, 0);
    return fd < 0 ? error_errno(err, "open the job's workspace") : fd;
}
