/* A cell's command: it hands the cell to its context's daemon, and copies the answer to stdout. */
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cell.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/frame.h"
#include "base/text.h"
#include "inside/runner/code.h"

#define SOCKET_PREFIX "cordon-context-"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
#define CONNECT_TRIES 500
#define BLOCK 65536

/* Abstract, so that it goes when its daemon does. */
struct address {
    struct sockaddr_un name;
    socklen_t size;
};

void cell_add_failure(struct buffer *out, const char *name, const char *value)
{
    AUTO_FREE char *text = xformat("%s:%s", name, value);
    frame_add(out, CELL_FAILURE, text, strlen(text));
    frame_add(out, CELL_END, NULL, 0);
}

static int address_of(const char *context, struct address *address, struct error *err)
{
    AUTO_FREE char *name = xformat(SOCKET_PREFIX "%s", context);
    size_t size = strlen(name);
    *address = (struct address){ { AF_UNIX }, offsetof(struct sockaddr_un, sun_path) + 1 + size };
    if (size + 2 > sizeof(address->name.sun_path) || name[strspn(name, NAME_CHARACTERS)])
        return error_set(err, "a context needs a short name of letters, digits and dashes");
    memcpy(address->name.sun_path + 1, name, size + 1);
    return 0;
}

static int connect_to(const struct address *address)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address->name, address->size) < 0)
        return -1;
    return take_fd(&fd);
}

/* The runner finds a call's processes by their group and by their RLIMIT_RSS. */
static int leave_call(void)
{
    struct rlimit mark;
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (nothing < 0 || dup2(nothing, fd) < 0)
            return -1;
    if (setsid() < 0 || getrlimit(RLIMIT_RSS, &mark) < 0)
        return -1;
    mark.rlim_cur = mark.rlim_max;
    return setrlimit(RLIMIT_RSS, &mark);
}

/* Of several cells that come at once, the one that binds the name starts the daemon. */
static int start_daemon(const char *context, const struct address *address)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address->name, address->size) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        _exit(leave_call() < 0 || context_serve(context, fd) < 0);
    return pid < 0 ? -1 : 0;
}

static int reach_context(const char *context, struct error *err)
{
    struct address address;
    if (address_of(context, &address, err) < 0)
        return -1;
    for (int tries = 0; tries < CONNECT_TRIES; tries++) {
        int fd = connect_to(&address);
        if (fd >= 0)
            return fd;
        if (start_daemon(context, &address) == 0)
            continue;
        if (errno != EADDRINUSE)
            break;
        sleep_ms(10);
    }
    return error_errno(err, "start the context");
}

static int add_field(struct buffer *order, const struct frame *frame, struct error *err)
{
    if (memchr(frame->data, '\0', frame->size))
        return error_set(err, "code and variables cannot hold a NUL character; write an escape");
    if (frame->kind == CELL_NAME && (!frame->size || memchr(frame->data, '=', frame->size)))
        return error_set(err, "a variable needs a name, with no = in it");
    if (frame->kind == CELL_CODE)
        buffer_add(order, "", 1);
    buffer_add(order, frame->data, frame->size);
    buffer_add(order, frame->kind == CELL_NAME ? "=" : "", 1);
    return 0;
}

static int read_order(const char *language, const char *folder, struct buffer *out,
                      struct error *err)
{
    AUTO_BUFFER struct buffer input = { 0 }, order = { 0 };
    struct frame frame = { 0 };
    buffer_add(&order, language, strlen(language) + 1);
    buffer_add(&order, folder, strlen(folder) + 1);
    if (read_all(STDIN_FILENO, CELL_MOST_FRAME - order.size, &input) < 0)
        return errno == EFBIG ? error_set(err, "a cell can be at most 16M; put its data in a file")
                              : error_errno(err, "read the cell");
    for (size_t offset = 0; frame.kind != CELL_CODE;) {
        if (frame_next(&input, &offset, CELL_MOST_FRAME, &frame) <= 0)
            return error_set(err, "the cell's code did not arrive whole");
        if (add_field(&order, &frame, err) < 0)
            return -1;
    }
    frame_add(out, CELL_RUN, order.data, order.size);
    return 0;
}

/* Only whole frames are copied, so that an error can follow if the daemon dies. Returns whether the
 * cell's end came. */
static bool copy_answer(int fd)
{
    AUTO_BUFFER struct buffer unread = { 0 };
    struct frame frame = { 0 };
    while (frame.kind != CELL_END) {
        size_t whole = 0;
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(&unread, BLOCK), BLOCK));
        if (got <= 0)
            return false;
        buffer_commit(&unread, (size_t)got);
        while (frame_next(&unread, &whole, CELL_MOST_FRAME, &frame) > 0)
            continue;
        if (write_all(STDOUT_FILENO, unread.data, whole) < 0)
            return false;
        if (whole)
            buffer_drop(&unread, whole);
    }
    return true;
}

int cell_run(const char *context, const char *language, const char *folder, struct error *err)
{
    AUTO_BUFFER struct buffer order = { 0 }, failure = { 0 };
    signal(SIGPIPE, SIG_IGN);
    /* Before the code is read, so that a new daemon holds no copy of it. */
    AUTO_CLOSE int fd = reach_context(context, err);
    if (fd < 0)
        cell_add_failure(&failure, "ContextNotStarted", err->text);
    else if (read_order(language, folder, &order, err) < 0)
        cell_add_failure(&failure, "InvalidCell", err->text);
    else if (write_all(fd, order.data, order.size) < 0 || !copy_answer(fd))
        cell_add_failure(&failure, "ContextRestarting",
                         "the context was ended before this cell was done; its variables are gone");
    if (write_all(STDOUT_FILENO, failure.data, failure.size) < 0)
        return error_errno(err, "write the cell's end");
    return 0;
}

int cell_end_context(const char *context, struct error *err)
{
    AUTO_BUFFER struct buffer order = { 0 }, answer = { 0 };
    struct address address;
    if (address_of(context, &address, err) < 0)
        return -1;
    AUTO_FREE char *marker = context_marker(context);
    unlink(marker);
    AUTO_CLOSE int fd = connect_to(&address);
    if (fd < 0)
        return errno == ECONNREFUSED || errno == ENOENT ? 0 : error_errno(err, "reach the context");
    frame_add(&order, CELL_QUIT, NULL, 0);
    /* The daemon hangs up once its processes are gone. */
    if (send(fd, order.data, order.size, MSG_NOSIGNAL) > 0)
        read_all(fd, BLOCK, &answer);
    return 0;
}
