#include "mock_serve.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/thread.h"
#include "front/serve/serve.h"
#include "fuzz.h"
#include "helpers/http/server.h"

/* A pipe takes this much with no reader. */
#define LONGEST_SCRIPT (32 * KIB)
#define MOST_LIFELINES 64

struct mock_call {
    struct received_order received;
    int fd;
    char ending;
    struct buffer output;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer script;
static struct job_id guarded;
static unsigned created;
/* A command ends with its sandbox, so each watches the lifeline. */
static struct {
    struct job_id id;
    int fd;
} lifelines[MOST_LIFELINES];

void mock_set_script(const char *text, size_t size)
{
    HOLD(&lock);
    script.size = 0;
    buffer_add(&script, text, size < LONGEST_SCRIPT ? size : LONGEST_SCRIPT);
}

void mock_guard(struct job_id id)
{
    HOLD(&lock);
    guarded = id;
}

void mock_reset(void)
{
    HOLD(&lock);
    created = 0;
}

static void answer_order(const struct mock_call *call, struct order_answer answer, int fd)
{
    message_send(call->received.answer_fd, &answer, sizeof(answer),
                 &(struct message_fds){ { fd }, fd >= 0 });
}

static void finish(const struct mock_call *call, int file_fd)
{
    struct answer answer = { .result.outcome.status = OUTCOME_EXITED, .file_fd = file_fd };
    struct outcome *outcome = &answer.result.outcome;
    if (call->ending == 'x')
        outcome->exit_code = ENOENT;
    if (call->ending == 's')
        *outcome = (struct outcome){ OUTCOME_SIGNALED, -1, SIGSEGV };
    if (call->ending == 't')
        *outcome = (struct outcome){ OUTCOME_LIMIT, -1, .limit = LIMIT_TIMEOUT };
    if (call->ending == 'e')
        error_set(&answer.result.error, "the session refuses");
    answer.result.status = outcome_exit_status(outcome);
    answer.result.session_ended = call->ending == 'g';
    wire_reply(call->fd, (struct wire_reply){ REPLY_ANSWER }, &answer);
}

/* False at the stream's end, and once the caller or the sandbox has something to say. */
static bool read_on(const struct mock_call *call, int lifeline, struct buffer *text)
{
    int stream = call->received.streams.fds[0];
    struct pollfd waits[] = { { stream, POLLIN }, { call->fd, POLLIN }, { lifeline, POLLIN } };
    poll(waits, ARRAY_LEN(waits), -1);
    char *room = buffer_reserve(text, 4096);
    ssize_t got = waits[0].revents ? read(stream, room, 4096) : 0;
    buffer_commit(text, got > 0 ? (size_t)got : 0);
    return got > 0;
}

/* `cat`, a write and a watch last until their stdin ends. Any other command ends at once. */
static void be_command(const struct mock_call *call, int lifeline)
{
    AUTO_STRINGS struct strings words = { 0 };
    json_add_texts(call->received.details, "words", &words);
    bool lasts = false;
    VECTOR_EACH (word, &words)
        lasts |= !strcmp(*word, "cat") || !strcmp(*word, "write") || !strcmp(*word, "watch");
    if (call->ending != 'n')
        wire_reply(call->fd, (struct wire_reply){ REPLY_STARTED, .pid = 7 }, NULL);
    write_all(call->received.streams.fds[1], call->output.data, call->output.size);
    for (AUTO_BUFFER struct buffer input = { 0 }; lasts && read_on(call, lifeline, &input);)
        input.size = 0;
    finish(call, 0);
}

static void be_port(struct mock_call *call, int lifeline)
{
    AUTO_BUFFER struct buffer request = { 0 };
    finish(call, 0);
    close_fd(&call->fd);
    while (!strstr(buffer_text(&request), "\r\n\r\n") && read_on(call, lifeline, &request))
        continue;
    const char *head = buffer_text(&request);
    char *end = strstr(head, "\r\n\r\n");
    if (end) {
        end[2] = '\0';
        REQUIRE(!strcasestr(head, "\nX-Access-Token:"));
        REQUIRE(!strstr(head, "\nX-API-Key: " KNOWN_KEY "\r"));
    }
    write_all(call->received.streams.fds[0], call->output.data, call->output.size);
    shutdown(call->received.streams.fds[0], SHUT_WR);
    while (read_on(call, lifeline, &request))
        request.size = 0;
}

/* A copy of it, or -1 if the sandbox has ended. */
static int lifeline_of(const struct job_id *id)
{
    HOLD(&lock);
    for (size_t i = 0; i < MOST_LIFELINES; i++)
        if (strcmp(lifelines[i].id.text, id->text) == 0)
            return dup(lifelines[i].fd);
    return -1;
}

static void be_session(struct mock_call *call)
{
    const struct server_order *order = &call->received.order;
    AUTO_CLOSE int lifeline = lifeline_of(&order->id);
    int pair[2];
    if (lifeline < 0) {
        answer_order(call, (struct order_answer){ { .code = ERROR_NO_SANDBOX, .text = "gone" } },
                     -1);
        return;
    }
    REQUIRE(message_pair(pair) == 0);
    call->fd = pair[0];
    answer_order(call, (struct order_answer){ 0 }, pair[1]);
    close(pair[1]);
    bool releases = order->request == REQUEST_READ && call->ending != 'x';
    AUTO_CLOSE int file = releases ? memory_file("file", call->output.data, call->output.size) : -1;
    if (order->request == REQUEST_EXEC)
        be_command(call, lifeline);
    else if (order->request == REQUEST_PORT)
        be_port(call, lifeline);
    else
        finish(call, releases ? file : 0);
}

static void be_sandbox(const struct mock_call *call)
{
    struct order_answer answer = {
        .limits.of = { [LIMIT_TIMEOUT] = 60000, [LIMIT_CPUS] = 1000, [LIMIT_DISK] = MIB }
    };
    int lifeline = call->received.streams.fds[0];
    size_t place = 0;
    pthread_mutex_lock(&lock);
    while (*lifelines[place].id.text)
        REQUIRE(++place < MOST_LIFELINES);
    snprintf(answer.id.text, sizeof(answer.id.text), "20270105-100000-%010x", created++);
    lifelines[place].id = answer.id;
    lifelines[place].fd = lifeline;
    pthread_mutex_unlock(&lock);
    answer_order(call, answer, -1);
    poll(&(struct pollfd){ lifeline, POLLRDHUP }, 1, -1);
    HOLD(&lock);
    lifelines[place].id = (struct job_id){ "" };
}

static void *carry_out(void *context)
{
    AUTO_FREE struct mock_call *call = context;
    uint32_t kind = call->received.order.kind;
    static const char record[] = "{\"cleanup\": {\"verdict\": \"pass\"}}";
    if (kind == ORDER_CREATE) {
        be_sandbox(call);
    } else if (kind == ORDER_REQUEST) {
        be_session(call);
    } else {
        AUTO_CLOSE int fd =
            kind == ORDER_PROOF ? -1 : memory_file("record", record, strlen(record));
        answer_order(call, (struct order_answer){ 0 }, fd);
    }
    buffer_free(&call->output);
    close_fd(&call->fd);
    order_free(&call->received);
    return NULL;
}

/* The real cordon-serve would refuse to give one key the record of another's sandbox. */
static void take_script(struct mock_call *call)
{
    const struct server_order *order = &call->received.order;
    HOLD(&lock);
    REQUIRE(!*guarded.text || order->key == 0);
    REQUIRE(order->kind != ORDER_REQUEST || strcmp(order->id.text, guarded.text) != 0);
    call->ending = (char)(script.size ? *script.data : '\0');
    buffer_add(&call->output, buffer_text(&script) + !!script.size, script.size - !!script.size);
}

static void *take_orders(void *control)
{
    static const struct serving serving = { .keys.all.count = 2 };
    for (;;) {
        struct received_order received = { .serving = &serving };
        struct message_fds fds = { .count = 0 };
        REQUIRE(message_receive(*(int *)control, &received.order, sizeof(received.order), &fds) ==
                sizeof(received.order));
        if (!order_read(&received, &fds)) {
            /* Only for its details, which may hold a NUL. */
            REQUIRE(!received.details);
            message_send(received.answer_fd, &(struct order_answer){ { .text = "unreadable" } },
                         sizeof(struct order_answer), NULL);
            order_free(&received);
            continue;
        }
        struct mock_call *call = xcalloc(1, sizeof(*call));
        *call = (struct mock_call){ received, -1 };
        take_script(call);
        REQUIRE(thread_start(carry_out, call, THREAD_STACK));
    }
}

/* Another replica, whose whole reply is the script. */
static void *be_replica(void *context)
{
    AUTO_FREE int *given = context;
    AUTO_CLOSE int fd = *given;
    char dropped[4096];
    pthread_mutex_lock(&lock);
    send(fd, script.data, script.size, MSG_DONTWAIT);
    pthread_mutex_unlock(&lock);
    shutdown(fd, SHUT_WR);
    while (read(fd, dropped, sizeof(dropped)) > 0)
        continue;
    return NULL;
}

static void *be_peers(void *control)
{
    for (;;) {
        replica_name name;
        struct message_fds asker;
        int pair[2];
        REQUIRE(message_receive(*(int *)control, &name, sizeof(name), &asker) == sizeof(name));
        AUTO_CLOSE int answer_fd = asker.fds[0];
        if (!name)
            message_send(answer_fd, (uint32_t[]){ 0, 1, OTHER_REPLICA }, 3 * sizeof(uint32_t),
                         NULL);
        if (name != OTHER_REPLICA)
            continue;
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
        int *theirs = xcalloc(1, sizeof(int));
        *theirs = pair[1];
        REQUIRE(thread_start(be_replica, theirs, THREAD_STACK));
        message_send(answer_fd, &(uint32_t){ PEER_ANSWERS }, sizeof(uint32_t),
                     &(struct message_fds){ { pair[0] }, 1 });
        close(pair[0]);
    }
}

static void serve_on(int fd, void *(*serve)(void *control), int *control)
{
    int pair[2];
    REQUIRE(message_pair(pair) == 0);
    *control = fcntl(pair[0], F_DUPFD, HTTP_PEERS_FD + 1);
    REQUIRE(dup2(pair[1], fd) == fd);
    REQUIRE(thread_start(serve, control, THREAD_STACK));
}

void mock_start(void)
{
    static int orders, peers;
    serve_on(HTTP_CONTROL_FD, take_orders, &orders);
    serve_on(HTTP_PEERS_FD, be_peers, &peers);
}
