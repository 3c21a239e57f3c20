#include "base/host/tool.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/spawn.h"

#define LONGEST_ANSWER ((size_t)256 << 20)
#define FOLDERS "/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin"

char *tool_find(const char *name, const char *package, struct error *err)
{
    char *path = program_in(FOLDERS, name);
    if (path)
        return path;
    error_set(err, "%s is missing; install the package %s", name, package);
    err->number = ENOENT;
    return NULL;
}

int tool_status(const char *const argv[], const char *const environment[], int input_fd,
                int output_fd, int cancel_fd, struct error *err)
{
    AUTO_CLOSE int complaints = memfd_create("complaints", MFD_CLOEXEC);
    if (complaints < 0)
        return error_errno(err, "start %s", argv[0]);
    const int fds[] = { input_fd, output_fd, complaints };
    AUTO_CLOSE int child =
        program_start(&(struct program_start){ argv, environment, fds, 3 }, NULL, err);
    if (child < 0)
        return -1;
    int status = process_finish(child, -1, cancel_fd);
    if (status < 0)
        return error_set(err, "%s was stopped", argv[0]);
    if (status == 0)
        return 0;
    char said[400] = "";
    if (pread(complaints, said, sizeof(said) - 1, 0) <= 0)
        error_set(err, "%s failed without a word", argv[0]);
    else
        error_set(err, "%s failed: %.*s", argv[0], (int)strcspn(said, "\n"), said);
    return status;
}

int tool_run_with(const char *const argv[], const char *const environment[], int input_fd,
                  int output_fd, int cancel_fd, struct error *err)
{
    return tool_status(argv, environment, input_fd, output_fd, cancel_fd, err) ? -1 : 0;
}

int tool_run(const char *const argv[], int input_fd, int output_fd, int cancel_fd,
             struct error *err)
{
    static const char *const environment[] = { "LC_ALL=C", "PATH=" FOLDERS, NULL };
    return tool_run_with(argv, environment, input_fd, output_fd, cancel_fd, err);
}

int tool_ask(const char *const argv[], const char *const environment[], int input_fd, int cancel_fd,
             struct buffer *answer, struct error *err)
{
    AUTO_CLOSE int output = memfd_create("answer", MFD_CLOEXEC);
    if (output < 0)
        return error_errno(err, "start %s", argv[0]);
    if (tool_run_with(argv, environment, input_fd, output, cancel_fd, err) < 0)
        return -1;
    if (lseek(output, 0, SEEK_SET) < 0 || read_all(output, LONGEST_ANSWER, answer) < 0)
        return error_errno(err, "read what %s said", argv[0]);
    return 0;
}
