#include "base/host/git.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include "base/fd.h"
#include "base/host/tool.h"
#include "base/units.h"

#define LONGEST_ANSWER MIB
/* A stranger's settings can include a FIFO, which git would wait on for ever. */
#define PATIENCE_SECONDS 5

/* Where the caller's settings are. */
static const char *const variables[] = { "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL" };

static int ask(const char *git_folder, const char *action, const char *name, struct buffer *answer)
{
    struct error unused;
    AUTO_FREE char *git = tool_find("git", "git", &unused);
    AUTO_CLOSE int output = memfd_create("setting", MFD_CLOEXEC);
    AUTO_STRINGS struct strings environment = { 0 };
    strings_take(&environment, xformat("GIT_DIR=%s", git_folder ? git_folder : "/dev/null"));
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        if (getenv(variables[i]))
            strings_take(&environment, xformat("%s=%s", variables[i], getenv(variables[i])));
    const char *const argv[] = { git, "config", "--null", "--show-scope", action, name, NULL };
    AUTO_CLOSE int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct itimerspec patience = { .it_value.tv_sec = PATIENCE_SECONDS };
    if (!git || output < 0 || timerfd_settime(timer, 0, &patience, NULL) < 0 ||
        tool_run_with(argv, (const char *const *)environment.items, -1, output, timer, &unused) <
            0 ||
        lseek(output, 0, SEEK_SET) < 0 || read_all(output, LONGEST_ANSWER, answer) < 0) {
        errno = is_readable(timer) ? ETIMEDOUT : ENOENT;
        return -1;
    }
    return 0;
}

char *git_setting(const char *git_folder, const char *name)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    if (ask(git_folder, "--get", name, &answer) < 0)
        return NULL;
    size_t scope = strlen(buffer_text(&answer));
    errno = ENOENT;
    return scope < answer.size ? xstrdup(answer.data + scope + 1) : NULL;
}

/* Each is its scope, a NUL, its name, a newline if it has a value, the value, and a NUL. */
int git_settings_each(const char *git_folder, const char *pattern, git_setting_visitor *visit,
                      void *context)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    if (ask(git_folder, "--get-regexp", pattern, &answer) < 0)
        return errno == ETIMEDOUT ? -1 : 0;
    for (char *scope = answer.data, *name, *end = scope + answer.size;
         scope < end && (name = scope + strlen(scope) + 1) < end;) {
        bool is_callers = strcmp(scope, "global") == 0 || strcmp(scope, "system") == 0;
        char *value = name;
        scope = name + strlen(name) + 1;
        strsep(&value, "\n");
        visit(context, name, value ? value : "true", is_callers);
    }
    return 0;
}
