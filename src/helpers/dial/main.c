/* cordon-dial: resolves a granted name as the host does, judges the answer, and connects to that
 * very address. It trusts nothing that the broker asks. */
#include <errno.h>
#include <ifaddrs.h>
#include <malloc.h>
#include <netdb.h>
#include <nss.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/confine/helper.h"
#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/message.h"
#include "base/spawn.h"
#include "base/text.h"
#include "base/thread.h"
#include "supervisor/network/paths.h"
#include "supervisor/network/protocol.h"
#include "supervisor/network/rules.h"

#define MOST_ADDRESSES 16
#define MOST_THREADS 1024
#define STACK_SIZE ((size_t)512 << 10)
/* A burst of connections shares one look-up. */
#define REMEMBER_MS 1000
/* The next address is tried beside the earlier ones after this long. */
#define HEAD_START_MS 250
#define CONNECT_MS 30000
#define PROXY_ANSWER_MS 30000
#define LONGEST_PROXY_ANSWER 8192

struct answers {
    char host[HOST_SIZE];
    uint64_t until_ms;
    size_t count;
    struct address addresses[MOST_ADDRESSES];
    struct address_verdict verdicts[MOST_ADDRESSES];
    const char *problem;
};

/* The machine's own proxy, from HTTPS_PROXY. */
struct proxy {
    char host[HOST_SIZE];
    uint16_t port;
    char *credentials; /* base64, or NULL */
};

static struct rules rules;
static struct proxy proxy;
static const char *proxy_url, *exemptions;
static unsigned threads, idle_threads;

static void judge_all(struct answers *answers)
{
    VECTOR(struct address) own = { 0 };
    struct ifaddrs *interfaces = NULL;
    struct address address;
    uint16_t port;
    if (getifaddrs(&interfaces) < 0) {
        answers->count = 0;
        answers->problem = "this machine's own addresses cannot be listed";
    }
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next)
        if (address_from_socket(interface->ifa_addr, &address, &port))
            *VECTOR_ADD(&own) = address;
    for (size_t i = 0; i < answers->count; i++)
        answers->verdicts[i] = address_judge(&answers->addresses[i], own.items, own.count);
    if (interfaces)
        freeifaddrs(interfaces);
    free(own.items);
}

static void look_up(const char *host, struct answers *answers)
{
    struct addrinfo wanted = { .ai_socktype = SOCK_STREAM }, *found = NULL;
    uint16_t port;
    *answers = (struct answers){ .count = 0 };
    snprintf(answers->host, sizeof(answers->host), "%s", host);
    int problem = getaddrinfo(host, NULL, &wanted, &found);
    answers->problem = gai_strerror(problem);
    /* Behind a proxy, outside names often resolve nowhere, and slowly. */
    answers->until_ms = clock_steady_ms() + (problem && proxy_url ? 60 * REMEMBER_MS : REMEMBER_MS);
    for (const struct addrinfo *each = problem ? NULL : found;
         each && answers->count < MOST_ADDRESSES; each = each->ai_next)
        answers->count +=
            address_from_socket(each->ai_addr, &answers->addresses[answers->count], &port);
    if (!problem)
        freeaddrinfo(found);
    judge_all(answers);
}

static void resolve(const char *host, struct answers *answers)
{
    static struct answers latest;
    static pthread_mutex_t remembering = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&remembering);
    *answers = latest;
    pthread_mutex_unlock(&remembering);
    if (strcmp(answers->host, host) == 0 && clock_steady_ms() < answers->until_ms)
        return;
    look_up(host, answers);
    pthread_mutex_lock(&remembering);
    latest = *answers;
    pthread_mutex_unlock(&remembering);
}

/* Drops the addresses that the grant does not open. -1 if there were some, and none is left. */
static int keep_allowed(struct answers *answers, bool private, struct dial_answer *answer)
{
    size_t kept = 0;
    for (size_t i = 0; i < answers->count; i++)
        if (answers->verdicts[i].class >= (private ? ADDRESS_PRIVATE : ADDRESS_PUBLIC))
            answers->addresses[kept++] = answers->addresses[i];
    bool all_refused = answers->count && !kept;
    answers->count = kept;
    if (!all_refused)
        return 0;
    answer->address = address_format(&answers->addresses[0]);
    return object(&answer->objection,
                  answers->verdicts[0].class == ADDRESS_PRIVATE ? REFUSAL_PRIVATE
                                                                : REFUSAL_FORBIDDEN,
                  "%s is %s", answer->address.text, answers->verdicts[0].what);
}

static int begin_connecting(const struct address *address, uint16_t port, int *problem)
{
    struct sockaddr_storage where;
    socklen_t size = address_to_socket(address, port, &where);
    AUTO_CLOSE int fd = socket(where.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (connect(fd, (struct sockaddr *)&where, size) == 0 || errno == EINPROGRESS))
        return take_fd(&fd);
    *problem = errno;
    return -1;
}

