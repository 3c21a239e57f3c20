#include "base/host/git.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include "base/fd.h"
#include "base/host/tool.h"

#define LONGEST_VALUE 4096
/* A stranger's settings can include a FIFO, which git would wait on for ever. */
#define PATIENCE_SECONDS 5

/* Where the caller's settings are. */
static const char *const variables[] = { "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL" };

char *git_setting(const char *git_folder, const char *name)
{
    struct error unused;
    AUTO_FREE char *git = tool_find("git", "git", &unused);
    AUTO_CLOSE int output = memfd_create("setting", MFD_CLOEXEC);
    AUTO_STRINGS struct strings environment = { 0 };
    strings_take(&environment, xformat("GIT_DIR=%s", git_folder ? git_folder : "/dev/null"));
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        if (getenv(variables[i]))
            strings_take(&environment, xformat("%s=%s", variables[i], getenv(variables[i])));
    const char *const argv[] = { git, "config", "--null", "--get", name, NULL };
    char value[LONGEST_VALUE + 1] = "";
    AUTO_CLOSE int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct itimerspec patience = { .it_value.tv_sec = PATIENCE_SECONDS };
    if (!git || output < 0 || timerfd_settime(timer, 0, &patience, NULL) < 0 ||
        tool_run_with(argv, (const char *const *)environment.items, -1, output, timer, &unused) <
            0 ||
        pread(output, value, LONGEST_VALUE, 0) <= 0) {
        errno = is_readable(timer) ? ETIMEDOUT : ENOENT;
        return NULL;
    }
    return xstrdup(value);
}
