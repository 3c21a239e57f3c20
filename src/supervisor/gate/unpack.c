/* `release --unpack`: the inspector reads the archive, and its members become the outputs. If the
 * archive itself is a bomb or damaged, none of them does. */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/host/staging.h"
#include "supervisor/gate/gate.h"
#include "supervisor/gate/inspector.h"
#include "supervisor/gate/members.h"

struct unpacking {
    int pipe_fd;
    struct inspector *inspector;
};

/* The inspector's heartbeats are dropped here: they would fill its socket, and its bytes say more.
 */
static void drop_heartbeats(int socket)
{
    struct inspect_reply reply;
    while (recv(socket, &reply, sizeof(reply), MSG_PEEK | MSG_DONTWAIT) > 0 &&
           reply.kind == REPLY_WORKING)
        recv(socket, &reply, sizeof(reply), MSG_DONTWAIT);
}

static ssize_t read_pipe(void *context, void *data, size_t size)
{
    const struct unpacking *unpacking = context;
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(unpacking->pipe_fd, (char *)data + done, size - done);
        if (got == 0)
            break;
        if (got > 0) {
            done += (size_t)got;
            continue;
        }
        drop_heartbeats(unpacking->inspector->socket);
        if (poll(&(struct pollfd){ unpacking->pipe_fd, POLLIN, 0 }, 1, INSPECTOR_SILENCE_MS) <= 0)
            return -1;
    }
    return (ssize_t)done;
}

static int receive_members(const struct gate_order *order, struct output *archive, int archive_fd,
                           struct outputs *members, struct error *err)
{
    const struct output_rules *rules = order->rules;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    struct inspector inspector;
    struct unpacking unpacking = { ends[0], &inspector };
    struct budget budget = { rules->max_size, rules->max_entries, rules->max_size,
                             (uint32_t)rules->max_depth };
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    inspector_prepare(&inspector, rules, budget, order->destination_fd, order->cancel_fd);
    inspector.full = true;
    inspector_submit(
        &inspector,
        (struct inspection_order){
            archive, REQUEST_UNPACK, { fcntl(archive_fd, F_DUPFD_CLOEXEC, 0), ends[1] } });
    close_fd(&inspector.queue[0].fds[1]);
    const char *trouble = members_read(
        &(struct member_stream){ read_pipe, &unpacking, order->source_fd, rules }, members);
    close(ends[0]);
    inspector_await(&inspector);
    inspector_stop(&inspector);
    if (trouble && !archive->findings.count)
        output_find(archive, rules, strstr(trouble, "--max") ? FINDING_BOMB : FINDING_UNINSPECTED,
                    "%s", trouble);
    return 0;
}

static void keep_members(const struct gate_order *order, struct outputs *members,
                         struct gate_result *result)
{
    result->depth = order->rules->max_depth > 0;
    VECTOR_EACH (member, members) {
        if ((!*member->path && S_ISDIR(member->mode)) || !gate_wants(order->rules, member->path))
            continue;
        struct output *output = VECTOR_ADD(&result->outputs);
        *output = *member;
        *member = (struct output){ 0 };
        if (!output_obstacle(output))
            gate_admit(order, result, output);
    }
}

int gate_unpack(struct gate_order *order, const char *name, int archive_fd,
                struct gate_result *result, struct error *err)
{
    struct stat status;
    order->source = SOURCE_PACK;
    if (fstat(archive_fd, &status) < 0 ||
        (order->source_fd = nameless_file(order->destination_fd)) < 0)
        return error_errno(err, "make room to unpack %s", name);
    struct outputs members = { 0 };
    struct output *archive = VECTOR_ADD(&result->outputs);
    *archive =
        (struct output){ .path = xstrdup(name), .mode = S_IFREG, .size = (uint64_t)status.st_size };
    int received = receive_members(order, archive, archive_fd, &members, err);
    VECTOR_EACH (finding, &archive->findings)
        finding->final = true;
    if (received == 0 && !archive->findings.count) {
        outputs_free(&result->outputs);
        keep_members(order, &members, result);
    }
    outputs_free(&members);
    return received;
}
