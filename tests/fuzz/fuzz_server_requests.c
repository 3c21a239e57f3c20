/* Whole requests through the routes and handlers of cordon-http, with mock_serve.c behind it.
 * Nothing reaches or reveals another key's sandbox, no credential reaches a sandbox's port, and
 * afterwards every count and descriptor is given back.
 *
 * An input is requests between lines of "====". Each is a head, an empty line and a body, and after
 * a line of "----", the mock's script. The known key has sandbox 20270105-100000-0000000000, whose
 * tokens are "access", "traffic" and "host". If the input holds "bbbbbbbb", the server is a
 * replica, and the script is also what the other of that name replies. */
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/thread.h"
#include "fuzz.h"
#include "helpers/http/exchange.h"
#include "mock_serve.h"

#define MOST_REQUESTS 6
#define MOST_DESCRIPTORS 128
/* A request may be unfinished, and a stream may last. Leaving either early is no failure. */
#define HEAD_PATIENCE_MS 40
#define BODY_PATIENCE_MS 10
/* Less than tools/fuzz gives an input, so that a failure says what was not given back. */
#define SETTLING_MS 15000

struct server server = { .capacity = 6,
                         .domain = "localhost",
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER };

static struct sockaddr_un address = { AF_UNIX };
static socklen_t address_size = sizeof(address);

struct span {
    const char *data;
    size_t size;
};

/* Takes what comes before the mark out of `rest`; or all, if it has none. */
static struct span take_until(struct span *rest, const char *mark)
{
    const char *found = memmem(rest->data, rest->size, mark, strlen(mark));
    struct span taken = { rest->data, found ? (size_t)(found - rest->data) : rest->size };
    size_t used = taken.size + (found ? strlen(mark) : 0);
    *rest = (struct span){ rest->data + used, rest->size - used };
    return taken;
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void *watch_lifelines(void *unused)
{
    for (struct epoll_event event;;)
        if (epoll_wait(server.watch_fd, &event, 1, -1) == 1)
            hosted_note_hang_up(event.data.ptr);
    return unused;
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    struct token secret = token_new();
    *VECTOR_ADD(&server.keys) = (struct client_key){ digest_of(KNOWN_KEY, strlen(KNOWN_KEY)), 3 };
    *VECTOR_ADD(&server.keys) = (struct client_key){ digest_of(&secret, sizeof(secret)), 1 };
    shares_divide((const uint64_t[]){ [SHARED_REQUESTS] = MOST_CONNECTIONS,
                                      [SHARED_MEMORY] = MOST_BUFFERED,
                                      [SHARED_LONG_CALLS] = MOST_LONG_CALLS_IN_ALL,
                                      [SHARED_STARTS] = MOST_STARTS,
                                      [SHARED_RUNS] = 4 });
    /* libFuzzer's clock is for its own thread. */
    sigset_t clock;
    sigemptyset(&clock);
    sigaddset(&clock, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &clock, NULL);
    signal(SIGPIPE, SIG_IGN);
    mock_start();
    /* With no name, the kernel picks an abstract one. */
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)) == 0 &&
            getsockname(listener, (struct sockaddr *)&address, &address_size) == 0 &&
            listen(listener, MOST_REQUESTS) == 0);
    server.watch_fd = epoll_create1(0);
    REQUIRE(exchanges_start(listener) && thread_start(watch_lifelines, NULL, THREAD_STACK));
    pthread_sigmask(SIG_UNBLOCK, &clock, NULL);
    return 0;
}

static struct hosted *create(uint32_t key)
{
    json_auto_t *asked = json_pack("{ss s{ss}}", "templateID", "base", "metadata", "a", "b");
    struct error err;
    struct hosted *box = hosted_create(
        &(struct hosted){ .key = key, .asked = asked, .timeout_ms = 60000 }, NULL, &err);
    REQUIRE(box);
    return box;
}

/* The length is filled in, or most changes to a body would only leave the server waiting. */
static void write_request(struct span request, struct buffer *out)
{
    struct span head = take_until(&request, "\n\n");
    buffer_add(out, head.data, head.size);
    if (!memmem(head.data, head.size, "Transfer-Encoding", strlen("Transfer-Encoding")))
        buffer_format(out, "\r\nContent-Length: %zu", request.size);
    if (!memmem(head.data, head.size, "Upgrade", strlen("Upgrade")))
        buffer_add_text(out, "\r\nConnection: close");
    buffer_add_text(out, "\r\n\r\n");
    buffer_add(out, request.data, request.size);
}

static void ask(struct span request, const struct hosted *guarded)
{
    AUTO_BUFFER struct buffer text = { 0 }, reply = { 0 };
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    write_request(take_until(&request, "\n----\n"), &text);
    mock_set_script(request.data, request.size);
    REQUIRE(TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, address_size)) == 0);
    send(fd, text.data, text.size, MSG_DONTWAIT);
    for (ssize_t got = 1; got > 0 && poll(&(struct pollfd){ fd, POLLIN }, 1,
                                          reply.size ? BODY_PATIENCE_MS : HEAD_PATIENCE_MS) == 1;) {
        got = read(fd, buffer_reserve(&reply, 4096), 4096);
        buffer_commit(&reply, got > 0 ? (size_t)got : 0);
    }
    const struct token *tokens[] = { &guarded->access_token, &guarded->traffic_token,
                                     &guarded->host_token };
    for (size_t i = 0; i < ARRAY_LEN(tokens); i++)
        REQUIRE(!memmem(buffer_text(&reply), reply.size, tokens[i]->text, strlen(tokens[i]->text)));
}

static bool has_shares_taken(void)
{
    for (enum shared kind = 0; kind < SHARED_COUNT; kind++)
        if (share_used(&server.shared[kind]))
            return true;
    return server.running_code;
}

#define AWAIT(condition)                                                                           \
    for (uint64_t give_up = clock_steady_ms() + SETTLING_MS; !(condition); usleep(50))             \
    REQUIRE(clock_steady_ms() < give_up || (condition))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Each time, since libFuzzer opens pipes of its own between inputs. */
    int idle_descriptors = count_descriptors();
    server.replica = memmem(data, size, "bbbbbbbb", 8) ? OWN_REPLICA : 0;
    struct hosted *own = create(0), *guarded = create(1);
    own->access_token = (struct token){ "access" };
    own->traffic_token = (struct token){ "traffic" };
    own->host_token = (struct token){ "host" };
    mock_guard(guarded->id);
    struct span rest = { (const char *)data, size };
    for (int i = 0; i < MOST_REQUESTS && rest.size; i++)
        ask(take_until(&rest, "\n====\n"), guarded);
    REQUIRE(hosted_state(guarded) == HOSTED_RUNNING);
    mock_guard((struct job_id){ "" });
    hosted_release(&own);
    hosted_release(&guarded);
    AWAIT(!sandboxes_expire(true) && !connections_count());
    AWAIT(!has_shares_taken());
    AWAIT(!sandboxes_expire(true) && count_descriptors() <= idle_descriptors);
    mock_reset();
    return 0;
}
