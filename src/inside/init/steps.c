/* Reads the feed and hands each step to its handler. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "inside/init/init.h"

/* Init writes the inputs, so that they count against the job's limits. */
static int step_input(struct init *init, const struct step *step, struct error *err)
{
    init->inputs.folder_fd = init->workspace_fd;
    if (tree_receiver_take(&init->inputs, &step->header, step->first, step->second) == 0)
        return 0;
    error_errno(err, "copy the input %s", init->inputs.path);
    return err->number == ENOSPC ? error_advise(err, "raise the limit with --disk or --inodes")
                                 : -1;
}

static step_handler *const handlers[STEP_KIND_COUNT] = {
    [STEP_IDENTITY] = step_identity,
    [STEP_SCRATCH] = step_scratch,
    [STEP_FOLDER] = step_folder,
    [STEP_SYMLINK] = step_symlink,
    [STEP_TEXT] = step_text,
    [STEP_BIND] = step_bind,
    [STEP_WRITABLE] = step_writable,
    [STEP_HIDE] = step_hide,
    [STEP_SOURCE_DEVICE] = step_source_device,
    [STEP_SERVE] = step_serve,
    [STEP_IMAGE] = step_image,
    [STEP_HOST_FOLDER] = step_host_folder,
    [STEP_LAYER] = step_layer,
    [STEP_INPUTS] = step_inputs,
    [STEP_PLACE] = step_place,
    [STEP_FIXED_TEXT] = step_fixed_text,
    [STEP_KERNEL_FOLDERS] = step_kernel_folders,
    [STEP_ENTER_ROOT] = step_enter_root,
    [STEP_ENTER_NETWORK] = step_enter_network,
    [STEP_DOOR] = step_door,
    [STEP_GATEWAY] = step_gateway,
    [STEP_JOIN_CGROUPS] = step_join_cgroups,
    [STEP_TREE_FOLDER] = step_input,
    [STEP_TREE_SYMLINK] = step_input,
    [STEP_TREE_FILE] = step_input,
    [STEP_TREE_DATA] = step_input,
    [STEP_TREE_FILE_END] = step_input,
    [STEP_HOST_ENGINE] = step_host_engine,
    [STEP_UMASK] = step_umask,
    [STEP_RLIMIT] = step_rlimit,
    [STEP_CPU] = step_cpu,
    [STEP_PIN] = step_pin,
    [STEP_ANSWER_CALLS] = step_answer_calls,
    [STEP_TERMINAL] = step_terminal,
    [STEP_CONFINE] = step_confine,
    [STEP_VARIABLE] = step_variable,
    [STEP_ARGUMENT] = step_argument,
    [STEP_START] = step_start,
};

struct reader {
    char data[STEP_MOST_TEXT + 4096];
    size_t start, end;
};

/* The next `size` bytes, which hold until the next call. NULL at the end of the feed. */
static const char *take(struct reader *reader, size_t size)
{
    while (reader->end - reader->start < size) {
        reader->end -= reader->start;
        memmove(reader->data, reader->data + reader->start, reader->end);
        reader->start = 0;
        ssize_t got =
            read(INIT_FEED_FD, reader->data + reader->end, sizeof(reader->data) - reader->end);
        if (got <= 0)
            return NULL;
        reader->end += (size_t)got;
    }
    reader->start += size;
    return reader->data + reader->start - size;
}

static int read_step(struct reader *reader, struct step *step, struct error *err)
{
    const char *header = take(reader, sizeof(step->header));
    if (!header)
        return error_set(err, "the steps ended early");
    memcpy(&step->header, header, sizeof(step->header));
    size_t size = (size_t)step->header.first_size + step->header.second_size;
    if (step->header.kind >= STEP_KIND_COUNT || !handlers[step->header.kind] ||
        size > STEP_MOST_TEXT || !(step->first = take(reader, size + 2)))
        return error_set(err, "cordon-init does not match cordon; build or install both again");
    step->second = step->first + step->header.first_size + 1;
    return 0;
}

static int follow_steps(bool one_thread, struct error *err)
{
    static struct reader reader;
    static struct init init = {
        .network_fd = -1,
        .scratch_fd = -1,
        .workspace_fd = -1,
        .proc_fd = -1,
        .questions_fd = -1,
    };
    struct step step;
    init.one_thread = one_thread;
    init.inputs = tree_receiver_new(-1, TREE_ADDS);
    umask(0);
    if (fcntl(INIT_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0 || setsid() < 0)
        return error_errno(err, "detach from the caller");
    if (namespaces_begin(&init, err) < 0)
        return -1;
    do {
        if (read_step(&reader, &step, err) < 0 || handlers[step.header.kind](&init, &step, err) < 0)
            return -1;
    } while (step.header.kind != STEP_START);
    return 0;
}

int init_main(bool one_thread)
{
    struct error err;
    if (getpid() != 1)
        return 2;
    if (follow_steps(one_thread, &err) == 0)
        return 0;
    struct report failure = { .kind = REPORT_FAILED, .value = err.number };
    memcpy(failure.text, err.text, strlen(err.text));
    init_report(failure, NULL);
    return 1;
}

int init_report(struct report report, const struct message_fds *fds)
{
    return message_send(INIT_CONTROL_FD, &report, sizeof(report), fds);
}

int init_receive(struct message_fds *fds, size_t count, struct error *err)
{
    struct order order;
    if (message_receive(INIT_CONTROL_FD, &order, sizeof(order), fds) != sizeof(order) ||
        fds->count != count)
        return error_set(err, "the supervisor's order did not arrive");
    return 0;
}
