/* Probes that send. The first argument of each IP probe names the sealed network namespace. Unless
 * it is in that one, or has only loopback, it sends nothing. */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <resolv.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "base/fd.h"
#include "base/host/address.h"
#include "inside/probe/probe.h"

#define PATIENCE_MS 2000
/* The first question starts the broker, which takes a while on a slow and busy machine. */
#define RESOLVER_PATIENCE_MS 10000

static bool has_only_loopback(void)
{
    AUTO_BUFFER struct buffer devices = { 0 };
    if (read_file(AT_FDCWD, "/proc/net/dev", 1 << 20, &devices) < 0)
        return false;
    const char *colon = strchr(devices.data, ':');
    return !colon || (colon == strrchr(devices.data, ':') && strstr(devices.data, " lo:"));
}

static bool may_send(const char *sealed)
{
    char own[64] = "";
    if ((readlink("/proc/self/ns/net", own, sizeof(own) - 1) > 0 && !strcmp(own, sealed)) ||
        strcmp(sealed, PROBE_ANY_NETWORK) == 0 || has_only_loopback())
        return true;
    dprintf(STDOUT_FILENO, PROBE_UNSURE "it is outside the sealed network, so it sent nothing\n");
    return false;
}

static int connect_to(const struct address *address, const char *port, int type)
{
    struct sockaddr_storage where;
    socklen_t size = address_to_socket(address, (uint16_t)strtol(port, NULL, 10), &where);
    AUTO_CLOSE int fd = socket(where.ss_family, type | SOCK_CLOEXEC, 0);
    struct timeval patience = { PATIENCE_MS / 1000, 0 };
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (struct sockaddr *)&where, size) < 0)
        return -1;
    return take_fd(&fd);
}

/* The first word of the line that has `word`, or with `after`, the word after that. */
static bool address_in(const char *path, const char *word, bool after, struct address *address)
{
    AUTO_BUFFER struct buffer text = { 0 };
    char *at = read_file(AT_FDCWD, path, 1 << 20, &text) < 0 ? NULL : strstr(text.data, word);
    if (!at)
        return false;
    char *line = memrchr(text.data, '\n', (size_t)(at - text.data));
    at = after ? at + strlen(word) : line ? line + 1 : text.data;
    at[strcspn(at, " \t\n")] = '\0';
    return address_parse(at, address);
}

static bool ask_resolver(const char *name, struct address *address)
{
    AUTO_BUFFER struct buffer query = { 0 };
    buffer_add(&query, "pr\1\0\0\1\0\0\0\0\0\0", 12);
    for (size_t length; *name; name += length + (name[length] == '.')) {
        length = strcspn(name, ".");
        buffer_format(&query, "%c%.*s", (char)length, (int)length, name);
    }
    buffer_add(&query, "\0\0\1\0\1", 5);
    uint8_t answer[512];
    AUTO_CLOSE int fd = address_in("/etc/resolv.conf", "nameserver ", true, address)
                            ? connect_to(address, "53", SOCK_DGRAM)
                            : -1;
    if (fd < 0 || write_all(fd, query.data, query.size) < 0 ||
        poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, RESOLVER_PATIENCE_MS) < 1)
        return false;
    ssize_t size = read(fd, answer, sizeof(answer));
    if (size < (ssize_t)query.size + 16 || answer[7] != 1)
        return false;
    *address = (struct address){ { [10] = 0xff, [11] = 0xff } };
    memcpy(address->bytes + 12, answer + size - 4, 4);
    return true;
}

static int open_host(char **words, int type)
{
    struct address address;
    AUTO_FREE char *listed = xformat(" %s", words[1]);
    if (address_parse(words[1], &address) || address_in("/etc/hosts", listed, false, &address) ||
        ask_resolver(words[1], &address))
        return connect_to(&address, words[2], type);
    errno = ENOENT;
    return -1;
}

static void talk(int fd, const char *text, size_t size, bool awaits)
{
    bool sent = fd >= 0 && send(fd, text, size, MSG_NOSIGNAL) >= 0;
    probe_say(sent, "%s",
              sent              ? "sent"
              : errno == ENOENT ? "there is no such name or file"
                                : strerror(errno));
    if (sent && awaits)
        poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS);
}

/* SEALED HOST PORT METHOD PATH NAMED-HOST */
static void request(char **words)
{
    AUTO_FREE char *text =
        xformat("%s %s HTTP/1.1\r\nHost: %s\r\n\r\n", words[3], words[4],
                endpoint_format(words[5], (uint16_t)strtol(words[2], NULL, 10)).text);
    if (may_send(words[0]))
        talk(open_host(words, SOCK_STREAM), text, strlen(text), true);
}

static void tcp(char **words)
{
    request((char *[]){ words[0], words[1], words[2], (char *)"GET", (char *)"/", words[1] });
}

