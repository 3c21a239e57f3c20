/* A context's daemon. It runs the cells that come, one at a time and in order, and interrupts one
 * whose command has gone. It never waits on a single peer. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cell.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/frame.h"
#include "base/text.h"
#include "inside/runner/code.h"

#define BLOCK 65536
#define MOST_CLIENTS 128
/* With this much unsent to a slow reader, the cell's own writes wait. */
#define MOST_UNSENT (256 * KIB)
#define MOST_LATE_WORDS ((size_t)4096)
#define MOST_FIRST_WORDS 2000

/* What is done to a cell whose command has gone, and how long after that. */
static const struct {
    unsigned after_ms;
    int for_children; /* a signal; or 0 to give the interpreter up */
} interrupts[] = { { 0, SIGTERM }, { 2000, SIGKILL }, { 5000, 0 } };

struct client {
    int fd; /* -1 once it has gone */
    struct buffer in, out;
    enum {
        CLIENT_SENDING,
        CLIENT_WAITING,
        CLIENT_RUNNING,
        CLIENT_ANSWERED
    } state;
};

struct context {
    int listener, children_fd;
    struct client clients[MOST_CLIENTS]; /* in the order in which they came */
    size_t client_count;
    struct language_process process;
    enum {
        SCRIPT_STARTING,
        SCRIPT_IDLE,
        SCRIPT_ASKED,
        SCRIPT_RUNNING
    } state;
    struct buffer request, frames; /* unsent to the script, and unread from it */
    struct buffer first_words;     /* what it printed while it started */
    struct buffer late_words;      /* and on stderr since the last cell */
    uint64_t executions;
    uint64_t abandoned_ms; /* when the running cell lost its command; or 0 */
    size_t interrupts_sent;
    char *loss; /* why the last interpreter went, until a cell has been told; or NULL */
    bool quits;
};

char *context_marker(const char *name)
{
    return xformat("/tmp/.cordon-context-%s", name);
}

static struct client *find_client(struct context *context, unsigned state)
{
    for (size_t i = 0; i < context->client_count; i++)
        if (context->clients[i].state == state && context->clients[i].fd >= 0)
            return &context->clients[i];
    return NULL;
}

static void fail_cell(struct client *client, const char *name, const char *value)
{
    if (!client)
        return;
    cell_add_failure(&client->out, name, value);
    client->state = CLIENT_ANSWERED;
}

/* Returns how much it read, or -1 at the end. */
static ssize_t read_some(int fd, struct buffer *into)
{
    ssize_t got = read(fd, buffer_reserve(into, BLOCK), BLOCK);
    buffer_commit(into, (size_t)MAX(got, 0));
    return got > 0 ? got : got < 0 && errno == EAGAIN ? 0 : -1;
}

static bool write_some(int fd, struct buffer *from)
{
    ssize_t sent = from->size ? write(fd, from->data, from->size) : 0;
    if (sent > 0)
        buffer_drop(from, (size_t)sent);
    if (!from->size)
        buffer_free(from);
    return sent >= 0 || errno == EAGAIN;
}

static void keep_late_words(struct buffer *words, const struct buffer *text)
{
    buffer_add(words, text->data, text->size);
    buffer_drop(words, words->size - MIN(words->size, MOST_LATE_WORDS));
}

/* Takes what the pipe holds now and no more, since a thread may never stop printing. Of what is
 * printed between cells, only the end of stderr is kept. */
static void relay_stream(struct context *context, enum language_fd stream)
{
    struct client *client = find_client(context, CLIENT_RUNNING);
    int *fd = &context->process.fds[stream], held = 0;
    ioctl(*fd, FIONREAD, &held);
    for (ssize_t left = MAX(held, 1), got; left > 0 && *fd >= 0; left -= got) {
        AUTO_BUFFER struct buffer text = { 0 };
        if ((got = read_some(*fd, &text)) < 0)
            close_fd(fd);
        if (got <= 0)
            return;
        if (client)
            frame_add(&client->out, stream == LANGUAGE_STDOUT ? CELL_STDOUT : CELL_STDERR,
                      text.data, text.size);
        else if (context->state == SCRIPT_STARTING)
            buffer_add(&context->first_words, text.data,
                       MIN(text.size, MOST_FIRST_WORDS - context->first_words.size));
        else if (context->state == SCRIPT_IDLE && stream == LANGUAGE_STDERR)
            keep_late_words(&context->late_words, &text);
    }
}

static void relay_printed(struct context *context)
{
    relay_stream(context, LANGUAGE_STDOUT);
    relay_stream(context, LANGUAGE_STDERR);
}

