/* A workspace in memory would go with a supervisor that is killed. So a second process holds it
 * open, and turns it into a waiting change set if the supervisor dies. Until then it has a lock on
 * a file, for which whoever cleans up waits. It leaves a struct held_work there. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>

#include "api/jobs.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/process.h"
#include "base/path.h"
#include "base/spawn.h"
#include "supervisor/job/steps.h"

#define HOLDER_FILE SCRATCH_FOLDER "/%s.holder"
#define PATIENCE_MS 10000

enum holder_fd {
    HOLDER_SUPERVISOR = 3, /* a pidfd */
    HOLDER_STATE,
    HOLDER_WORKSPACE,
    HOLDER_LOCK,
    HOLDER_LIFELINE, /* of a guest that has the files */
    HOLDER_FD_COUNT,
};

static void remove_file(const struct state *state, const char *id)
{
    AUTO_FREE char *name = xformat(HOLDER_FILE, id);
    unlinkat(state->fd, name, 0);
}

static int start(struct job *job, struct error *err)
{
    const struct state *state = job->options.state;
    const struct boundary_kind *kind = job->boundary->kind;
    const char *cap = getenv(CHANGES_CAP_VARIABLE);
    AUTO_FREE char *variable = cap ? xformat(CHANGES_CAP_VARIABLE "=%s", cap) : NULL;
    AUTO_FREE char *name = xformat(HOLDER_FILE, job->id.text);
    int lifeline = -1;
    AUTO_CLOSE int workspace = kind->open_landing
                                   ? kind->open_landing(job->boundary, &lifeline, err)
                                   : kind->open_workspace(job->boundary, err);
    if (workspace < 0)
        return -1;
    AUTO_CLOSE int self = process_open(getpid());
    AUTO_CLOSE int lock = open_beneath(state->fd, name, O_RDWR | O_CREAT, 0600);
    /* The room for the holder's answer is taken now, since the disk may be full by then. */
    if (self < 0 || lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0 ||
        write_all(lock, &(struct held_work){ 0 }, sizeof(struct held_work)) < 0)
        return error_errno(err, "lock %s/%s", state->path, name);
    return helper_spawn(
        (const char *[]){ "cordon-manage", "hold-work", job->id.text, state->path, NULL },
        (const char *[]){ variable, NULL },
        (int[]){ -1, -1, -1, self, state->fd, workspace, lock, lifeline }, HOLDER_FD_COUNT, err);
}

/* A job runs without one if it cannot be started. */
void job_start_holder(struct job *job)
{
    struct error unused;
    if (job->has_tried_holder || job->options.is_prepared || !job_keeps_work(job) ||
        job->options.plan->scratch == SCRATCH_DISK)
        return;
    job->has_tried_holder = true;
    job_note_for_rescue(job);
    job->holder_fd = start(job, &unused);
}

void job_end_holder(struct job *job)
{
    if (job->holder_fd >= 0 && process_signal(job->holder_fd, SIGKILL) == 0)
        process_wait(job->holder_fd, -1);
    close_fd(&job->holder_fd);
    if (job->has_tried_holder)
        remove_file(job->options.state, job->id.text);
}

static void await_end(int pidfd, int timeout_ms)
{
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, timeout_ms));
}

/* Ends what is left of the sandbox. False if the workspace does not have the job's files. */
static bool see_off(const json_t *facts)
{
    const json_t *traces = json_object_get(facts, "traces");
    const struct boundary_kind *kind = boundary_kind_named(
        json_field(json_object_get(json_object_get(facts, "record"), "runtime"), "isolation"));
    bool is_whole = kind && (!kind->await_files ||
                             kind->await_files(HOLDER_LIFELINE, HOLDER_WORKSPACE, traces));
    AUTO_CLOSE int init = -1;
    close(HOLDER_LIFELINE);
    if (process_find(json_object_get(traces, "init"), &init) == PROCESS_ALIVE) {
        process_signal(init, SIGKILL);
        await_end(init, PATIENCE_MS / 2);
    }
    return is_whole;
}

/* The signals are those that a service manager or a closing terminal sends to a whole group. */
int work_holder_run(const char *id, const char *state_path)
{
    static const int ignored_signals[] = { SIGHUP, SIGINT, SIGTERM, SIGQUIT };
    const struct state state = { (char *)state_path, HOLDER_STATE };
    struct held_work held = { 0 };
    struct lease lease;
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(ignored_signals); i++)
        signal(ignored_signals[i], SIG_IGN);
    await_end(HOLDER_SUPERVISOR, -1);
    if (!is_readable(HOLDER_SUPERVISOR))
        return -1;
    bool is_open = lease_open(&state, id, false, &lease) != LEASE_GONE;
    json_auto_t *facts = is_open ? lease_read(&lease) : NULL;
    lease_close(&lease);
    if (!is_open || json_object_get(json_object_get(facts, "end"), "released"))
        return 0;
    bool is_whole = see_off(facts);
    mend_release(&state, id);
    if (!is_whole)
        error_set(&err, "its work is lost, as the workspace did not leave the VM whole");
    if (!is_whole || rescue_work(&state, id, HOLDER_WORKSPACE, &held.kept, &err) < 0)
        memcpy(held.trouble, err.text, sizeof(held.trouble));
    return pwrite(HOLDER_LOCK, &held, sizeof(held), 0) == sizeof(held) ? 0 : -1;
}

bool work_holder_await(const struct state *state, const char *id, struct held_work *held)
{
    AUTO_FREE char *name = xformat(HOLDER_FILE, id);
    AUTO_CLOSE int lock = open_beneath(state->fd, name, O_RDWR, 0);
    if (lock < 0)
        return errno == ENOENT;
    for (uint64_t end = clock_steady_ms() + PATIENCE_MS; flock(lock, LOCK_EX | LOCK_NB) < 0;
         sleep_ms(5))
        if (errno != EWOULDBLOCK || clock_steady_ms() > end)
            return false;
    if (read_full(lock, held, sizeof(*held)) != sizeof(*held))
        *held = (struct held_work){ 0 };
    held->kept.text[sizeof(held->kept.text) - 1] = held->trouble[sizeof(held->trouble) - 1] = '\0';
    remove_file(state, id);
    return true;
}