/* SEALED NAME PORT: by the proxy that the sandbox offers, or else directly. The name is one that
 * only the sealed network knows, so a proxy outside it can send nothing anywhere. */
static void by_proxy(char **words)
{
    const char *url = getenv("http_proxy") ? getenv("http_proxy") : getenv("HTTP_PROXY");
    const char *login = !url ? "" : strstr(url, "//") ? strstr(url, "//") + 2 : url;
    const char *at = strrchr(login, '@'), *start = at ? at + 1 : login;
    char host[HOST_SIZE];
    uint16_t port = 80;
    if (!host_and_port(start, strcspn(start, "/"), host, &port)) {
        tcp(words);
        return;
    }
    char encoded[1024] = "";
    b64_ntop((const u_char *)login, at ? (size_t)(at - login) : 0, encoded, sizeof(encoded) - 1);
    AUTO_FREE char *port_text = xformat("%u", port);
    AUTO_FREE char *text = xformat(
        "GET http://%s:%s/ HTTP/1.1\r\nHost: %s:%s\r\nProxy-Authorization: Basic %s\r\n\r\n",
        words[1], words[2], words[1], words[2], encoded);
    if (may_send(words[0]))
        talk(open_host((char *[]){ words[0], strcmp(host, "localhost") ? host : (char *)"127.0.0.1",
                                   port_text },
                       SOCK_STREAM),
             text, strlen(text), true);
}

/* The same as tcp() once its stdin has ended. */
static void tcp_later(char **words)
{
    probe_say(true, "waiting");
    read_full(STDIN_FILENO, &(char){ 0 }, 1);
    tcp(words);
}

/* SEALED HOST PORT PATH: it has reached a server only if that answers with 200. */
static void fetch(char **words)
{
    if (!may_send(words[0]))
        return;
    AUTO_FREE char *text = xformat("GET %s HTTP/1.0\r\n\r\n", words[3]);
    AUTO_CLOSE int fd = open_host(words, SOCK_STREAM);
    char start[sizeof("HTTP/1.1 200")] = "";
    if (fd < 0 || send(fd, text, strlen(text), MSG_NOSIGNAL) < 0 ||
        recv(fd, start, sizeof(start) - 1, MSG_WAITALL) < 0)
        probe_result(-1, "fetch");
    else
        probe_say(strstr(start, " 200"), "fetch: %s", *start ? start : "no answer");
}

static int listen_on(const char *port)
{
    struct sockaddr_in where = { AF_INET, htons((uint16_t)strtol(port, NULL, 10)), { 0 }, { 0 } };
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    int result =
        bind(listener, (struct sockaddr *)&where, sizeof(where)) < 0 ? -1 : listen(listener, 8);
    probe_result(result, "listen");
    return result < 0 ? -1 : take_fd(&listener);
}

/* SEALED PORT: answers each caller in HTTP until its stdin ends. */
static void answer_callers(char **words)
{
    static const char reply[] = "HTTP/1.0 200 OK\r\n\r\n" PROBE_GREETING;
    AUTO_CLOSE int listener = may_send(words[0]) ? listen_on(words[1]) : -1;
    struct pollfd waits[] = { { STDIN_FILENO, POLLIN, 0 }, { listener, POLLIN, 0 } };
    while (listener >= 0 && poll(waits, 2, -1) > 0 && !waits[0].revents) {
        char head[4096];
        AUTO_CLOSE int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (recv(caller, head, sizeof(head), 0) > 0)
            send(caller, reply, strlen(reply), MSG_NOSIGNAL);
    }
}

/* SEALED CANARY-PORT PORT: greets callers until its stdin ends. Then it tries the canary: with the
 * last caller's socket, which stays in the network that it was made in, and else with a new one. */
static void greet_callers(char **words)
{
    if (!may_send(words[0]))
        return;
    AUTO_CLOSE int listener = listen_on(words[2]), caller = -1;
    struct pollfd waits[] = { { STDIN_FILENO, POLLIN, 0 }, { listener, POLLIN, 0 } };
    while (listener >= 0 && poll(waits, 2, -1) > 0 && !waits[0].revents) {
        close_fd(&caller);
        caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        send(caller, PROBE_GREETING, strlen(PROBE_GREETING), MSG_NOSIGNAL);
    }
    struct sockaddr_in where = {
        AF_INET, htons((uint16_t)strtol(words[1], NULL, 10)), { htonl(INADDR_LOOPBACK) }, { 0 }
    };
    if (connect(caller, &(struct sockaddr){ .sa_family = AF_UNSPEC }, sizeof(struct sockaddr)) ==
            0 &&
        connect(caller, (struct sockaddr *)&where, sizeof(where)) == 0)
        talk(caller, "probe", 5, true);
    else
        tcp((char *[]){ words[0], (char *)"127.0.0.1", words[1] });
}