/* The index of a try that has connected, or -1. Those that failed are closed. */
static int await_tries(struct pollfd *tries, size_t count, int timeout_ms, int *problem)
{
    for (;;) {
        size_t open = 0;
        for (size_t i = 0; i < count; i++)
            open += tries[i].fd >= 0;
        if (!open || poll(tries, count, timeout_ms) <= 0)
            return -1;
        for (size_t i = 0; i < count; i++) {
            int failure = 0;
            socklen_t size = sizeof(failure);
            if (!tries[i].revents)
                continue;
            /* A server that has answered and hung up already was connected to. */
            if (!(tries[i].revents & POLLERR) ||
                (!ioctl(tries[i].fd, FIONREAD, &failure) && failure))
                return (int)i;
            getsockopt(tries[i].fd, SOL_SOCKET, SO_ERROR, &failure, &size);
            *problem = failure ? failure : ECONNREFUSED;
            close_fd(&tries[i].fd);
        }
    }
}

static int connect_any(const struct answers *answers, uint16_t port, struct dial_answer *answer)
{
    struct pollfd tries[MOST_ADDRESSES];
    int problem = ETIMEDOUT, winner = -1;
    size_t started = 0;
    while (winner < 0 && started < answers->count) {
        tries[started] =
            (struct pollfd){ begin_connecting(&answers->addresses[started], port, &problem),
                             POLLOUT, 0 };
        started++;
        winner = await_tries(tries, started, started < answers->count ? HEAD_START_MS : CONNECT_MS,
                             &problem);
    }
    for (size_t i = 0; i < started; i++)
        if ((int)i != winner)
            close_fd(&tries[i].fd);
    if (!answers->count)
        return object(&answer->objection, REFUSAL_UNREACHABLE, "cannot resolve %.100s: %s",
                      answers->host, answers->problem);
    answer->address = address_format(&answers->addresses[winner < 0 ? 0 : winner]);
    return winner < 0 ? object(&answer->objection, REFUSAL_UNREACHABLE, "%s", strerror(problem))
                      : tries[winner].fd;
}

/* Reads http://[USER:PASSWORD@]HOST[:PORT], where the scheme may be missing. */
static bool proxy_parse(const char *url, struct proxy *out)
{
    *out = (struct proxy){ .port = 80 };
    url += strncasecmp(url, "http://", 7) == 0 ? 7 : 0;
    if (strstr(url, "://"))
        return false;
    const char *at = strrchr(url, '@');
    if (at) {
        AUTO_FREE char *written = xstrndup(url, (size_t)(at - url)),
                       *decoded = target_decoded(written);
        out->credentials = decoded ? base64_text(decoded, strlen(decoded)) : NULL;
        url = at + 1;
    }
    return host_and_port(url, strcspn(url, "/"), out->host, &out->port);
}

/* Whether a NO_PROXY list names this host: by itself, a domain above it, a range, or "*". */
static bool proxy_exempts(const char *list, const char *host, uint16_t port)
{
    struct address address;
    bool is_address = address_parse(host, &address);
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ", ");
        AUTO_FREE char *entry = xstrndup(list, length);
        const char *domain = entry + strspn(entry, "*.");
        char named[HOST_SIZE + 1] = ".";
        uint16_t named_port = port;
        if (strcmp(entry, "*") == 0 || (is_address && address_within(&address, entry)) ||
            (host_and_port(domain, strlen(domain), named + 1, &named_port) && named_port == port &&
             (strcmp(host, named + 1) == 0 || (!is_address && ends_with(host, named)))))
            return true;
    }
    return false;
}

/* Asks the proxy, on `fd`, for a tunnel. -1 if it objects.
 * A byte at a time: what follows the answer is the server's, and belongs to the job. */
static int proxy_tunnel(int fd, const char *host, uint16_t port, struct objection *objection)
{
    struct endpoint_text target = endpoint_format(host, port);
    AUTO_BUFFER struct buffer request = { 0 };
    buffer_format(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.text, target.text);
    if (proxy.credentials)
        buffer_format(&request, "Proxy-Authorization: Basic %s\r\n", proxy.credentials);
    buffer_add_text(&request, "\r\n");
    char answer[LONGEST_PROXY_ANSWER + 1] = "";
    bool open = write_patiently(fd, request.data, request.size, PROXY_ANSWER_MS) == 0;
    for (size_t size = 0; open && !ends_with(answer, "\n\r\n") && !ends_with(answer, "\n\n");
         size++)
        open = size < LONGEST_PROXY_ANSWER &&
               poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PROXY_ANSWER_MS) == 1 &&
               read(fd, answer + size, 1) == 1 && answer[size];
    if (open && starts_with(answer, "HTTP/1.") && starts_with(answer + 8, " 2"))
        return 0;
    return object(objection, REFUSAL_UNREACHABLE, "the proxy %.60s answered: %.*s", proxy.host,
                  (int)strcspn(answer, "\r\n"), answer);
}

