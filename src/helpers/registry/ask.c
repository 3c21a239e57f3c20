#include "helpers/registry/ask.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "base/units.h"

/* npm takes a good part of this to start on a slow machine. */
#define PATIENCE_MS 120000
#define MOST_ANSWER (4 * MIB)
#define NOT_FOUND 127

/* Its stderr is dropped, since a client's complaint may quote a token. */
static pid_t start(const char *const argv[], int output)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir("/") == 0 &&
        child_arrange((const int[]){ -1, output, -1 }, 3) == 0)
        execvp(argv[0], (char **)argv);
    _exit(NOT_FOUND);
}

static bool readable_by(int fd, int cancel_fd, uint64_t deadline)
{
    uint64_t now = clock_steady_ms();
    struct pollfd waits[] = { { fd, POLLIN, 0 }, { cancel_fd, POLLIN, 0 } };
    return now < deadline && TEMP_FAILURE_RETRY(poll(waits, 2, (int)(deadline - now))) > 0 &&
           !waits[1].revents;
}

static bool collect(int fd, int cancel_fd, uint64_t deadline, struct buffer *answer)
{
    while (answer->size < MOST_ANSWER && readable_by(fd, cancel_fd, deadline)) {
        ssize_t size = read(fd, buffer_reserve(answer, 4 * KIB), 4 * KIB);
        buffer_commit(answer, size > 0 ? (size_t)size : 0);
        if (size <= 0)
            return size == 0;
    }
    return false;
}

/* Its exit status, or -1 if it had to be stopped. */
static int finish(pid_t pid, int output, int cancel_fd, struct buffer *answer)
{
    uint64_t deadline = clock_steady_ms() + PATIENCE_MS;
    AUTO_CLOSE int process = process_open(pid);
    bool ended =
        collect(output, cancel_fd, deadline, answer) && readable_by(process, cancel_fd, deadline);
    int status = 0;
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    ended &= TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid;
    return ended && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int ask_client(const struct lookup *lookup, const char *const argv[], struct buffer *answer,
               struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    AUTO_CLOSE int output = ends[0];
    pid_t pid = start(argv, ends[1]);
    close_fd(&ends[1]);
    if (pid < 0)
        return error_errno(err, "start %s", argv[0]);
    int status = finish(pid, output, lookup->cancel_fd, answer);
    if (status == 0)
        return 0;
    if (status == NOT_FOUND)
        error_write(err, "%s is not on your PATH, so it cannot say where; install it", argv[0]);
    else
        error_write(err, "`%s %s` %s; run it in / to see why", argv[0], argv[1],
                    status < 0 ? "did not finish" : "failed");
    err->number = status == NOT_FOUND ? ENOENT : 0;
    return -1;
}

json_t *ask_client_json(const struct lookup *lookup, const char *const argv[], struct error *err)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    if (ask_client(lookup, argv, &answer, err) < 0)
        return NULL;
    json_auto_t *object = json_loads(buffer_text(&answer), 0, NULL);
    if (json_is_object(object))
        return json_incref(object);
    error_write(err, "`%s %s` printed no JSON; run it in / to see why", argv[0], argv[1]);
    return NULL;
}
