#include "job/session/client.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/path.h"
#include "formats/json_text.h"
#include "job/reap.h"

struct feed request_details(void)
{
    int fd = memfd_create("request", MFD_CLOEXEC);
    return (struct feed){ .fd = fd, .cancel_fd = -1, .failure = fd < 0 ? errno : 0 };
}

/* A keeper that died is cleaned up after, which leaves its record. */
static int explain_absence(const struct session *session, struct error *err)
{
    json_auto_t *reaped = json_array();
    bool valid = job_id_valid(session->id);
    if (valid)
        reap_one(session->state, session->id, reaped, err);
    json_auto_t *record = valid ? record_read(session->state, session->id) : NULL;
    const char *reason = json_field(json_object_get(record, "outcome"), "reason");
    const json_t *changes = json_object_get(record, "changes");
    const char *waiting = json_field(json_object_get(changes, "waiting"), "id");
    AUTO_FREE char *advice =
        !waiting ? xstrdup("start another")
        : json_is_true(json_object_get(changes, "in_place"))
            ? xformat("its work was kept: cordon apply %s", waiting)
            : xformat("its work was kept: cordon release --job %s DEST", waiting);
    if (json_object_get(record, "session"))
        error_set(err, "session %s has ended (%s); %s", session->id,
                  reason ? reason : "it was stopped", advice);
    else
        error_set(err, "you have no session %s; see cordon ps", session->id);
    err->code = ESRCH;
    return -1;
}

