#include "front/common/launch.h"

#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/host/places.h"
#include "base/path.h"

/* The current folder may be the attacker's, with a link or a FIFO planted under this name. */
static int create_file(const char *flag, const char *path, struct error *err)
{
    int flags = O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int fd = -1;
    if (*path == '/') {
        fd = open(path, flags, 0600);
    } else {
        AUTO_FREE char *canonical = place_resolve(path, err);
        if (!canonical)
            return error_context(err, "%s", flag);
        AUTO_FREE char *folder_path = path_parent(canonical);
        AUTO_CLOSE int folder = open_canonical(folder_path, O_PATH | O_DIRECTORY);
        fd = folder < 0 ? -1 : open_beneath(folder, path_name(canonical), flags, 0600);
    }
    return fd < 0 ? error_errno(err, "write the %s file %s", flag, path) : take_fd(&fd);
}

/* What a refusal needs for its record is opened even when `refused` is already true. */
static int open_records(struct launch *launch, bool refused, struct error *err)
{
    struct error later;
    if (state_open(&launch->state, refused ? &later : err) == 0)
        launch->options.state = &launch->state;
    refused |= !launch->options.state;
    if (launch->record)
        launch->options.record_fd = create_file("--record", launch->record, refused ? &later : err);
    return refused || (launch->record && launch->options.record_fd < 0) ? -1 : 0;
}

/* `--record /dev/stdout >> all.txt` must add to that file, at the shell's own offset. */
static int start_file(const struct launch *launch, const char *flag, int *fd, struct error *err)
{
    struct stat file, stream;
    if (*fd < 0 || fstat(*fd, &file) < 0 || !S_ISREG(file.st_mode))
        return 0;
    VECTOR_EACH (input, &launch->plan.inputs) {
        if (input->device == file.st_dev && input->inode == file.st_ino) {
            close_fd(fd);
            return error_set(err, "%s would overwrite the input %s; name another file", flag,
                             input->given);
        }
    }
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (fstat(number, &stream) == 0 && stream.st_dev == file.st_dev &&
            stream.st_ino == file.st_ino)
            return dup3(number, *fd, O_CLOEXEC) < 0 ? error_errno(err, "share the %s file", flag)
                                                    : 0;
    return ftruncate(*fd, 0) < 0 ? error_errno(err, "empty the %s file", flag) : 0;
}

/* A project is worked on in place, also if --out names it as it was given. So is an input whose
 * changes are to be reviewed. */
static int choose_destination(struct launch *launch, struct error *err)
{
    const struct plan *plan = &launch->plan;
    const struct path_grant *first = plan->inputs.count ? &plan->inputs.items[0] : NULL;
    if (plan->outputs.mirror && !launch->out)
        return error_set(err, "--mirror needs the folder to make equal to %s; add --out DIR",
                         plan->outputs.mirror);
    if (launch->out && !(launch->destination = place_resolve(launch->out, err)))
        return error_context(err, "--out");
    if (plan->outputs.mirror)
        return 0;
    if (launch->destination ? !project_is_at(&plan->project, launch->destination)
                            : !plan->project.top && !plan->outputs.review)
        return 0;
    if (!first || !first->is_folder || *first->target)
        return error_set(err,
                         "--review needs a folder to apply to; add --project DIR or --out DIR");
    free(launch->destination);
    launch->destination = xstrdup(first->source);
    return 0;
}

static int make_plan(struct launch *launch, struct error *err)
{
    int *log_fd = &launch->options.log_fd;
    if (request_plan(launch->request, launch->state.path, &launch->plan, err) < 0)
        return -1;
    if (choose_destination(launch, err) < 0)
        return -1;
    launch->options.destination = launch->destination;
    launch->options.folder = launch->folder = getcwd(NULL, 0);
    if (launch->log && (*log_fd = create_file("--log", launch->log, err)) < 0)
        return -1;
    return start_file(launch, "--log", log_fd, err);
}

struct launch launch_new(void)
{
    struct launch launch = {
        .request = request_new(),
        .state.fd = -1,
        .options = sandbox_defaults(NULL, NULL, &say_notifier),
    };
    launch.options.offers_allow = true;
    return launch;
}

void launch_prepare(struct launch *launch, bool refused, struct error *err)
{
    launch->options.refusal = err;
    if (open_records(launch, refused, err) == 0 && make_plan(launch, err) == 0)
        launch->options.plan = &launch->plan;
    if (start_file(launch, "--record", &launch->options.record_fd, err) < 0)
        launch->options.plan = NULL;
}

void launch_free(struct launch *launch)
{
    close_fd(&launch->options.record_fd);
    close_fd(&launch->options.log_fd);
    close_fd(&launch->options.signal_fd);
    request_free(launch->request);
    state_close(&launch->state);
    plan_free(&launch->plan);
    free(launch->destination);
    free(launch->folder);
}
