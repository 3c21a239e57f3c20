#include "supervisor/console/console.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/fd.h"

#define BLOCK 65536

void console_prepare(struct console *console, const struct console_options *options, uint64_t limit)
{
    *console = (struct console){
        .options = *options,
        .allowance.limit = limit,
        .job_fds = { -1, -1, -1 },
        .master = -1,
        .own_input_fd = -1,
        .input = NO_INLET,
    };
    for (int i = 0; i < 2; i++) {
        struct console_stream *stream = &console->streams[i];
        stream->source = -1;
        stream->outlet = outlet_on(options->output_fds[i]);
        stream->filter.mode = FILTER_TERMINAL;
        transcript_start(&stream->transcript, options->log_fd);
    }
}

/* In `cordon run ... | sudo tee`, the keys are meant for another program, not for the job. */
static void choose_streams(struct console *console)
{
    struct console_options *options = &console->options;
    struct stat outputs[2] = { 0 };
    for (int i = 0; i < 2; i++) {
        fstat(options->output_fds[i], &outputs[i]);
        console->streams[i].to_terminal = !options->capture && isatty(options->output_fds[i]);
    }
    bool keys = options->input_fd >= 0 && isatty(options->input_fd);
    if (keys && (S_ISFIFO(outputs[0].st_mode) || S_ISSOCK(outputs[0].st_mode)))
        options->input_fd = -1;
    if (!console->streams[0].to_terminal) {
        console->merged = !options->capture && !S_ISCHR(outputs[0].st_mode) &&
                          outputs[0].st_dev == outputs[1].st_dev &&
                          outputs[0].st_ino == outputs[1].st_ino;
        return;
    }
    console->merged = console->streams[1].to_terminal;
    console->terminal_streams = 1U << STDOUT_FILENO | (unsigned)console->merged << STDERR_FILENO;
    if (keys && terminal_is_ours(options->input_fd))
        console->terminal_streams |= 1U << STDIN_FILENO;
    console->allowance.refills =
        options->limit_refills && console->terminal_streams & 1U << STDIN_FILENO;
}

int console_give_input(struct console *console, const struct buffer *input, struct error *err)
{
    if (input && input->size &&
        (console->options.input_fd = console->own_input_fd =
             memory_file("stdin", input->data, input->size)) < 0)
        return error_errno(err, "make the job's stdin");
    return 0;
}

