/* One file for a server's client. The job is not frozen: a command inside sends the file's bytes to
 * a nameless copy in the state folder, the gate judges that copy, and the caller gets the same. */
#include <errno.h>
#include <sys/param.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/host/staging.h"
#include "base/path.h"
#include "supervisor/job/session/session.h"

/* Far more than a disk needs, so only a file that never ends meets it. */
#define COPYING_MS ((uint64_t)60 * 60 * 1000)

int read_start(struct session *session, struct caller *caller, struct error *err)
{
    struct details *details = &caller->details;
    const struct state *state = session->job.options.state;
    if (!details->path || details->arguments.count)
        return error_set(err, "the request names no file");
    if ((caller->copy_fd = nameless_file(state->fd)) < 0) {
        error_errno(err, "make room for a copy of %s", details->path);
        return state_advise(state, err);
    }
    const char *const words[] = { RUNNER_PATH, "file", "read", details->path };
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        strings_add(&details->arguments, words[i]);
    struct message_fds streams = {
        { open("/dev/null", O_RDONLY | O_CLOEXEC), fcntl(caller->copy_fd, F_DUPFD_CLOEXEC, 0) }, 2
    };
    int result = streams.fds[0] < 0 || streams.fds[1] < 0
                     ? error_errno(err, "begin to copy %s", details->path)
                     : call_start(session, caller, COPYING_MS, &streams, err);
    message_fds_close(&streams);
    caller->call.allowance.refills = false;
    return result;
}

uint64_t read_room(const struct session *session)
{
    uint64_t room = session->plan.outputs.max_size;
    VECTOR_EACH (caller, &session->callers)
        if ((*caller)->kind == REQUEST_READ)
            room -= MIN(room, (*caller)->call.allowance.used);
    return room;
}

static int check_copy(const struct session *session, const struct caller *caller, struct error *err)
{
    const struct call *call = &caller->call;
    const char *path = caller->details.path;
    struct stat copy;
    if (call->printed_too_much) {
        error_set(err, "%s and the files that are being read with it are past the %s of --max-size",
                  path, amount_format(session->plan.outputs.max_size, UNIT_BYTES).text);
        return error_classify(err, ERROR_LIMIT, REMEDY_NONE, NULL);
    }
    if (call->outcome.status != OUTCOME_EXITED)
        return error_set(err, "cannot read %s: %s", path,
                         *call->outcome.reason.text ? call->outcome.reason.text
                                                    : "the command that copies it was killed");
    errno = call->outcome.exit_code;
    if (errno) {
        error_errno(err, "read %s", path);
        return error_classify(err, ERROR_USAGE, REMEDY_NONE, NULL);
    }
    if (fstat(caller->copy_fd, &copy) < 0 || (uint64_t)copy.st_size != call->allowance.used)
        return error_set(err, "cannot copy %s, as cordon's state folder has no room for it", path);
    return pause_refuse(session->job.options.state, "the release", err);
}

static int start_gate(struct session *session, struct caller *caller, struct error *err)
{
    const char *path = caller->details.path;
    const char *below = path_below(path, plan_workspace(&session->plan));
    const struct state *state = session->job.options.state;
    struct fetch *fetch = &session->fetch;
    *fetch = (struct fetch){
        .caller = caller,
        .done_fd = -1,
        .order = { .source_fd = take_fd(&caller->copy_fd),
                   .only = below ? below : path + (*path == '/'),
                   .rules = &session->plan.outputs,
                   .destination_fd = fcntl(state->fd, F_DUPFD_CLOEXEC, 0),
                   .cancel_fd = -1 },
    };
    if (fetch_launch(fetch, err) == 0)
        return 0;
    fetch_end(session, fetch);
    return -1;
}

void read_judge(struct session *session, struct caller *caller)
{
    struct error err;
    if (check_copy(session, caller, &err) < 0 || start_gate(session, caller, &err) < 0)
        caller_refuse(caller, &err);
}

void read_settle(struct fetch *fetch)
{
    bool is_released = !*fetch->failure.text && !gate_held_any(&fetch->result);
    fetch->answer.result.status = is_released ? 0 : STATUS_HELD;
    fetch->answer.result.parts[RESULT_OUTPUTS] = outputs_json(&fetch->result.outputs);
    if (is_released)
        fetch->answer.file_fd = take_fd(&fetch->order.source_fd);
}
