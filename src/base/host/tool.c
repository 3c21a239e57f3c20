#include "base/host/tool.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/units.h"

#define MOST_DECOMPRESSED (512 * MIB)

static const char *const folders[] = { "/usr/local/bin", "/usr/bin", "/usr/sbin", "/bin", "/sbin" };

static const struct {
    const char *magic, *program, *package;
} formats[] = {
    { "\x02\x21\x4c\x18", "lz4", "lz4" },
    { "\x28\xb5\x2f\xfd", "zstd", "zstd" },
    { "\xfd\x37\x7a\x58\x5a", "xz", "xz-utils" },
    { "\x1f\x8b", "gzip", "gzip" },
};

char *tool_find(const char *name, const char *package, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        char *path = path_join(folders[i], name);
        if (access(path, X_OK) == 0)
            return path;
        free(path);
    }
    error_set(err, "%s is missing; install the package %s", name, package);
    err->number = ENOENT;
    return NULL;
}

static pid_t start(const char *const argv[], const char *const environment[], const int fds[3])
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && child_arrange(fds, 3) == 0)
        execve(argv[0], (char **)argv, (char **)environment);
    _exit(127);
}

static bool await_end(pid_t pid, int cancel_fd)
{
    AUTO_CLOSE int pidfd = process_open(pid);
    struct pollfd waits[] = { { pidfd, POLLIN, 0 }, { cancel_fd, POLLIN, 0 } };
    return pidfd >= 0 && TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), -1)) > 0 &&
           waits[0].revents;
}

int tool_run_with(const char *const argv[], const char *const environment[], int input_fd,
                  int output_fd, int cancel_fd, struct error *err)
{
    AUTO_CLOSE int complaints = memfd_create("complaints", MFD_CLOEXEC);
    pid_t pid =
        complaints < 0 ? -1 : start(argv, environment, (int[]){ input_fd, output_fd, complaints });
    if (pid < 0)
        return error_errno(err, "start %s", argv[0]);
    bool ended = await_end(pid, cancel_fd);
    if (!ended)
        kill(pid, SIGKILL);
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !ended)
        return error_set(err, "%s was stopped", argv[0]);
    if (status == 0)
        return 0;
    char said[400] = "";
    if (pread(complaints, said, sizeof(said) - 1, 0) <= 0)
        return error_set(err, "%s failed without a word", argv[0]);
    return error_set(err, "%s failed: %.*s", argv[0], (int)strcspn(said, "\n"), said);
}

int tool_run(const char *const argv[], int input_fd, int output_fd, int cancel_fd,
             struct error *err)
{
    static const char *const environment[] = { "LC_ALL=C", NULL };
    return tool_run_with(argv, environment, input_fd, output_fd, cancel_fd, err);
}

static int filter(const char *program, struct buffer *data, struct error *err)
{
    AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    if (input < 0 || output < 0 || write_all(input, data->data, data->size) < 0 ||
        lseek(input, 0, SEEK_SET) < 0)
        return error_errno(err, "make the input of %s", program);
    if (tool_run((const char *[]){ program, "-dc", NULL }, input, output, -1, err) < 0)
        return -1;
    buffer_free(data);
    if (lseek(output, 0, SEEK_SET) < 0 || read_all(output, MOST_DECOMPRESSED, data) < 0)
        return error_errno(err, "read the output of %s", program);
    return 0;
}

int tool_decompress(struct buffer *data, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        size_t size = strlen(formats[i].magic);
        if (data->size < size || memcmp(data->data, formats[i].magic, size) != 0)
            continue;
        AUTO_FREE char *program = tool_find(formats[i].program, formats[i].package, err);
        return program ? filter(program, data, err) : -1;
    }
    return 0;
}
