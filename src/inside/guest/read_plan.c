#include <string.h>

#include "base/fd.h"
#include "inside/guest/agent.h"
#include "inside/guest/machine.h"
#include "supervisor/boundary/channel/tree.h"

static void add_mount(struct plan *plan, const struct read_step *step)
{
    char *source = xformat(MACHINE_GRANTS "/%zu", plan->mounts.count),
         *target = xstrdup(step->first);
    *VECTOR_ADD(&plan->mounts) = (struct path_grant){
        .given = target, .source = source, .target = target, .is_folder = step->header.flags
    };
}

static void add_to_file(struct provisions *provisions, const struct read_step *step)
{
    size_t count = provisions->files.count;
    struct provided_file *last = count ? &provisions->files.items[count - 1] : NULL;
    buffer_add(last && strcmp(last->path, step->first) == 0 ? &last->content
                                                            : provide_file(provisions, step->first),
               step->second, step->header.second_size);
}

static int cut_short(struct error *err)
{
    return error_set(err, "cordon-guest does not match cordon; build or install both again");
}

int guest_plan_read(int control_fd, struct guest_plan *given, struct error *err)
{
    static struct read_step step;
    while (step_read(control_fd, &step)) {
        const struct step_header *header = &step.header;
        if (header->kind == GUEST_LIMIT && header->flags < LIMIT_COUNT) {
            given->plan.limits.of[header->flags] = header->number;
        } else if (header->kind == GUEST_MOUNT) {
            add_mount(&given->plan, &step);
        } else if (header->kind == GUEST_FILE) {
            add_to_file(&given->provisions, &step);
        } else if (header->kind == GUEST_DOOR &&
                   header->second_size == sizeof(struct boundary_door)) {
            memcpy(VECTOR_ADD(&given->doors), step.second, header->second_size);
        } else if (header->kind == GUEST_PROJECT) {
            given->plan.project.top = xstrdup(step.first);
        } else if (header->kind == GUEST_REPOSITORY) {
            given->plan.project.repository = xstrdup(step.first);
            given->plan.project.git_folder = xstrdup(step.second);
        } else if (header->kind == GUEST_BUILD) {
            given->plan.scratch = header->flags & GUEST_ON_DISK ? SCRATCH_DISK : SCRATCH_MEMORY;
            given->id = xstrdup(step.first);
            given->plan.workdir = xstrdup(step.second);
            given->flags = header->flags;
            given->umask = (mode_t)header->number;
            given->plan.for_session = header->flags & GUEST_IS_SESSION;
            given->plan.for_server = header->flags & GUEST_IS_SERVED;
            return 0;
        } else {
            break;
        }
    }
    return cut_short(err);
}

int guest_plan_read_job(int control_fd, struct guest_plan *given, struct feed *inputs,
                        struct error *err)
{
    static struct read_step step;
    AUTO_CLOSE int workspace =
        inputs ? -1 : open(plan_workspace(&given->plan), O_PATH | O_DIRECTORY | O_CLOEXEC);
    __attribute__((cleanup(tree_receiver_free))) struct tree_receiver receiver =
        tree_receiver_new(workspace, TREE_REPLACES);
    while (step_read(control_fd, &step)) {
        uint32_t kind = step.header.kind;
        if (kind == GUEST_START)
            return 0;
        if (kind == STEP_VARIABLE || kind == STEP_ARGUMENT)
            strings_add(kind == STEP_VARIABLE ? &given->variables : &given->command, step.first);
        else if (inputs)
            feed_record(inputs, step.header, step.first, step.second, step.header.second_size);
        else if (tree_receiver_take(&receiver, &step.header, step.first, step.second) < 0)
            return error_errno(err, "copy %.200s into the sandbox",
                               receiver.path ? receiver.path : "a file");
        if (inputs && inputs->failure)
            return feed_flush(inputs, err);
    }
    return cut_short(err);
}