int console_open(struct console *console, struct error *err)
{
    if (console_give_input(console, console->options.input, err) < 0)
        return -1;
    choose_streams(console);
    int *own_ends[] = { &console->input.sink, &console->streams[0].source,
                        &console->streams[1].source };
    for (int i = 0; i < 3; i++) {
        int ends[2];
        if (console->terminal_streams & 1U << i && !console->options.pty_is_remote)
            continue;
        if (i == STDERR_FILENO && console->merged) {
            console->job_fds[i] = fcntl(console->job_fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
            return console->job_fds[i] < 0 ? error_errno(err, "share a pipe") : 0;
        }
        /* This end is read after a failure too, so it must never wait. */
        if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
            return error_errno(err, "make a pipe");
        console->job_fds[i] = ends[i != STDIN_FILENO];
        *own_ends[i] = ends[i == STDIN_FILENO];
        if (fcntl(console->job_fds[i], F_SETFL, 0) < 0)
            return error_errno(err, "set up a pipe");
    }
    return 0;
}

bool console_take_terminal(struct console *console, struct termios *inner)
{
    const struct console_options *options = &console->options;
    bool keys = console->terminal_streams & 1U << STDIN_FILENO;
    bool known = terminal_take(&console->terminal,
                               keys ? options->input_fd : options->output_fds[0], keys, inner);
    if (!console_resize(console))
        screen_resize(&console->streams[0].filter.screen, 0, 0);
    return known;
}

static void connect_terminal(struct console *console, int master)
{
    bool keys = console->terminal_streams & 1U << STDIN_FILENO;
    console->master = master;
    fcntl(master, F_SETFL, O_NONBLOCK);
    console->streams[0].source = fcntl(master, F_DUPFD_CLOEXEC, 0);
    if (keys) {
        console->input.sink = fcntl(master, F_DUPFD_CLOEXEC, 0);
        console->streams[0].filter.answers = &console->input.pending;
    }
    struct termios inner;
    if (console_take_terminal(console, &inner))
        tcsetattr(master, TCSANOW, &inner);
}

void console_connect(struct console *console, int master)
{
    if (master >= 0)
        connect_terminal(console, master);
    inlet_connect(&console->input, console->options.input_fd, take_fd(&console->job_fds[0]));
    for (int i = 1; i < 3; i++)
        close_fd(&console->job_fds[i]);
}

bool console_resize(struct console *console)
{
    const struct winsize *size = &console->terminal.size;
    if (!console->terminal_streams || !terminal_resized(&console->terminal))
        return false;
    screen_resize(&console->streams[0].filter.screen, size->ws_row, size->ws_col);
    if (console->master >= 0)
        ioctl(console->master, TIOCSWINSZ, size);
    return true;
}

static struct pollfd stream_wait(const struct console_stream *stream)
{
    if (stream->outlet.pending.size)
        return (struct pollfd){ stream->outlet.fd, POLLOUT, 0 };
    return (struct pollfd){ stream->source, POLLIN, 0 };
}

void console_waits(const struct console *console, struct pollfd waits[CONSOLE_WAITS])
{
    waits[0] = inlet_wait(&console->input);
    waits[1] = stream_wait(&console->streams[0]);
    waits[2] = stream_wait(&console->streams[1]);
}

/* Returns how many of those bytes the output limit allows. */
static size_t count_output(struct console *console, int stream, const char *data, size_t size)
{
    size_t allowed = allowance_take(&console->allowance, size);
    console->over_limit |= allowed < size;
    if (allowed)
        transcript_add(&console->streams[stream].transcript, data, allowed);
    return allowed;
}

static void deliver(struct console *console, struct console_stream *stream, const char *data,
                    size_t size)
{
    stream->mid_line = data[size - 1] != '\n';
    if (console->options.capture)
        buffer_add(&stream->captured, data, size);
    else if (stream->to_terminal)
        terminal_filter_add(&stream->filter, data, size, &stream->outlet.pending);
    else
        buffer_add(&stream->outlet.pending, data, size);
}

/* False if there was nothing to read. */
static bool read_stream(struct console *console, struct console_stream *stream)
{
    static char block[BLOCK];
    ssize_t got = read(stream->source, block, sizeof(block));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    size_t size =
        count_output(console, (int)(stream - console->streams), block, got < 0 ? 0 : (size_t)got);
    if (size)
        deliver(console, stream, block, size);
    if (got <= 0)
        close_fd(&stream->source);
    return size > 0;
}

/* When the reader has left, the job's next write fails as it would without cordon. After any other
 * failure the job goes on, and its output still reaches the log and the record. */
static void flush_stream(struct console_stream *stream)
{
    outlet_flush(&stream->outlet);
    if (stream->outlet.failure == EPIPE || stream->outlet.failure == ECONNRESET)
        close_fd(&stream->source);
}

void console_move(struct console *console, const struct pollfd waits[CONSOLE_WAITS])
{
    if (waits[0].revents)
        inlet_move(&console->input);
    for (int i = 0; i < 2; i++) {
        struct console_stream *stream = &console->streams[i];
        if (!waits[i + 1].revents)
            continue;
        if (!stream->outlet.pending.size)
            read_stream(console, stream);
        flush_stream(stream);
    }
}

void console_collect(struct console *console)
{
    for (int i = 0; i < 2; i++) {
        struct console_stream *stream = &console->streams[i];
        while (stream->source >= 0 && read_stream(console, stream))
            continue;
        if (stream->to_terminal)
            terminal_filter_finish(&stream->filter, &stream->outlet.pending);
        outlet_flush(&stream->outlet);
        transcript_finish(&stream->transcript);
    }
    terminal_restore(&console->terminal);
    inlet_settle(&console->input);
}

void console_replay(struct console *console, const struct buffer output[2])
{
    choose_streams(console);
    for (int i = 0; i < 2; i++) {
        struct console_stream *stream = &console->streams[console->merged ? 0 : i];
        if (output[i].size)
            deliver(console, stream, output[i].data, output[i].size);
        if (stream->to_terminal)
            terminal_filter_finish(&stream->filter, &stream->outlet.pending);
    }
}

/* Both at once: a reader may take them in either order. */
void console_deliver(struct console *console, int patience_ms)
{
    struct outlet *outlets[] = { &console->streams[0].outlet, &console->streams[1].outlet };
    while (outlets[0]->pending.size || outlets[1]->pending.size) {
        struct pollfd waits[2];
        for (int i = 0; i < 2; i++)
            waits[i] =
                (struct pollfd){ outlets[i]->pending.size ? outlets[i]->fd : -1, POLLOUT, 0 };
        bool stalled = poll(waits, 2, patience_ms) == 0;
        for (int i = 0; i < 2; i++) {
            if (stalled && outlets[i]->pending.size)
                outlets[i]->failure = ETIMEDOUT;
            outlet_flush(outlets[i]);
        }
    }
}

void console_take_output(struct console *console, struct buffer output[2])
{
    for (int i = 0; i < 2; i++) {
        buffer_free(&output[i]);
        output[i] = console->streams[i].captured;
        console->streams[i].captured = (struct buffer){ 0 };
    }
}

void console_close(struct console *console)
{
    close_fd(&console->own_input_fd);
    terminal_restore(&console->terminal);
    for (int i = 0; i < 3; i++)
        close_fd(&console->job_fds[i]);
    close_fd(&console->master);
    inlet_close(&console->input);
    for (int i = 0; i < 2; i++) {
        close_fd(&console->streams[i].source);
        outlet_close(&console->streams[i].outlet);
        transcript_free(&console->streams[i].transcript);
        buffer_free(&console->streams[i].captured);
    }
}

bool console_can_take_notice(const struct console *console)
{
    struct pollfd room = { STDERR_FILENO, POLLOUT, 0 };
    return !console->streams[!console->merged].outlet.pending.size && poll(&room, 1, 0) == 1 &&
           room.revents == POLLOUT;
}
