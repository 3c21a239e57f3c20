#include "supervisor/job/ask.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/process.h"
#include "base/message.h"
#include "base/units.h"

/* A guest may still be booting. */
#define SUPERVISOR_PATIENCE_MS 120000
#define ASKER_PATIENCE_MS 2000
#define LOOK_EVERY_MS 100

struct socket_name {
    char text[sizeof(struct job_id) + 8];
};

static struct socket_name name_of(const struct lease *lease)
{
    struct socket_name name;
    snprintf(name.text, sizeof(name.text), "%s.ask", lease->id.text);
    return name;
}

/* The state folder's own path may be too long for a socket's. */
static struct sockaddr_un address_of(const struct lease *lease)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", fd_path(lease->folder_fd).text,
             name_of(lease).text);
    return address;
}

/* The text goes in a file, so that neither side waits for the other to read it. */
static void send_json(int socket, const json_t *value)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(value, &text);
    AUTO_CLOSE int file = memory_file("ask", text.data, text.size);
    message_send(socket, "", 1, &(struct message_fds){ { file }, 1 });
}

static json_t *receive_json(int socket, int patience_ms)
{
    struct message_fds file = { .count = 0 };
    AUTO_BUFFER struct buffer text = { 0 };
    bool arrived = poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, patience_ms) == 1 &&
                   message_receive(socket, &(char){ 0 }, 1, &file) == 1 && file.count == 1 &&
                   read_all(file.fds[0], 64 * MIB, &text) == 0;
    message_fds_close(&file);
    return arrived ? json_loadb(text.data, text.size, 0, NULL) : NULL;
}

static bool is_running(const struct state *state, const char *id)
{
    struct lease lease;
    enum lease_status status = lease_open(state, id, false, &lease);
    lease_close(&lease);
    return status == LEASE_LIVE;
}

static int not_running(const char *id, struct error *err)
{
    error_set(err, "job %s is not running", id);
    return error_classify(err, ERROR_NO_SANDBOX, REMEDY_LIST_JOBS, NULL);
}

static int await_supervisor(const struct state *state, const char *id, int listener,
                            struct error *err)
{
    uint64_t give_up = clock_steady_ms() + SUPERVISOR_PATIENCE_MS;
    while (poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, LOOK_EVERY_MS) != 1) {
        if (!is_running(state, id))
            return not_running(id, err);
        if (clock_steady_ms() > give_up)
            return error_set(err,
                             "the supervisor of job %s does not answer; it may be stopped, or of "
                             "an older cordon",
                             id);
    }
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return fd < 0 ? error_errno(err, "hear from job %s", id) : fd;
}

/* Askers take turns by flock(), which is apart from the lock that shows the lease to be live. */
static int reach_supervisor(const struct state *state, const struct lease *lease, struct error *err)
{
    json_auto_t *facts = lease_read(lease);
    AUTO_CLOSE int pidfd = -1;
    const json_t *supervisor = json_object_get(facts, "supervisor");
    if (supervisor && process_find(supervisor, &pidfd) == PROCESS_OUT_OF_SIGHT)
        return error_set(err, "job %s runs in another container or on another machine; ask there",
                         lease->id.text);
    struct sockaddr_un address = address_of(lease);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0 || TEMP_FAILURE_RETRY(flock(lease->fd, LOCK_EX)) < 0 ||
        (unlinkat(lease->folder_fd, name_of(lease).text, 0) < 0 && errno != ENOENT) ||
        bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0) {
        error_errno(err, "make a socket in %s/running", state->path);
        return state_advise(state, err);
    }
    int fd = listen(listener, 1) < 0 ? error_errno(err, "listen for job %s", lease->id.text)
                                     : await_supervisor(state, lease->id.text, listener, err);
    unlinkat(lease->folder_fd, name_of(lease).text, 0);
    return fd;
}

json_t *ask_supervisor(const struct state *state, const char *id, json_t *request,
                       struct error *err)
{
    json_auto_t *asked = request;
    struct lease lease;
    AUTO_CLOSE int fd = lease_open(state, id, false, &lease) == LEASE_LIVE
                            ? reach_supervisor(state, &lease, err)
                            : not_running(id, err);
    lease_close(&lease);
    if (fd < 0)
        return NULL;
    send_json(fd, asked);
    json_auto_t *reply = receive_json(fd, SUPERVISOR_PATIENCE_MS);
    if (json_object_get(reply, "answer"))
        return json_incref(json_object_get(reply, "answer"));
    error_set(err, "%s",
              json_field_or(reply, "error",
                            "the job's supervisor gave no answer; see cordon log for what it did"));
    err->code = (enum error_code)json_count(reply, "code");
    return NULL;
}

json_t *ask_receive(const struct lease *lease, int *asker_fd)
{
    if (faccessat(lease->folder_fd, name_of(lease).text, F_OK, 0) < 0)
        return NULL;
    struct sockaddr_un address = address_of(lease);
    *asker_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*asker_fd < 0 || connect(*asker_fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return NULL;
    return receive_json(*asker_fd, ASKER_PATIENCE_MS);
}

void ask_answer(int asker_fd, json_t *answer, const struct error *err)
{
    AUTO_FREE char *sentence = answer ? NULL : error_sentence(err);
    json_auto_t *reply =
        answer ? json_pack("{so}", "answer", answer)
               : json_pack("{so si}", "error", json_text(sentence), "code", err->code);
    send_json(asker_fd, reply);
}

void ask_forget(const struct lease *lease)
{
    unlinkat(lease->folder_fd, name_of(lease).text, 0);
}
