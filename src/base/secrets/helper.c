#include "base/secrets/helper.h"

#include <errno.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/secrets/prefilter.h"
#include "base/secrets/protocol.h"
#include "base/spawn.h"

/* A helper that is silent for this long has failed. */
#define TIMEOUT_SECONDS 20

/* One for each thread, since the kernel kills a helper when the thread that started it ends. */
static _Thread_local int helper_socket = -1, helper_pidfd = -1;
static pthread_key_t thread_end;

static void forget_helper(void)
{
    close_fd(&helper_socket);
    close_fd(&helper_pidfd);
}

void scan_helper_stop(void)
{
    if (helper_pidfd >= 0)
        process_finish(helper_pidfd, 0, -1);
    forget_helper();
}

static void stop_with_thread(void *unused)
{
    (void)unused;
    scan_helper_stop();
}

/* A forked child must not share its parent's helper, or each could read the other's replies. */
static void install_hooks(void)
{
    if (pthread_atfork(NULL, NULL, forget_helper) || atexit(scan_helper_stop) ||
        pthread_key_create(&thread_end, stop_with_thread))
        abort();
}

static void start_helper(void)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install_hooks);
    /* The destructor runs only for a value that is not NULL. */
    pthread_setspecific(thread_end, &thread_end);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return;
    AUTO_CLOSE int own_end = pair[0], other_end = pair[1];
    const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
    if (setsockopt(own_end, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        setsockopt(own_end, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0)
        return;
    /* This is how a user tells glibc, and so the matcher, not to use a feature of the CPU. */
    const char *tunables = getenv("GLIBC_TUNABLES");
    AUTO_FREE char *variable = tunables ? xformat("GLIBC_TUNABLES=%s", tunables) : NULL;
    struct error unused;
    helper_pidfd =
        helper_spawn((const char *[]){ "cordon-scan", NULL }, (const char *[]){ variable, NULL },
                     (int[]){ -1, -1, -1, other_end }, SCAN_SOCKET_FD + 1, &unused);
    if (helper_pidfd >= 0)
        helper_socket = take_fd(&own_end);
}

/* Unlike write_all(), this gives up at the socket's timeout and raises no SIGPIPE. */
static bool send_all(const void *data, size_t size)
{
    for (ssize_t sent; size; data = (const char *)data + sent, size -= (size_t)sent)
        if ((sent = TEMP_FAILURE_RETRY(send(helper_socket, data, size, MSG_NOSIGNAL))) < 0)
            return false;
    return true;
}

bool scan_reply_read(int fd, size_t size, struct secret_spans *spans)
{
    struct scan_reply reply;
    if (read_full(fd, &reply, sizeof(reply)) != sizeof(reply) || reply.unsettled > size)
        return false;
    spans->unsettled = reply.unsettled;
    for (uint64_t at = 0; reply.count; reply.count--) {
        struct scan_span span;
        if (read_full(fd, &span, sizeof(span)) != sizeof(span) || span.rule >= secret_rule_count ||
            span.start < at || span.end <= span.start || span.end > size)
            return false;
        *VECTOR_ADD(&spans->found) =
            (struct secret_span){ &secret_rules[span.rule], span.start, span.end };
        at = span.end;
    }
    return true;
}

static bool ask(const char *text, size_t size, struct secret_span begun, struct secret_spans *spans)
{
    struct scan_request request = { .size = size };
    if (begun.rule)
        request.begun =
            (struct scan_span){ (uint64_t)(begun.rule - secret_rules), begun.start, begun.end };
    if (send_all(&request, sizeof(request)) && send_all(text, size) &&
        scan_reply_read(helper_socket, size, spans))
        return true;
    free(spans->found.items);
    *spans = (struct secret_spans){ .unsettled = size };
    scan_helper_stop();
    return false;
}

/* Weak, so that a program which links the engine uses that. */
__attribute__((weak)) struct secret_spans secret_spans_resume(const char *text, size_t size,
                                                              struct secret_span begun)
{
    struct secret_spans spans = { .unsettled = size };
    if (!prefilter_may_match(text, size)) {
        if (begun.rule)
            *VECTOR_ADD(&spans.found) = begun;
        return spans;
    }
    /* A helper that has died since the last text is replaced once. */
    if (helper_socket >= 0 && ask(text, size, begun, &spans))
        return spans;
    start_helper();
    if (!ask(text, size, begun, &spans))
        *VECTOR_ADD(&spans.found) = (struct secret_span){ &secret_unchecked, 0, size };
    return spans;
}
