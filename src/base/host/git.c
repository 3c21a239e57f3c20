#include "base/host/git.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include "base/fd.h"
#include "base/host/tool.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

#define LONGEST_ANSWER MIB
#define MOST_INCLUDED 100
/* A stranger's settings can include a FIFO, which git would wait on for ever. */
#define PATIENCE_SECONDS 5

/* Where the caller's settings are. */
static const char *const variables[] = { "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL" };

static int ask(const char *git_folder, const char *file, const char *action, const char *name,
               struct buffer *answer)
{
    struct error unused;
    AUTO_FREE char *git = tool_find("git", "git", &unused);
    AUTO_CLOSE int output = memfd_create("setting", MFD_CLOEXEC);
    AUTO_STRINGS struct strings environment = { 0 };
    strings_take(&environment, xformat("GIT_DIR=%s", git_folder ? git_folder : "/dev/null"));
    if (file)
        strings_take(&environment, xformat("GIT_CONFIG=%s", file));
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
    if (ask(git_folder, NULL, "--get", name, &answer) < 0)
        return NULL;
    size_t scope = strlen(buffer_text(&answer));
    errno = ENOENT;
    return scope < answer.size ? xstrdup(answer.data + scope + 1) : NULL;
}

/* Each is its scope, a NUL, its name, a newline if it has a value, the value, and a NUL. */
int git_settings_each(const char *git_folder, const char *file, const char *pattern,
                      git_setting_visitor *visit, void *context)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    if (ask(git_folder, file, "--get-regexp", pattern, &answer) < 0)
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

struct inclusion {
    struct strings *files;
    const char *from; /* the file that is being read; or NULL for all of the settings */
    bool has_any;
};

static void note_included(void *context, const char *name, const char *value, bool is_callers)
{
    struct inclusion *inclusion = context;
    const char *home = getenv("HOME");
    AUTO_FREE char *folder = inclusion->from ? path_parent(inclusion->from) : NULL;
    (void)name;
    (void)is_callers;
    inclusion->has_any = true;
    AUTO_FREE char *path = *value == '/'                      ? xstrdup(value)
                           : starts_with(value, "~/") && home ? path_join(home, value + 2)
                           : folder                           ? path_join(folder, value)
                                                              : NULL;
    VECTOR_EACH (known, inclusion->files)
        if (path && strcmp(*known, path) == 0)
            return;
    if (path)
        strings_add(inclusion->files, path);
}

/* git would leave out the files whose condition does not hold now, so each is asked about alone. */
int git_list_included(const char *git_folder, const char *repository, struct strings *files)
{
    static const char pattern[] = "^include(if[.].*)?[.]path$";
    struct inclusion inclusion = { files };
    if (git_settings_each(git_folder, NULL, pattern, note_included, &inclusion) < 0)
        return -1;
    if (!inclusion.has_any)
        return 0;
    strings_take(files, path_join(repository, "config"));
    strings_take(files, path_join(git_folder, "config.worktree"));
    for (size_t i = 0; i < files->count; i++) {
        inclusion.from = files->items[i];
        if (i >= MOST_INCLUDED ||
            (access(inclusion.from, F_OK) == 0 &&
             git_settings_each(NULL, inclusion.from, pattern, note_included, &inclusion) < 0))
            return -1;
    }
    return 0;
}
