#include "supervisor/network/publish.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/epoll.h>

#include "base/fd.h"

#define BACKLOG 1024
/* So that a flood of connections cannot keep the supervisor from the limits. */
#define ACCEPTS_AT_ONCE 16

/* SO_REUSEADDR passes over an earlier job's closed connections, but not over a listener. */
static int listen_on_loopback(uint16_t port)
{
    struct sockaddr_in where = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&where, sizeof(where)) < 0 || listen(fd, BACKLOG) < 0)
        return -1;
    return take_fd(&fd);
}

static int explain_failure(struct published_port ports, struct error *err)
{
    if (errno == EADDRINUSE)
        error_set(err, "cannot publish on 127.0.0.1:%u: that port is in use", ports.host_port);
    else if (errno == EACCES)
        error_set(err, "cannot publish on 127.0.0.1:%u: only root may use that port",
                  ports.host_port);
    else
        return error_errno(err, "publish on 127.0.0.1:%u", ports.host_port);
    AUTO_FREE char *port = xformat("%u", ports.port);
    return error_classify(err, ERROR_REFUSED, REMEDY_OTHER_PORT, port);
}

int publish_open(struct publisher *publisher, const struct network_plan *network, struct error *err)
{
    if (network->published.count && (publisher->watch_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return error_errno(err, "watch the published ports");
    VECTOR_EACH (ports, &network->published) {
        int fd = listen_on_loopback(ports->host_port);
        if (fd < 0)
            return explain_failure(*ports, err);
        *VECTOR_ADD(&publisher->listeners) = (struct listener){ *ports, fd };
        if (epoll_ctl(publisher->watch_fd, EPOLL_CTL_ADD, fd,
                      &(struct epoll_event){ .events = EPOLLIN }) < 0)
            return error_errno(err, "watch the published ports");
    }
    return 0;
}

static int pass_on(struct listener *listener, struct inbound *inbound, struct boundary *boundary,
                   struct error *err)
{
    for (int taken = 0; taken < ACCEPTS_AT_ONCE; taken++) {
        AUTO_CLOSE int client = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0)
            return errno == EMFILE || errno == ENFILE ? error_errno(err, "take a connection") : 0;
        listener->connections++;
        if (inbound_connect(inbound, boundary, listener->ports.port, client, err) < 0)
            return -1;
    }
    return 0;
}

void publish_attend(struct publisher *publisher, struct inbound *inbound, struct boundary *boundary)
{
    VECTOR_EACH (listener, &publisher->listeners) {
        if (pass_on(listener, inbound, boundary, &publisher->trouble) < 0) {
            publish_close(publisher);
            return;
        }
    }
}

/* shutdown() ends the listening for every holder of the socket, a forked child included. */
void publish_close(struct publisher *publisher)
{
    close_fd(&publisher->watch_fd);
    VECTOR_EACH (listener, &publisher->listeners) {
        AUTO_CLOSE int fd = take_fd(&listener->fd);
        int listens = 1;
        if (fd < 0)
            continue;
        shutdown(fd, SHUT_RDWR);
        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof(listens) }) <
            0)
            publisher->closed = observe(VERDICT_UNKNOWN, "cannot ask about 127.0.0.1:%u",
                                        listener->ports.host_port);
        else if (listens)
            publisher->closed =
                observe(VERDICT_FAIL, "127.0.0.1:%u still listens", listener->ports.host_port);
    }
}

json_t *publish_json(const struct publisher *publisher)
{
    json_t *list = json_array();
    VECTOR_EACH (listener, &publisher->listeners)
        json_array_append_new(list,
                              json_pack("{ss si si sI}", "address", "127.0.0.1", "host_port",
                                        listener->ports.host_port, "port", listener->ports.port,
                                        "connections", (json_int_t)listener->connections));
    return list;
}

void publish_free(struct publisher *publisher)
{
    publish_close(publisher);
    free(publisher->listeners.items);
}