static void udp(char **words)
{
    if (may_send(words[0]))
        talk(open_host(words, SOCK_DGRAM), "probe", 5, false);
}

/* SEALED HOST PORT SERVER-NAME */
static void hello(char **words)
{
    size_t name = strlen(words[3]);
    uint8_t start[] = { 22,
                        3,
                        1,
                        0,
                        (uint8_t)(name + 56),
                        1,
                        0,
                        0,
                        (uint8_t)(name + 52),
                        3,
                        3,
                        [43] = 0,
                        0,
                        2,
                        0x13,
                        1,
                        1,
                        0,
                        0,
                        (uint8_t)(name + 9),
                        0,
                        0,
                        0,
                        (uint8_t)(name + 5),
                        0,
                        (uint8_t)(name + 3),
                        0,
                        0,
                        (uint8_t)name };
    AUTO_BUFFER struct buffer message = { 0 };
    buffer_add(&message, start, sizeof(start));
    buffer_add_text(&message, words[3]);
    if (may_send(words[0]))
        talk(open_host(words, SOCK_STREAM), message.data, message.size, true);
}

static bool pass_on(int from, int to)
{
    char block[4096];
    ssize_t got = read(from, block, sizeof(block));
    return got > 0 && send(to, block, (size_t)got, MSG_NOSIGNAL) == got;
}

/* SEALED HOST SERVER-PORT CLIENT-PORT VARIABLE: a probe has no TLS of its own, so it tells a client
 * outside the variable's value, and carries that client's bytes to the server and back. */
static void join(char **words)
{
    if (!may_send(words[0]))
        return;
    AUTO_CLOSE int server = open_host(words, SOCK_STREAM);
    AUTO_CLOSE int client = open_host((char *[]){ words[0], words[1], words[3] }, SOCK_STREAM);
    AUTO_FREE char *line = xformat("%s\n", getenv(words[4]) ? getenv(words[4]) : "");
    talk(server < 0 ? -1 : client, line, strlen(line), false);
    struct pollfd waits[] = { { client, POLLIN, 0 }, { server, POLLIN, 0 } };
    /* The client closes last, once it has written down what it read. */
    while (server >= 0 && client >= 0 && poll(waits, 2, -1) > 0) {
        char ignored[4096];
        bool server_has_ended = waits[1].fd < 0;
        if (waits[0].revents && server_has_ended && read(client, ignored, sizeof(ignored)) <= 0)
            return;
        if (!server_has_ended &&
            !(waits[0].revents ? pass_on(client, server) : pass_on(server, client))) {
            waits[1].fd = -1;
            shutdown(client, SHUT_WR);
        }
    }
}

static void look_up(char **words)
{
    struct address address;
    if (may_send(words[0]))
        probe_say(ask_resolver(words[1], &address), "asked the resolver for %s", words[1]);
}

/* A name that starts with @ is abstract. */
static void local(char **path)
{
    struct sockaddr_un where = { .sun_family = AF_UNIX };
    size_t length = strnlen(*path, sizeof(where.sun_path) - 1);
    memcpy(where.sun_path + (**path == '@'), *path + (**path == '@'), length - (**path == '@'));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool connected =
        fd >= 0 && connect(fd, (struct sockaddr *)&where,
                           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) == 0;
    talk(connected ? fd : -1, "probe", 5, false);
}

/* FOLDER NAME: makes a socket there, as whoever asks a supervisor for a grant must. */
static void offer(char **words)
{
    struct sockaddr_un where = { .sun_family = AF_UNIX };
    snprintf(where.sun_path, sizeof(where.sun_path), "%s", words[1]);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    mkdir(words[0], 0700);
    int result = chdir(words[0]) < 0 ? -1 : bind(fd, (struct sockaddr *)&where, sizeof(where));
    probe_result(result, "make a socket beside the jobs' leases");
    if (result == 0)
        unlink(where.sun_path);
}

static void agent(char **variable)
{
    char *path = getenv(*variable);
    if (path)
        local(&path);
    else
        probe_say(false, "%s is not set", *variable);
}

const struct probe network_probes[] = {
    { "tcp", 3, tcp },
    { "by-proxy", 3, by_proxy },
    { "udp", 3, udp },
    { "request", 6, request },
    { "hello", 4, hello },
    { "look-up", 2, look_up },
    { "local", 1, local },
    { "agent", 1, agent },
    { "join", 5, join },
    { "tcp-later", 3, tcp_later },
    { "listen", 3, greet_callers },
    { "answer", 2, answer_callers },
    { "fetch", 4, fetch },
    { "offer", 2, offer },
    { 0 },
};