static int connect_to(const struct session *session, struct error *err)
{
    if (!job_id_valid(session->id))
        return explain_absence(session, err);
    AUTO_CLOSE int folder = openat(session->state->fd, SESSIONS_FOLDER, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = wire_address(folder, session->id);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return take_fd(&fd);
    if (errno == ENOENT || errno == ECONNREFUSED)
        return explain_absence(session, err);
    return error_errno(err, "reach session %s", session->id);
}

int request_send(const struct session *session, struct wire_request request, struct feed *details,
                 const struct message_fds *streams, struct error *err)
{
    AUTO_CLOSE int fd = feed_flush(details, err) < 0 ? -1 : connect_to(session, err);
    struct message_fds fds = { { details->fd }, 1 };
    for (size_t i = 0; streams && i < streams->count; i++)
        fds.fds[fds.count++] = streams->fds[i];
    request.version = WIRE_VERSION;
    /* If the keeper has just gone, waiting for its answer says so. */
    if (fd >= 0 && message_send(fd, &request, sizeof(request), &fds) < 0 && errno != EPIPE &&
        errno != ECONNRESET) {
        error_errno(err, "ask session %s", session->id);
        close_fd(&fd);
    }
    feed_close(details);
    return take_fd(&fd);
}

static void pass_on_signal(const struct session *session, int fd)
{
    struct signalfd_siginfo info;
    if (read(session->signal_fd, &info, sizeof(info)) != sizeof(info))
        return;
    uint32_t signal = info.ssi_signo == SIGNAL_KILL_JOB ? SIGKILL : info.ssi_signo;
    struct wire_request request = { WIRE_VERSION, REQUEST_SIGNAL, signal };
    message_send(fd, &request, sizeof(request), NULL);
}

json_t *request_await(const struct session *session, int fd, struct console *console,
                      struct error *err)
{
    /* The console looks at it until it is collected. */
    static uint64_t input_read;
    input_read = 0;
    if (console)
        console->input.read_by_job = &input_read;
    for (;;) {
        struct pollfd waits[2 + CONSOLE_WAITS] = { { fd, POLLIN, 0 },
                                                   { session->signal_fd, POLLIN, 0 } };
        struct wire_reply reply;
        json_t *facts;
        if (console)
            console_waits(console, waits + 2);
        poll(waits, console ? ARRAY_LEN(waits) : 2, -1);
        if (console)
            console_move(console, waits + 2);
        if (waits[1].revents)
            pass_on_signal(session, fd);
        if (!waits[0].revents)
            continue;
        if (!wire_receive(fd, &reply, &facts))
            break;
        input_read = reply.input_read;
        if (reply.kind == REPLY_ANSWER)
            return facts;
    }
    explain_absence(session, err);
    return NULL;
}

json_t *request_ask(const struct session *session, enum request_kind kind, struct feed *details,
                    struct error *err)
{
    AUTO_CLOSE int fd = request_send(
        session, (struct wire_request){ 0, kind, session->at_terminal }, details, NULL, err);
    return fd < 0 ? NULL : request_await(session, fd, NULL, err);
}

json_t *session_exec(const struct session *session, const struct strings *command,
                     const struct plan *additions, struct console *console, struct error *err)
{
    if (console_open(console, err) < 0)
        return NULL;
    struct feed details = request_details();
    VECTOR_EACH (word, command)
        feed_text(&details, DETAIL_ARGUMENT, *word, NULL);
    VECTOR_EACH (variable, &additions->env) {
        AUTO_FREE char *text = xformat("%s=%s", variable->name, variable->value);
        feed_text(&details, DETAIL_VARIABLE, text, NULL);
    }
    if (additions->workdir) {
        AUTO_FREE char *folder = *additions->workdir ? path_join(JOB_WORKSPACE, additions->workdir)
                                                     : xstrdup(JOB_WORKSPACE);
        AUTO_FREE char *variable = xformat("PWD=%s", folder);
        feed_text(&details, DETAIL_FOLDER, folder, NULL);
        feed_text(&details, DETAIL_VARIABLE, variable, NULL);
    }
    uint64_t timeout = additions->limits.of[LIMIT_TIMEOUT];
    const int *ends = console->job_fds;
    struct message_fds streams = { { ends[0], ends[1], ends[2] }, console->merged ? 2 : 3 };
    struct wire_request request = { 0, REQUEST_EXEC, timeout ? timeout : DEFAULT_TIMEOUT_MS };
    AUTO_CLOSE int fd = request_send(session, request, &details, &streams, err);
    console_connect(console, -1);
    json_t *answer = fd < 0 ? NULL : request_await(session, fd, console, err);
    console_collect(console);
    return answer;
}

static struct feed release_details(const char *destination, const struct output_rules *rules)
{
    struct feed details = request_details();
    if (destination)
        feed_text(&details, DETAIL_DESTINATION, destination, NULL);
    VECTOR_EACH (glob, &rules->keep)
        feed_text(&details, DETAIL_KEEP, *glob, NULL);
    VECTOR_EACH (glob, &rules->require)
        feed_text(&details, DETAIL_REQUIRE, *glob, NULL);
    VECTOR_EACH (allowance, &rules->allow)
        feed_step(&details, (struct step_header){ .kind = DETAIL_ALLOW, .flags = allowance->kind },
                  allowance->match, NULL);
    return details;
}

json_t *session_get(const struct session *session, const char *path, const char *destination,
                    const struct plan *additions, struct error *err)
{
    struct feed details = release_details(destination, &additions->outputs);
    feed_text(&details, DETAIL_PATH, path, NULL);
    return request_ask(session, REQUEST_GET, &details, err);
}

/* To stop a session that has ended is no failure, unless its files were wanted. */
json_t *session_stop(const struct session *session, const char *destination,
                     const struct plan *additions, struct error *err)
{
    struct feed details = release_details(destination, &additions->outputs);
    json_t *answer = request_ask(session, REQUEST_STOP, &details, err);
    bool has_ended = !answer && err->code == ESRCH && job_id_valid(session->id);
    json_auto_t *record = has_ended ? record_read(session->state, session->id) : NULL;
    if (!json_object_get(record, "session"))
        return answer;
    bool is_gone = json_field_is(json_object_get(record, "cleanup"), "verdict", "pass");
    answer = answer_new(is_gone && !destination ? 0 : STATUS_FAILED);
    answer_add_notice(answer, err->text);
    if (!is_gone)
        answer_add_notice(answer, "cannot prove that it is gone; run cordon gc");
    json_object_set(answer, "record", record);
    return answer;
}
