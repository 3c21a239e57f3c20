/* Runs in a session's sandbox, as its job. */
#include "inside/runner/runner.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "inside/runner/code.h"
#include "supervisor/boundary/channel/mux.h"

/* The caller holds back its stdin until it hears that this much is being read. */
#define WATCHED_INPUT 65536

struct call {
    uint16_t number; /* 0 while the place is free */
    int fds[3];      /* the command's ends; stdin is kept, to see what is left there */
    int control_fd;  /* to the process that holds its terminal; or -1 */
    pid_t pid;
    uint64_t began_ms, input_written, input_told;
};

struct runner {
    struct mux *mux;
    struct call calls[MOST_CALLS];
    VECTOR(struct note) to_end;    /* each NOTE_END_TREE that is not done yet */
    struct buffer words, terminal; /* for the next call to start */
    struct rlimit open_files;      /* as the job had it */
    int oom_score_fd;
};

static void tell(struct runner *runner, struct note note)
{
    mux_note(runner->mux, &note, sizeof(note));
}

static struct call *find_call(struct runner *runner, uint16_t number)
{
    for (size_t i = 0; i < MOST_CALLS; i++)
        if (runner->calls[i].number == number)
            return &runner->calls[i];
    return NULL;
}

static struct call *make_call(struct runner *runner, uint16_t number)
{
    struct call *call = find_call(runner, number);
    if (!call && (call = find_call(runner, 0)))
        *call = (struct call){ number, { -1, -1, -1 }, -1, .began_ms = clock_steady_ms() };
    return call;
}

static struct stream_ends accept_stream(void *context, const struct stream_opening *opening)
{
    struct call *call = make_call(context, opening->port);
    int ends[2];
    if (!call || opening->kind > STDERR_FILENO || pipe2(ends, O_CLOEXEC) < 0)
        return (struct stream_ends){ -1, -1 };
    call->fds[opening->kind] = ends[opening->kind != STDIN_FILENO];
    return opening->kind == STDIN_FILENO ? (struct stream_ends){ -1, ends[1], &call->input_written }
                                         : (struct stream_ends){ ends[0], -1 };
}

static uint64_t input_read(const struct call *call)
{
    int unread = 0;
    ioctl(call->fds[STDIN_FILENO], FIONREAD, &unread);
    return call->input_written - MIN(call->input_written, (uint64_t)unread);
}

static void end_call(struct runner *runner, struct call *call, struct note end)
{
    struct note commands;
    ssize_t got;
    /* If a resize was left unread, the socket first reports that. */
    do
        got = recv(call->control_fd, &commands, sizeof(commands), MSG_DONTWAIT);
    while (got < 0 && errno == ECONNRESET);
    if (got == sizeof(commands))
        end = commands;
    close_fd(&call->control_fd);
    end.call = call->number;
    end.number = input_read(call);
    mux_finish(runner->mux, call->number);
    tell(runner, end);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close_fd(&call->fds[fd]);
    *call = (struct call){ 0 };
}