static char *describe_end(int status)
{
    if (WIFEXITED(status))
        return xformat("exited with status %d", WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGKILL)
        return xstrdup("was killed, perhaps at the memory limit");
    return xformat("died of signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

/* `why` is NULL if it has ended by itself. The next cell is told as well as the running one, whose
 * command may be killed at the same limit. */
static void lose_interpreter(struct context *context, const char *why)
{
    relay_printed(context);
    AUTO_FREE char *end = describe_end(language_end(&context->process));
    if (context->state == SCRIPT_STARTING) {
        AUTO_FREE char *text = context->first_words.size
                                   ? buffer_take(&context->first_words)
                                   : xformat("the interpreter %s as it started", end);
        fail_cell(find_client(context, CLIENT_WAITING), "ContextNotStarted", text);
    } else {
        free(context->loss);
        context->loss = xformat("the interpreter %s", why ? why : end);
        AUTO_FREE char *text = xformat("%s; its variables are gone", context->loss);
        fail_cell(find_client(context, CLIENT_RUNNING), "ContextRestarting", text);
    }
    buffer_free(&context->request);
    buffer_free(&context->frames);
    buffer_free(&context->first_words);
    context->state = SCRIPT_STARTING;
    context->executions = context->abandoned_ms = 0;
}

static bool hear_frame(struct context *context, const struct frame *frame)
{
    struct client *client = find_client(context, CLIENT_RUNNING);
    relay_printed(context);
    if (frame->kind == CELL_READY || frame->kind == CELL_BEGUN) {
        context->state = frame->kind == CELL_READY ? SCRIPT_IDLE : SCRIPT_RUNNING;
        return true;
    }
    if (frame->kind != CELL_EVENT && frame->kind != CELL_FAILURE && frame->kind != CELL_END)
        return false;
    if (client)
        frame_add(&client->out, frame->kind, frame->data, frame->size);
    if (frame->kind != CELL_END)
        return true;
    if (client)
        client->state = CLIENT_ANSWERED;
    context->state = SCRIPT_IDLE;
    context->abandoned_ms = 0;
    return true;
}

static void hear_script(struct context *context)
{
    struct frame frame;
    size_t offset = 0;
    int found;
    if (read_some(context->process.fds[LANGUAGE_FRAMES], &context->frames) < 0)
        close_fd(&context->process.fds[LANGUAGE_FRAMES]);
    while ((found = frame_next(&context->frames, &offset, CELL_MOST_FRAME, &frame)) > 0)
        if (!hear_frame(context, &frame))
            break;
    if (found)
        lose_interpreter(context, "had its channel overwritten");
    else if (offset == context->frames.size)
        buffer_free(&context->frames);
    else if (offset)
        buffer_drop(&context->frames, offset);
}

static void heed_death(struct context *context)
{
    struct signalfd_siginfo signal;
    siginfo_t child = { 0 };
    if (read(context->children_fd, &signal, sizeof(signal)) < 0 || !context->process.pid ||
        waitid(P_PID, (id_t)context->process.pid, &child, WEXITED | WNOHANG | WNOWAIT) < 0 ||
        !child.si_pid)
        return;
    hear_script(context);
    if (context->process.pid)
        lose_interpreter(context, NULL);
}

/* A blank cell starts the context, and counts for nothing. */
static void begin_cell(struct context *context, struct client *client, const char *request)
{
    size_t size = (size_t)(client->in.data + client->in.size - request);
    bool is_blank = size < 2 || !request[size - 2];
    AUTO_FREE char *count = xformat("{\"type\":\"number_of_executions\",\"execution_count\":%llu}",
                                    (unsigned long long)context->executions + 1);
    relay_printed(context);
    frame_add(&client->out, CELL_EVENT, count, strlen(count));
    context->executions += !is_blank;
    if (context->late_words.size && !is_blank) {
        static const char heading[] = "cordon: since the last cell, stderr ended with:\n";
        frame_add(&client->out, CELL_STDERR, heading, strlen(heading));
        frame_add(&client->out, CELL_STDERR, context->late_words.data, context->late_words.size);
        buffer_free(&context->late_words);
    }
    if (context->loss && !is_blank) {
        AUTO_FREE char *loss = context->loss;
        AUTO_FREE char *notice = xformat(
            "cordon: this context was restarted, because %s; earlier variables are gone\n", loss);
        frame_add(&client->out, CELL_STDERR, notice, strlen(notice));
        context->loss = NULL;
    }
    language_spare_children(&context->process);
    buffer_add(&context->request, request, size);
    buffer_free(&client->in);
    client->state = CLIENT_RUNNING;
    context->state = SCRIPT_ASKED;
    context->interrupts_sent = 0;
}

static const char *next_field(const struct buffer *order, const char *field)
{
    return MIN(field + strlen(field) + 1, order->data + order->size);
}

static void advance_queue(struct context *context)
{
    struct language_process *process = &context->process;
    for (struct client *client; (client = find_client(context, CLIENT_WAITING));) {
        const char *language = client->in.data + FRAME_HEADER;
        const char *folder = next_field(&client->in, language);
        struct error err;
        if (!process->pid && language_start(process, language, folder, &err) < 0)
            fail_cell(client, "ContextNotStarted", err.text);
        else if (strcmp(language, language_name(process)) != 0)
            fail_cell(client, "InvalidCell", "this context has another language; make a new one");
        else if (context->state == SCRIPT_IDLE)
            begin_cell(context, client, next_field(&client->in, folder));
        else
            return;
    }
}

/* Returns how long the daemon may sleep, or -1. */
static int interrupt_abandoned(struct context *context)
{
    if (context->state < SCRIPT_ASKED || find_client(context, CLIENT_RUNNING))
        return -1;
    uint64_t now = clock_steady_ms();
    if (!context->abandoned_ms)
        context->abandoned_ms = now;
    /* A script that has not begun the cell would miss an interrupt. */
    size_t step =
        context->state == SCRIPT_ASKED ? ARRAY_LEN(interrupts) - 1 : context->interrupts_sent;
    uint64_t due = context->abandoned_ms + interrupts[step].after_ms;
    if (now < due)
        return (int)(due - now);
    context->interrupts_sent++;
    if (interrupts[step].for_children)
        language_interrupt(&context->process, interrupts[step].for_children);
    else
        lose_interpreter(context, "did not stop when a cell was interrupted");
    return 0;
}

static bool serve_client(struct context *context, struct client *client)
{
    struct frame order;
    size_t offset = 0;
    if (!write_some(client->fd, &client->out))
        return false;
    /* After its order a command sends nothing, so it is readable only once it has gone. */
    if (client->state != CLIENT_SENDING)
        return !is_readable(client->fd) && (client->state != CLIENT_ANSWERED || client->out.size);
    if (read_some(client->fd, &client->in) < 0)
        return false;
    int found = frame_next(&client->in, &offset, CELL_MOST_FRAME, &order);
    if (found > 0 && order.kind == CELL_QUIT)
        context->quits = true;
    else if (found > 0)
        client->state = CLIENT_WAITING;
    return found >= 0;
}

static void serve_clients(struct context *context, const struct pollfd *waits)
{
    size_t kept = 0;
    for (size_t i = 0; i < context->client_count; i++) {
        struct client *client = &context->clients[i];
        if (!waits[i].revents || serve_client(context, client)) {
            context->clients[kept++] = *client;
            continue;
        }
        close_fd(&client->fd);
        buffer_free(&client->in);
        buffer_free(&client->out);
    }
    context->client_count = kept;
}

static void accept_client(struct context *context)
{
    int fd = accept4(context->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0)
        context->clients[context->client_count++] = (struct client){ fd };
}

enum {
    WAIT_LISTENER = LANGUAGE_FD_COUNT,
    WAIT_CHILDREN,
    WAIT_CLIENTS
};

static void fill_waits(struct context *context, struct pollfd *waits)
{
    const struct client *running = find_client(context, CLIENT_RUNNING);
    bool listens = context->process.pid && (!running || running->out.size < MOST_UNSENT);
    const int *fds = context->process.fds;
    for (int fd = 0; fd < LANGUAGE_FD_COUNT; fd++)
        waits[fd] = (struct pollfd){ listens ? fds[fd] : -1, POLLIN, 0 };
    waits[LANGUAGE_INTERRUPTS].fd = -1;
    waits[LANGUAGE_REQUESTS] =
        (struct pollfd){ context->request.size ? fds[LANGUAGE_REQUESTS] : -1, POLLOUT, 0 };
    waits[WAIT_LISTENER] =
        (struct pollfd){ context->client_count < MOST_CLIENTS ? context->listener : -1, POLLIN, 0 };
    waits[WAIT_CHILDREN] = (struct pollfd){ context->children_fd, POLLIN, 0 };
    for (size_t i = 0; i < context->client_count; i++) {
        const struct client *client = &context->clients[i];
        waits[WAIT_CLIENTS + i] =
            (struct pollfd){ client->fd, POLLIN | (client->out.size ? POLLOUT : 0), 0 };
    }
}

static int take_turn(struct context *context)
{
    struct pollfd waits[WAIT_CLIENTS + MOST_CLIENTS];
    advance_queue(context);
    int sleep = interrupt_abandoned(context);
    fill_waits(context, waits);
    if (poll(waits, WAIT_CLIENTS + context->client_count, sleep) < 0)
        return errno == EINTR ? 0 : -1;
    serve_clients(context, waits + WAIT_CLIENTS);
    if (waits[LANGUAGE_REQUESTS].revents &&
        !write_some(context->process.fds[LANGUAGE_REQUESTS], &context->request))
        buffer_free(&context->request);
    if (waits[LANGUAGE_STDOUT].revents || waits[LANGUAGE_STDERR].revents)
        relay_printed(context);
    if (waits[LANGUAGE_FRAMES].revents)
        hear_script(context);
    if (waits[WAIT_CHILDREN].revents)
        heed_death(context);
    if (waits[WAIT_LISTENER].revents)
        accept_client(context);
    return 0;
}

int context_serve(const char *name, int listener)
{
    struct context *context = xcalloc(1, sizeof(*context));
    AUTO_FREE char *marker = context_marker(name);
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    context->listener = listener;
    context->children_fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    AUTO_CLOSE int marked = open(marker, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (marked < 0 && errno == EEXIST)
        context->loss = xstrdup("its processes were killed");
    int result = context->children_fd < 0 ? -1 : 0;
    while (result == 0 && !context->quits)
        result = take_turn(context);
    /* The name is free before the command that asked for the end hears of it. */
    close(listener);
    if (context->process.pid)
        language_end(&context->process);
    free(context->loss);
    free(context);
    return result;
}
