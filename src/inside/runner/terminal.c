/* "terminal CMD...": runs a command on a new pty, and joins that to the call's pipes. This process
 * leads the pty's session, since on gVisor only a member can signal the foreground. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "inside/guest/gvisor/gvisor.h"
#include "inside/launch.h"
#include "inside/runner/runner.h"

#define BLOCK 4096
/* More than a pty holds. A background process may go on writing for ever. */
#define LAST_BLOCKS 256
#define REDRAW_MS 200

struct pty {
    struct terminal_order order;
    int master, keys_fd;
    pid_t command;
    struct buffer keys, output;
    uint64_t restore_size_at; /* 0 unless the size is wrong on purpose */
};

static void report(enum note_kind kind, int value)
{
    struct note note = { .kind = kind, .value = value };
    send(TERMINAL_CONTROL_FD, &note, sizeof(note), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void set_size(const struct pty *pty, struct winsize size)
{
    ioctl(pty->master, TIOCSWINSZ, &size);
    if (pty->order.lacks_signals && pty->command)
        inside_signal_foreground(SIGWINCH, 0);
}

/* Many programs redraw only when the size has changed, so it is made wrong for a moment. */
static void take_resize(struct pty *pty)
{
    struct note note;
    if (recv(TERMINAL_CONTROL_FD, &note, sizeof(note), 0) != sizeof(note))
        _exit(1);
    struct winsize size = pty->order.size = size_of_number(note.number);
    pty->restore_size_at = note.value && size.ws_col > 1 ? clock_steady_ms() + REDRAW_MS : 0;
    size.ws_col -= pty->restore_size_at != 0;
    set_size(pty, size);
}

static _Noreturn void become_command(const struct boundary_streams *streams, char **words)
{
    bool ready = prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) == 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        ready = ready && dup2(streams->fds[fd], fd) == fd;
    if (ready && setpgid(0, 0) == 0 && tcsetpgrp(STDOUT_FILENO, getpid()) == 0)
        launch_exec(words, environ);
    report(NOTE_NOT_STARTED, errno);
    _exit(127);
}

static int start(struct pty *pty, char **words, struct error *err)
{
    struct boundary holder;
    if (recv(TERMINAL_CONTROL_FD, &pty->order, sizeof(pty->order), 0) != sizeof(pty->order) ||
        fcntl(TERMINAL_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0)
        return error_errno(err, "read the terminal's settings");
    struct boundary_streams streams = { { 0, 1, 2 }, pty->order.streams };
    if (inside_open_terminal(&holder, &streams, err) < 0)
        return -1;
    pty->master = holder.terminal_fd;
    pty->keys_fd = streams.terminal & 1U << STDIN_FILENO ? STDIN_FILENO : -1;
    if (pty->order.has_settings)
        tcsetattr(pty->master, TCSANOW, &pty->order.settings);
    set_size(pty, pty->order.size);
    if ((pty->command = fork()) == 0)
        become_command(&streams, words);
    if (pty->command < 0 || fcntl(pty->master, F_SETFL, O_NONBLOCK) < 0 ||
        fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "start the command");
    return 0;
}

static bool read_some(int fd, struct buffer *into)
{
    ssize_t got = read(fd, buffer_reserve(into, BLOCK), BLOCK);
    buffer_commit(into, got < 0 ? 0 : (size_t)got);
    return got > 0;
}

static void write_some(int fd, struct buffer *from)
{
    ssize_t wrote = from->size ? write(fd, from->data, from->size) : 0;
    buffer_drop(from, wrote >= 0 ? (size_t)wrote : errno == EAGAIN ? 0 : from->size);
}

/* A key that means a signal drops the keys that wait, as it does on Linux. */
static void read_keys(struct pty *pty)
{
    if (!read_some(pty->keys_fd, &pty->keys))
        pty->keys_fd = -1;
    else if (pty->order.lacks_signals)
        pty->keys.size = inside_take_keys(pty->keys.data, pty->keys.size);
}

/* True once the command has ended. No shell could continue it after a Ctrl-Z, so it goes on. */
static bool take_signal(const struct pty *pty, int signals_fd, int *status)
{
    struct signalfd_siginfo info = { 0 };
    int signal = read(signals_fd, &info, sizeof(info)) > 0 ? (int)info.ssi_signo : 0;
    if (signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP)
        inside_signal_foreground(signal, pty->command);
    else if (signal == SIGHUP || signal == SIGTERM)
        kill(-pty->command, signal);
    if (waitpid(pty->command, status, WNOHANG | WUNTRACED) <= 0)
        return false;
    if (WIFSTOPPED(*status) && WSTOPSIG(*status) == SIGTSTP)
        kill(-pty->command, SIGCONT);
    return !WIFSTOPPED(*status);
}

static int relay(struct pty *pty, int signals_fd)
{
    for (int status;;) {
        struct pollfd waits[] = {
            { signals_fd, POLLIN, 0 },
            { TERMINAL_CONTROL_FD, POLLIN, 0 },
            pty->keys.size ? (struct pollfd){ pty->master, POLLOUT, 0 }
                           : (struct pollfd){ pty->keys_fd, POLLIN, 0 },
            pty->output.size ? (struct pollfd){ STDOUT_FILENO, POLLOUT, 0 }
                             : (struct pollfd){ pty->master, POLLIN, 0 },
        };
        poll(waits, ARRAY_LEN(waits), pty->restore_size_at ? REDRAW_MS : -1);
        if (waits[0].revents && take_signal(pty, signals_fd, &status))
            return status;
        if (waits[1].revents)
            take_resize(pty);
        if (pty->restore_size_at && clock_steady_ms() >= pty->restore_size_at) {
            pty->restore_size_at = 0;
            set_size(pty, pty->order.size);
        }
        if (waits[2].revents && !pty->keys.size)
            read_keys(pty);
        if (waits[3].revents && !pty->output.size)
            read_some(pty->master, &pty->output);
        write_some(pty->master, &pty->keys);
        write_some(STDOUT_FILENO, &pty->output);
    }
}

int terminal_run(char **words, struct error *err)
{
    static struct pty pty;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int signals_fd = signalfd(-1, &all, SFD_CLOEXEC);
    if (signals_fd < 0)
        error_errno(err, "watch the command");
    if (signals_fd < 0 || start(&pty, words, err) < 0) {
        report(NOTE_NOT_STARTED, err->number);
        return -1;
    }
    int status = relay(&pty, signals_fd);
    for (int block = 0; block < LAST_BLOCKS && read_some(pty.master, &pty.output); block++)
        continue;
    write_all(STDOUT_FILENO, pty.output.data, pty.output.size);
    report(NOTE_ENDED, status);
    return 0;
}