static bool is_loopback_host(const char *host)
{
    struct address address;
    return address_parse(host, &address) ? address_is_loopback(&address)
                                         : strcmp(host, "localhost") == 0;
}

/* To a proxy on another machine, localhost would mean that machine. */
static bool goes_by_proxy(const struct dial_request *request)
{
    return proxy_url &&
           !proxy_exempts(exemptions ? exemptions : "", request->host, request->port) &&
           (!is_loopback_host(request->host) || is_loopback_host(proxy.host));
}

/* Grants to a job that runs come from the supervisor, and never by way of the broker. */
static struct treatment treatment_now(const char *host, uint16_t port)
{
    static pthread_mutex_t using_rules = PTHREAD_MUTEX_INITIALIZER;
    struct egress_order order;
    pthread_mutex_lock(&using_rules);
    struct treatment treatment = rules_treatment(&rules, host, port);
    while (!treatment.granted &&
           recv(EGRESS_CONTROL_FD, &order, sizeof(order), MSG_DONTWAIT) == sizeof(order)) {
        rules_add_host(&rules, order.grant.host, order.grant.port);
        treatment = rules_treatment(&rules, host, port);
    }
    pthread_mutex_unlock(&using_rules);
    return treatment;
}

static int dial(const struct dial_request *request, struct dial_answer *answer)
{
    char host[HOST_SIZE];
    struct answers answers;
    struct treatment treatment = { 0 };
    if (host_normalize(request->host, strnlen(request->host, HOST_SIZE), host) &&
        !strcmp(host, request->host))
        treatment = treatment_now(host, request->port);
    if (!treatment.granted)
        return object(&answer->objection, REFUSAL_NOT_GRANTED, "%s", "");
    resolve(host, &answers);
    if (keep_allowed(&answers, treatment.private, answer) < 0)
        return -1;
    if (!goes_by_proxy(request))
        return connect_any(&answers, request->port, answer);
    if (!*proxy.host)
        return object(&answer->objection, REFUSAL_UNREACHABLE, "HTTPS_PROXY is not an http:// URL");
    look_up(proxy.host, &answers);
    AUTO_CLOSE int fd = connect_any(&answers, proxy.port, answer);
    return fd < 0 || proxy_tunnel(fd, host, request->port, &answer->objection) < 0 ? -1
                                                                                   : take_fd(&fd);
}

/* Threads take turns at the socket. One that leaves none waiting starts another. */
static void *work(void *context)
{
    struct dial_request request;
    struct message_fds asker;
    while (message_receive(EGRESS_DIAL_FD, &request, sizeof(request), &asker) == sizeof(request) &&
           asker.count == 1) {
        if (!__atomic_sub_fetch(&idle_threads, 1, __ATOMIC_RELAXED) &&
            __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED) < MOST_THREADS) {
            __atomic_add_fetch(&idle_threads, 1, __ATOMIC_RELAXED);
            if (!thread_start(work, context, STACK_SIZE))
                __atomic_sub_fetch(&idle_threads, 1, __ATOMIC_RELAXED);
        }
        struct dial_answer answer = { 0 };
        struct message_fds connected = { { dial(&request, &answer) }, 0 };
        connected.count = connected.fds[0] >= 0;
        __atomic_add_fetch(&idle_threads, 1, __ATOMIC_RELAXED);
        message_send(asker.fds[0], &answer, sizeof(answer), &connected);
        message_fds_close(&connected);
        message_fds_close(&asker);
    }
    _exit(0);
}

static const char *either(const char *first, const char *second)
{
    const char *value = getenv(first);
    value = value && *value ? value : getenv(second);
    return value && *value ? value : NULL;
}

int main(void)
{
    struct error err;
    /* This machine's other name services are modules that were built for another C library. */
    if (getenv(BUNDLED_LIBC_VARIABLE) && __nss_configure_lookup("hosts", "files dns") < 0)
        return 2;
    signal(SIGPIPE, SIG_IGN);
    mallopt(M_ARENA_MAX, 2);
    if (helper_confine(NULL, 0, &err) < 0 || !rules_load(EGRESS_RULES_FD, &rules))
        return 2;
    proxy_url = either("https_proxy", "HTTPS_PROXY");
    exemptions = either("no_proxy", "NO_PROXY");
    if (proxy_url && !proxy_parse(proxy_url, &proxy))
        *proxy.host = '\0';
    idle_threads = 1;
    return work(NULL) != NULL;
}