/* Returns the other end of the call's control socket, or -1. */
static int order_terminal(struct runner *runner, struct call *call, struct strings *arguments)
{
    int pair[2];
    if (message_pair(pair) < 0)
        return -1;
    call->control_fd = pair[0];
    send(pair[0], runner->terminal.data, runner->terminal.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    strings_add(arguments, RUNNER_PATH);
    strings_add(arguments, "terminal");
    return pair[1];
}

static void start_call(struct runner *runner, struct call *call, struct note order)
{
    AUTO_STRINGS struct strings arguments = { 0 }, variables = { 0 };
    AUTO_CLOSE int control = runner->terminal.size ? order_terminal(runner, call, &arguments) : -1;
    size_t count = arguments.count + (size_t)order.value;
    const char *folder = buffer_text(&runner->words), *end = folder + runner->words.size;
    for (const char *word = folder + strlen(folder) + 1; word < end; word += strlen(word) + 1)
        strings_add(arguments.count < count ? &arguments : &variables, word);
    int *fds = call->fds;
    struct command_order command = {
        folder,
        arguments.items,
        variables.count ? variables.items : (char *[]){ NULL },
        { fds[0], fds[1], fds[2] < 0 ? fds[1] : fds[2] },
        order.number,
        runner->open_files,
        runner->oom_score_fd,
        control,
    };
    struct note failure = { NOTE_NOT_STARTED, 0, EMFILE, 0 };
    bool lacks_fds = fds[0] < 0 || fds[1] < 0 || (runner->terminal.size && control < 0);
    call->pid = lacks_fds ? -1 : command_start(&command, &failure);
    close_fd(&fds[STDOUT_FILENO]);
    close_fd(&fds[STDERR_FILENO]);
    buffer_free(&runner->words);
    buffer_free(&runner->terminal);
    if (call->pid < 0)
        end_call(runner, call, failure);
    else
        tell(runner, (struct note){ NOTE_STARTED, call->number, call->pid, 0 });
}

static bool hear(void *context, const char *data, size_t size)
{
    struct runner *runner = context;
    struct note note;
    if (size < sizeof(note))
        return false;
    memcpy(&note, data, sizeof(note));
    struct call *call = (note.kind == NOTE_START ? make_call : find_call)(runner, note.call);
    if (note.kind == NOTE_WORDS)
        buffer_add(&runner->words, data + sizeof(note), size - sizeof(note));
    else if (note.kind == NOTE_TERMINAL)
        buffer_add(&runner->terminal, data + sizeof(note), size - sizeof(note));
    else if (note.kind == NOTE_RESIZE && call && call->pid > 0)
        send(call->control_fd, &note, sizeof(note), MSG_DONTWAIT | MSG_NOSIGNAL);
    else if (note.kind == NOTE_END_TREE)
        *VECTOR_ADD(&runner->to_end) = note;
    else if (note.kind == NOTE_START && call && note.value > 0)
        start_call(runner, call, note);
    else if (note.kind == NOTE_SIGNAL && call && call->pid > 0)
        kill(-call->pid, note.value);
    return true;
}

static void reap(struct runner *runner, int children_fd)
{
    struct signalfd_siginfo info;
    int status;
    if (read(children_fd, &info, sizeof(info)) < 0)
        return;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
        for (size_t i = 0; i < MOST_CALLS; i++)
            if (runner->calls[i].pid == pid && !WIFSTOPPED(status))
                end_call(runner, &runner->calls[i], (struct note){ NOTE_ENDED, 0, status, 0 });
}

/* The command is also killed by its PID, since it may have changed the limit that marks it. */
static void end_trees(struct runner *runner)
{
    size_t kept = 0;
    VECTOR_EACH (order, &runner->to_end) {
        const struct call *call = find_call(runner, order->call);
        bool found = command_end_tree(order->number);
        if (call && call->pid > 0)
            kill(-call->pid, SIGKILL);
        if (found || call)
            runner->to_end.items[kept++] = *order;
        else
            tell(runner, (struct note){ .kind = NOTE_TREE_GONE, .call = order->call });
    }
    runner->to_end.count = kept;
}

/* Nothing wakes the runner when a pipe is read. Returns how long it may sleep, or -1. */
static int watch_inputs(struct runner *runner)
{
    int sleep = -1;
    for (struct call *call = runner->calls; call < runner->calls + MOST_CALLS; call++) {
        if (call->input_told >= MIN(call->input_written, WATCHED_INPUT))
            continue;
        uint64_t read = input_read(call);
        if (read > call->input_told)
            tell(runner, (struct note){ NOTE_READING, call->number, 0, read });
        call->input_told = MAX(call->input_told, read);
        int soon = (int)MIN(100, 1 + (clock_steady_ms() - call->began_ms) / 10);
        sleep = sleep < 0 ? soon : MIN(sleep, soon);
    }
    return sleep;
}

/* Only SIGKILL and SIGSTOP reach it, and no process of the job can open its channel. */
static int stand_apart(struct runner *runner)
{
    sigset_t all, children;
    sigfillset(&all);
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    /* Its own files in /proc are closed to it from here on. */
    runner->oom_score_fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    if (prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) < 0 || sigprocmask(SIG_BLOCK, &all, NULL) < 0 ||
        getrlimit(RLIMIT_NOFILE, &runner->open_files) < 0)
        return -1;
    rlim_t most = runner->open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
    return signalfd(-1, &children, SFD_CLOEXEC);
}

static int serve(struct error *err)
{
    static struct runner runner;
    static struct pollfd waits[1 + MUX_MOST_WAITS];
    int children_fd = stand_apart(&runner), going = 1;
    struct mux_hooks hooks = { .accept = accept_stream, .hear = hear, .context = &runner };
    if (children_fd < 0 ||
        !(runner.mux = mux_new((struct stream_ends){ STDIN_FILENO, STDOUT_FILENO }, hooks)))
        return error_errno(err, "begin the session");
    tell(&runner, (struct note){ .kind = NOTE_READY });
    while (going > 0) {
        int sleep = watch_inputs(&runner);
        size_t count = mux_waits(runner.mux, waits + 1);
        waits[0] = (struct pollfd){ children_fd, POLLIN, 0 };
        if (poll(waits, 1 + count, runner.to_end.count ? 2 : sleep) < 0 && errno != EINTR)
            return error_errno(err, "watch the session's commands");
        going = mux_move(runner.mux, waits + 1, count, err);
        if (waits[0].revents)
            reap(&runner, children_fd);
        end_trees(&runner);
    }
    return going;
}

/* With no argument it serves the supervisor. "put", "list PATH", "file ..." and "terminal CMD..."
 * are commands that a call can run. */
int main(int argc, char **argv)
{
    struct error err = { .text = "this program is a part of cordon session" };
    int result = -1;
    bool has_terminal = argc > 2 && strcmp(argv[1], "terminal") == 0;
    signal(SIGXFSZ, argc > 1 && !has_terminal ? SIG_IGN : SIG_DFL);
    if (argc > 3 && strcmp(argv[1], "file") == 0)
        return file_command(argv + 2);
    if (argc == 1)
        result = serve(&err);
    else if (has_terminal)
        result = terminal_run(argv + 2, &err);
    else if (argc == 5 && strcmp(argv[1], "code") == 0)
        result = cell_run(argv[2], argv[3], argv[4], &err);
    else if (argc == 3 && strcmp(argv[1], "code-end") == 0)
        result = cell_end_context(argv[2], &err);
    else if (argc == 2 && strcmp(argv[1], "put") == 0)
        result = files_put(STDIN_FILENO, &err);
    else if (argc == 3 && strcmp(argv[1], "list") == 0)
        result = files_list(argv[2], STDOUT_FILENO, &err);
    if (result < 0)
        dprintf(STDERR_FILENO, "%s", err.text);
    return result < 0;
}
