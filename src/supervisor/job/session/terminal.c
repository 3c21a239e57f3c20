/* The supervisor's side of a command's terminal. It lies between the channel and the caller, so
 * that the caller may leave, and another may come and be shown the screen. */
#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "supervisor/job/session/session.h"

#define BLOCK 65536
/* At least this much of the latest output is kept for whoever enters next. */
#define KEPT_OUTPUT ((size_t)128 << 10)

static void read_some(int *fd, struct buffer *into)
{
    ssize_t got = *fd < 0 ? 0 : read(*fd, buffer_reserve(into, BLOCK), BLOCK);
    if (got > 0)
        buffer_commit(into, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        close_fd(fd);
}

static void write_some(int *fd, struct buffer *from)
{
    ssize_t wrote = from->size && *fd >= 0 ? write(*fd, from->data, from->size) : 0;
    if (wrote < 0 && errno != EAGAIN)
        close_fd(fd);
    buffer_drop(from, *fd < 0 ? from->size : wrote < 0 ? 0 : (size_t)wrote);
}

static void resize_screen(struct call_terminal *terminal, struct winsize size)
{
    screen_resize(&terminal->filter.screen, size.ws_row, size.ws_col);
}

/* Swaps the caller's end for one end of a new pipe, and keeps the other. */
static int interpose(int *stream, int *callers, int *own, bool own_reads)
{
    int ends[2];
    if (fcntl(*stream, F_SETFL, O_NONBLOCK) < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    *callers = *stream;
    *own = ends[!own_reads];
    *stream = ends[own_reads];
    return 0;
}

struct call_terminal *call_terminal_open(const struct terminal_order *order,
                                         struct message_fds *streams, struct error *err)
{
    struct call_terminal *terminal = xcalloc(1, sizeof(*terminal));
    bool has_keys = order->streams & 1U << STDIN_FILENO;
    *terminal = (struct call_terminal){
        .from_caller = -1,
        .to_caller = -1,
        .from_job = -1,
        .to_job = -1,
        .filter = { .mode = FILTER_TERMINAL, .answers = has_keys ? &terminal->keys : NULL },
        .before_recent.mode = FILTER_TERMINAL,
    };
    resize_screen(terminal, order->size);
    int *fds = streams->fds;
    if (interpose(&fds[STDOUT_FILENO], &terminal->to_caller, &terminal->from_job, true) == 0 &&
        (!has_keys ||
         interpose(&fds[STDIN_FILENO], &terminal->from_caller, &terminal->to_job, false) == 0))
        return terminal;
    error_errno(err, "make the command's terminal");
    call_terminal_free(&terminal);
    return NULL;
}

/* The keys that were typed before it left still count. */
void call_terminal_leave(struct call_terminal *terminal)
{
    read_some(&terminal->from_caller, &terminal->keys);
    close_fd(&terminal->from_caller);
    close_fd(&terminal->to_caller);
    buffer_free(&terminal->unsent);
}

/* The new lines push what the caller's screen shows into its history. */
void call_terminal_enter(struct call_terminal *terminal, struct winsize size,
                         struct message_fds *streams)
{
    call_terminal_leave(terminal);
    terminal->from_caller = streams->fds[STDIN_FILENO];
    terminal->to_caller = streams->fds[STDOUT_FILENO];
    streams->count = 0;
    fcntl(terminal->from_caller, F_SETFL, O_NONBLOCK);
    fcntl(terminal->to_caller, F_SETFL, O_NONBLOCK);
    for (unsigned row = 1; row < size.ws_row; row++)
        buffer_add_text(&terminal->unsent, "\r\n");
    terminal_filter_resume(&terminal->before_recent, &terminal->unsent);
    buffer_add(&terminal->unsent, buffer_text(&terminal->recent), terminal->recent.size);
}

void call_terminal_resize(struct session *session, struct call *call, struct winsize size,
                          bool redraw)
{
    struct note note = { NOTE_RESIZE, call->number, redraw, size_number(size) };
    resize_screen(call->terminal, size);
    mux_note(session->mux, &note, sizeof(note));
}

/* What is forgotten passes through a filter, which so knows the modes that the rest starts in. */
static void keep_recent(struct call_terminal *terminal, const struct buffer *drawn)
{
    struct buffer *recent = &terminal->recent;
    for (const char *at = buffer_text(drawn); *at; at += strspn(at, "\a")) {
        size_t size = strcspn(at, "\a");
        buffer_add(recent, at, size);
        at += size;
    }
    if (recent->size < 2 * KEPT_OUTPUT)
        return;
    AUTO_BUFFER struct buffer forgotten = { 0 };
    size_t cut = recent->size - KEPT_OUTPUT;
    terminal_filter_add(&terminal->before_recent, recent->data, cut, &forgotten);
    while (terminal->before_recent.state != IN_TEXT && cut < recent->size)
        terminal_filter_add(&terminal->before_recent, recent->data + cut++, 1, &forgotten);
    buffer_drop(recent, cut);
    terminal->has_forgotten = true;
}

void call_terminal_waits(const struct call_terminal *terminal, struct pollfd waits[2])
{
    waits[0] = waits[1] = (struct pollfd){ .fd = -1 };
    if (!terminal)
        return;
    waits[0] = terminal->keys.size ? (struct pollfd){ terminal->to_job, POLLOUT, 0 }
                                   : (struct pollfd){ terminal->from_caller, POLLIN, 0 };
    waits[1] = terminal->unsent.size ? (struct pollfd){ terminal->to_caller, POLLOUT, 0 }
                                     : (struct pollfd){ terminal->from_job, POLLIN, 0 };
}

void call_terminal_move(struct call_terminal *terminal)
{
    if (!terminal->keys.size)
        read_some(&terminal->from_caller, &terminal->keys);
    if (!terminal->unsent.size) {
        AUTO_BUFFER struct buffer printed = { 0 }, drawn = { 0 };
        read_some(&terminal->from_job, &printed);
        terminal_filter_add(&terminal->filter, printed.data, printed.size, &drawn);
        buffer_add(&terminal->unsent, buffer_text(&drawn), drawn.size);
        keep_recent(terminal, &drawn);
    }
    write_some(&terminal->to_job, &terminal->keys);
    write_some(&terminal->to_caller, &terminal->unsent);
}

bool call_terminal_holds_output(const struct call_terminal *terminal)
{
    int unread = 0;
    return terminal &&
           (terminal->unsent.size || (ioctl(terminal->from_job, FIONREAD, &unread) == 0 && unread));
}

void call_terminal_free(struct call_terminal **terminal)
{
    if (!*terminal)
        return;
    call_terminal_leave(*terminal);
    close_fd(&(*terminal)->from_job);
    close_fd(&(*terminal)->to_job);
    buffer_free(&(*terminal)->keys);
    buffer_free(&(*terminal)->recent);
    free(*terminal);
    *terminal = NULL;
}
