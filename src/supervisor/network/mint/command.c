#include "supervisor/network/mint/command.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/host_variables.h"
#include "base/spawn.h"
#include "base/text.h"
#include "supervisor/network/secret_value.h"

/* A mint that is nearly done may finish, so that revoke gets the value. */
#define HURRIED_MS 2000

struct pipe_ends {
    int read, write;
};

#define AUTO_PIPE __attribute__((cleanup(pipe_close)))

static void pipe_close(struct pipe_ends *ends)
{
    close_fd(&ends->read);
    close_fd(&ends->write);
}

static int pipe_open(struct pipe_ends *ends)
{
    int fds[2] = { -1, -1 }, result = pipe2(fds, O_CLOEXEC);
    *ends = (struct pipe_ends){ fds[0], fds[1] };
    return result;
}

static struct strings environment_for(const struct host_command *command)
{
    struct strings all = { 0 };
    AUTO_STRINGS struct strings own =
        host_variables(&(struct job_places){ command->project }, &silent_notifier);
    VECTOR_EACH (entry, &own)
        if (!starts_with(*entry, "CORDON_JOB_ID=") && !starts_with(*entry, "CORDON_SECRET_NAME="))
            strings_add(&all, *entry);
    strings_take(&all, xformat("CORDON_JOB_ID=%s", command->id));
    strings_take(&all, xformat("CORDON_SECRET_NAME=%s", command->name));
    return all;
}

/* It dies with its parent: a mint that went on could finish after gc had run revoke. */
static pid_t start(const struct host_command *command, int input_fd, int output_fd)
{
    AUTO_STRINGS struct strings environment = environment_for(command);
    AUTO_PIPE struct pipe_ends failure;
    pid_t pid = pipe_open(&failure) < 0 ? -1 : fork();
    if (pid == 0) {
        environ = environment.items;
        if (setsid() >= 0 && chdir("/") == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
            child_arrange((int[]){ input_fd, output_fd, -1 }, 3) == 0)
            execvp(command->words[0], command->words);
        write_all(failure.write, &errno, sizeof(errno));
        _exit(127);
    }
    close_fd(&failure.write);
    int code;
    if (pid < 0 || read_full(failure.read, &code, sizeof(code)) != sizeof(code))
        return pid;
    waitpid(pid, NULL, 0);
    errno = code;
    return -1;
}

static void collect(int *fd, struct buffer *output)
{
    size_t room = SECRET_READ_BYTES - output->size;
    ssize_t got = read(*fd, buffer_reserve(output, room), room);
    buffer_commit(output, (size_t)MAX(got, 0));
    if (got <= 0 || (size_t)got == room)
        close_fd(fd);
}

/* Its exit counts, not the end of its output, which an agent that it started may hold open. */
static bool ends_in_time(const struct host_command *command, int pidfd, int *output_fd)
{
    uint64_t deadline = clock_steady_ms() + COMMAND_TIMEOUT_MS;
    int hurry_fd = command->hurry_fd;
    for (uint64_t now; (now = clock_steady_ms()) < deadline;) {
        struct pollfd fds[] = { { *output_fd, POLLIN }, { pidfd, POLLIN }, { hurry_fd, POLLIN } };
        poll(fds, ARRAY_LEN(fds), (int)(deadline - now));
        if (command->output && is_readable(*output_fd)) {
            collect(output_fd, command->output);
        } else if (fds[1].revents) {
            return true;
        } else if (fds[2].revents) {
            deadline = MIN(deadline, clock_steady_ms() + HURRIED_MS);
            hurry_fd = -1;
        }
    }
    return false;
}

static int finish(const struct host_command *command, pid_t pid, int *output_fd, struct error *err)
{
    AUTO_CLOSE int pidfd = process_open(pid);
    bool in_time = pidfd >= 0 && ends_in_time(command, pidfd, output_fd);
    if (!in_time)
        kill(-pid, SIGKILL);
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (!in_time)
        return error_set(err, "did not end within %d seconds", COMMAND_TIMEOUT_MS / 1000);
    if (!WIFEXITED(status))
        return error_set(err, "was ended by signal %d", WTERMSIG(status));
    return status ? error_set(err, "exited with %d", WEXITSTATUS(status)) : 0;
}

/* A value fits in a pipe, so it is written before there is a reader that could stall. */
static int fill(struct pipe_ends *input, const struct buffer *content)
{
    if (pipe_open(input) < 0 || fcntl(input->write, F_SETFL, O_NONBLOCK) < 0 ||
        (content && write_patiently(input->write, content->data, content->size, 1) < 0))
        return -1;
    close_fd(&input->write);
    return 0;
}

int host_command_run(struct host_command *command, struct error *err)
{
    AUTO_PIPE struct pipe_ends input = { -1, -1 }, output = { -1, -1 };
    bool ready = fill(&input, command->input) == 0 && (!command->output || pipe_open(&output) == 0);
    pid_t pid = ready ? start(command, input.read, output.write) : -1;
    if (pid < 0)
        return error_set(err, "could not be started (%s)", strerror(errno));
    command->started = true;
    close_fd(&output.write);
    return finish(command, pid, &output.read, err);
}
