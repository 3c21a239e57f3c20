/* The socket that the server listens on. */
#include <errno.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "front/serve/serve.h"
#include "supervisor/plan/publish.h"

static bool parse(const char *given, struct listener_address *where)
{
    const char *colon = strrchr(given, ':'), *port = colon ? colon + 1 : given;
    AUTO_FREE char *host = xstrndup(given, colon ? (size_t)(colon - given) : 0);
    bool is_local = !*host || strcmp(host, "localhost") == 0;
    where->port = 0;
    return address_parse(is_local ? "127.0.0.1" : host, &where->address) &&
           (strcmp(port, "0") == 0 || port_parse(port, strlen(port), &where->port));
}

int listener_open(const char *given, struct listener_address *where, struct error *err)
{
    if (!parse(given, where))
        return error_set(
            err, "--listen takes an address and a port, such as 127.0.0.1:8000, and not \"%.80s\"",
            given);
    struct sockaddr_storage name;
    socklen_t size = address_to_socket(&where->address, where->port, &name);
    AUTO_CLOSE int fd = socket(name.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&name, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, (struct sockaddr *)&name, &size) == 0 &&
        address_from_socket((struct sockaddr *)&name, &where->address, &where->port))
        return take_fd(&fd);
    error_errno(err, "listen on %s", given);
    return error_advise(err, "choose another with --listen");
}
