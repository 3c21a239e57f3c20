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
#define STATUS_NOT_SET 1
/* From a git before 2.26, which cannot say whose a setting is. */
#define STATUS_USAGE 129

/* Where the caller's settings are. */
static const char *const variables[] = { "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL" };

static int ask(const char *git_folder, const char *file, const char *action, const char *name,
               struct buffer *answer, struct error *err)
{
    AUTO_FREE char *git = tool_find("git", "git", err);
    if (!git)
        return GIT_IS_MISSING;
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
    if (output < 0 || timerfd_settime(timer, 0, &patience, NULL) < 0)
        return error_errno(err, "start git");
    int status = tool_status(argv, (const char *const *)environment.items, -1, output, timer, err);
    if (status < 0 && is_readable(timer))
        return error_set(err, "git does not finish reading them; see what they include");
    if (status == STATUS_USAGE) {
        error_set(err, "git is older than 2.26");
        return GIT_IS_MISSING;
    }
    if (status)
        return status == STATUS_NOT_SET ? 0 : -1;
    if (lseek(output, 0, SEEK_SET) < 0 || read_all(output, LONGEST_ANSWER, answer) < 0)
        return error_errno(err, "read what git said");
    return 0;
}

char *git_setting(const char *git_folder, const char *name)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    struct error unused;
    if (ask(git_folder, NULL, "--get", name, &answer, &unused) < 0)
        return NULL;
    size_t scope = strlen(buffer_text(&answer));
    return scope < answer.size ? xstrdup(answer.data + scope + 1) : NULL;
}

/* Each is its scope, a NUL, its name, a newline if it has a value, the value, and a NUL. */
int git_settings_each(const char *git_folder, const char *file, const char *pattern,
                      git_setting_visitor *visit, void *context, struct error *err)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    int result = ask(git_folder, file, "--get-regexp", pattern, &answer, err);
    if (result)
        return result;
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

struct survey {
    struct git_places *places;
    const char *from; /* the file that is being read; or NULL for all of the settings */
    bool includes_any, has_read_repository;
};

/* A relative path stays so if `folder` is empty, and is left out if that is NULL. */
static void add_path(struct strings *paths, const char *folder, const char *value)
{
    const char *home = getenv("HOME");
    AUTO_FREE char *path = starts_with(value, "~/") && home        ? path_join(home, value + 2)
                           : *value == '/' || (folder && !*folder) ? xstrdup(value)
                           : folder                                ? path_join(folder, value)
                                                                   : NULL;
    VECTOR_EACH (known, paths)
        if (path && strcmp(*known, path) == 0)
            return;
    if (path)
        strings_add(paths, path);
}

static void note_place(void *context, const char *name, const char *value, bool is_callers)
{
    struct survey *survey = context;
    AUTO_FREE char *folder = survey->from ? path_parent(survey->from) : NULL;
    survey->has_read_repository |= !is_callers;
    if (strcmp(name, "core.hookspath") == 0 && *value) {
        add_path(&survey->places->hooks, "", value);
    } else if (starts_with(name, "include")) {
        survey->includes_any = true;
        add_path(&survey->places->settings, folder, value);
    }
}

static bool may_name_a_place(const char *file)
{
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 || read_all(fd, LONGEST_ANSWER, &text) < 0 ||
           strcasestr(buffer_text(&text), "hookspath") ||
           strcasestr(buffer_text(&text), "[include");
}

/* git leaves out the files whose condition does not hold now, and all of a repository that is too
 * new for it, so then each file is asked about alone. */
int git_list_places(const char *git_folder, const char *repository, struct git_places *places,
                    struct error *err)
{
    static const char pattern[] =
        "^(include(if[.].*)?[.]path|core[.](hookspath|repositoryformatversion))$";
    struct survey survey = { places };
    struct strings *files = &places->settings;
    int result = git_settings_each(git_folder, NULL, pattern, note_place, &survey, err);
    if (result < 0)
        return -1;
    if (survey.has_read_repository && !survey.includes_any)
        return 0;
    strings_take(files, path_join(repository, "config"));
    strings_take(files, path_join(git_folder, "config.worktree"));
    for (size_t i = 0; i < files->count; i++) {
        survey.from = files->items[i];
        if (i >= MOST_INCLUDED)
            return error_set(err, "they include more than %d files", MOST_INCLUDED);
        if (access(survey.from, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
            continue;
        if (result == GIT_IS_MISSING
                ? may_name_a_place(survey.from)
                : git_settings_each(NULL, survey.from, pattern, note_place, &survey, err) != 0)
            return -1;
    }
    return 0;
}

void git_places_free(struct git_places *places)
{
    strings_free(&places->settings);
    strings_free(&places->hooks);
}
