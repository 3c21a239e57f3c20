#include "console/console.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/fd.h"

#define BLOCK 65536

void console_prepare(struct console *console, const struct console_options *options, uint64_t limit)
{
    *console = (struct console){
        .options = *options,
        .allowance = limit,
        .job_fds = { -1, -1, -1 },
        .master = -1,
        .input = { .source = -1, .sink = -1, .unread_fd = -1 },
    };
    for (int i = 0; i < 2; i++) {
        struct console_stream *stream = &console->streams[i];
        stream->source = -1;
        stream->outlet = outlet_on(options->output_fds[i]);
        stream->filter.mode = FILTER_TERMINAL;
        transcript_start(&stream->transcript, options->log_fd);
    }
}

/* A pty only where stdout is a terminal: in `cordon run ... | less` the keys are the pager's. */
static void choose_terminal_streams(struct console *console)
{
    const struct console_options *options = &console->options;
    for (int i = 0; i < 2; i++)
        console->streams[i].to_terminal = !options->capture && isatty(options->output_fds[i]);
    console->input.from_terminal = options->input_fd >= 0 && isatty(options->input_fd);
    if (!console->streams[0].to_terminal)
        return;
    console->terminal_streams = 1U << STDOUT_FILENO;
    if (console->streams[1].to_terminal)
        console->terminal_streams |= 1U << STDERR_FILENO;
    if (console->input.from_terminal && terminal_is_ours(options->input_fd))
        console->terminal_streams |= 1U << STDIN_FILENO;
}

int console_open(struct console *console, struct error *err)
{
    choose_terminal_streams(console);
    int *own_ends[] = { &console->input.sink, &console->streams[0].source,
                        &console->streams[1].source };
    for (int i = 0; i < 3; i++) {
        int ends[2];
        if (console->terminal_streams & 1U << i)
            continue;
        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_errno(err, "make a pipe");
        console->job_fds[i] = ends[i != STDIN_FILENO];
        *own_ends[i] = ends[i == STDIN_FILENO];
        if (fcntl(*own_ends[i], F_SETFL, O_NONBLOCK) < 0)
            return error_errno(err, "set up a pipe");
    }
    return 0;
}

static void connect_terminal(struct console *console, int master)
{
    bool keys = console->terminal_streams & 1U << STDIN_FILENO;
    console->master = master;
    fcntl(master, F_SETFL, O_NONBLOCK);
    console->streams[0].source = fcntl(master, F_DUPFD_CLOEXEC, 0);
    if (keys)
        console->input.sink = fcntl(master, F_DUPFD_CLOEXEC, 0);
    terminal_connect(&console->terminal,
                     keys ? console->options.input_fd : console->options.output_fds[0], master,
                     keys);
}

void console_connect(struct console *console, int master)
{
    struct console_input *input = &console->input;
    struct stat status;
    input->source = console->options.input_fd;
    input->from_file =
        input->source >= 0 && !fstat(input->source, &status) && S_ISREG(status.st_mode);
    if (input->from_file)
        input->unread_fd = take_fd(&console->job_fds[STDIN_FILENO]);
    for (int i = 0; i < 3; i++)
        close_fd(&console->job_fds[i]);
    if (master >= 0)
        connect_terminal(console, master);
    if (input->source < 0)
        close_fd(&input->sink);
}

void console_resize(const struct console *console)
{
    if (console->master >= 0)
        terminal_copy_size(&console->terminal, console->master);
}

static struct pollfd input_wait(const struct console_input *input)
{
    if (input->pending.size)
        return (struct pollfd){ input->sink, POLLOUT, 0 };
    bool wanted = input->sink >= 0 && (!input->from_terminal || terminal_is_ours(input->source));
    return (struct pollfd){ wanted ? input->source : -1, POLLIN, 0 };
}

static struct pollfd stream_wait(const struct console_stream *stream)
{
    if (stream->outlet.pending.size)
        return (struct pollfd){ stream->outlet.fd, POLLOUT, 0 };
    return (struct pollfd){ stream->source, POLLIN, 0 };
}

void console_waits(const struct console *console, struct pollfd waits[CONSOLE_WAITS])
{
    waits[0] = input_wait(&console->input);
    waits[1] = stream_wait(&console->streams[0]);
    waits[2] = stream_wait(&console->streams[1]);
}

static void move_input(struct console_input *input)
{
    if (!input->pending.size) {
        ssize_t got = read(input->source, buffer_reserve(&input->pending, BLOCK), BLOCK);
        buffer_commit(&input->pending, got > 0 ? (size_t)got : 0);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            close_fd(&input->sink);
        if (got <= 0)
            return;
    }
    ssize_t wrote = write(input->sink, input->pending.data, input->pending.size);
    if (wrote >= 0)
        buffer_drop(&input->pending, (size_t)wrote);
    else if (errno != EAGAIN && errno != EINTR)
        close_fd(&input->sink);
}

static void deliver(struct console *console, struct console_stream *stream, const char *data,
                    size_t size)
{
    transcript_add(&stream->transcript, data, size);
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
    size_t size = got < 0 ? 0 : (size_t)got;
    if (size > console->allowance) {
        size = (size_t)console->allowance;
        console->over_limit = true;
    }
    console->allowance -= size;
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
        move_input(&console->input);
    for (int i = 0; i < 2; i++) {
        struct console_stream *stream = &console->streams[i];
        if (!waits[i + 1].revents)
            continue;
        if (!stream->outlet.pending.size)
            read_stream(console, stream);
        flush_stream(stream);
    }
}

static void drain_stream(struct console *console, struct console_stream *stream, int cancel_fd)
{
    while (stream->source >= 0 && read_stream(console, stream))
        continue;
    if (stream->to_terminal)
        terminal_filter_finish(&stream->filter, &stream->outlet.pending);
    for (outlet_flush(&stream->outlet); stream->outlet.pending.size;
         outlet_flush(&stream->outlet)) {
        struct pollfd waits[] = { stream_wait(stream), { cancel_fd, POLLIN, 0 } };
        if (poll(waits, ARRAY_LEN(waits), -1) > 0 && !waits[0].revents)
            stream->outlet.failure = ECANCELED;
    }
    transcript_finish(&stream->transcript);
}

/* A loop that reads its list from a file must not lose lines to a job that never read them. */
static void give_back_input(struct console_input *input)
{
    int unread = 0;
    if (input->from_file && ioctl(input->unread_fd, FIONREAD, &unread) == 0)
        lseek(input->source, -(off_t)(input->pending.size + (size_t)unread), SEEK_CUR);
}

void console_drain(struct console *console, int cancel_fd)
{
    for (int i = 0; i < 2; i++)
        drain_stream(console, &console->streams[i], cancel_fd);
    terminal_restore(&console->terminal);
    give_back_input(&console->input);
}

void console_close(struct console *console)
{
    terminal_restore(&console->terminal);
    for (int i = 0; i < 3; i++)
        close_fd(&console->job_fds[i]);
    close_fd(&console->master);
    close_fd(&console->input.sink);
    close_fd(&console->input.unread_fd);
    buffer_free(&console->input.pending);
    for (int i = 0; i < 2; i++) {
        close_fd(&console->streams[i].source);
        outlet_close(&console->streams[i].outlet);
        transcript_free(&console->streams[i].transcript);
        buffer_free(&console->streams[i].captured);
    }
}
