#include "supervisor/workspace/git_settings.h"

#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/host/git.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "base/units.h"

#define SETTINGS_FILE "/etc/gitconfig"
#define LARGEST_LIST MIB

/* Who makes a commit, and all that decides which bytes go into it. */
#define PASSED_ON                                                                                  \
    "^(user[.](name|email)|core[.](autocrlf|eol|excludesfile|attributesfile)|filter[.].+[.]("      \
    "clean|smudge|process|required))$"

static const struct {
    const char *setting, *name, *in_job;
} lists[] = {
    { "core.excludesfile", "ignore", "/etc/git-ignore" },
    { "core.attributesfile", "attributes", "/etc/git-attributes" },
};

/* The job sees other inodes and owners than the index has, so by default git would take every file
 * for changed. And a repack would replace all of the host's objects for the sake of one commit. The
 * gate cannot check a commit graph, and expiring reflogs rewrites those of other worktrees, so it
 * would hold both. */
static const char own_settings[] = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
                                   "[gc]\n\tauto = 0\n\twriteCommitGraph = false\n"
                                   "\treflogExpire = never\n\treflogExpireUnreachable = never\n"
                                   "[maintenance]\n\tauto = false\n";

static const char *const kept_sections[] = { "core", "extensions", "branch", "remote",
                                             "submodule" };
static const char *const kept_names[] = {
    "repositoryformatversion",
    "filemode",
    "bare",
    "worktree",
    "objectformat",
    "refstorage",
    "worktreeconfig",
    "sparsecheckout",
    "symlinks",
    "ignorecase",
    "autocrlf",
    "eol",
    "excludesfile",
    "attributesfile",
    "remote",
    "merge",
    "fetch",
    "url",
    "active",
};

static bool starts_with_word(const char *text, const char *const *words, size_t count)
{
    size_t length = strcspn(text, " \t=]\r");
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == length && strncasecmp(text, words[i], length) == 0)
            return true;
    return false;
}

static void add_quoted(struct buffer *text, const char *value, size_t size)
{
    buffer_add_text(text, "\"");
    for (const char *end = value + size; value < end; value++)
        buffer_format(text, "%s%c", char_in(*value, "\"\\\n") ? "\\" : "",
                      *value == '\n' ? 'n' : *value);
    buffer_add_text(text, "\"");
}

static void add_setting(struct buffer *text, const char *name, const char *value)
{
    const char *first = strchr(name, '.'), *last = strrchr(name, '.');
    buffer_format(text, "[%.*s%s", (int)(first - name), name, first < last ? " " : "");
    if (first < last)
        add_quoted(text, first + 1, (size_t)(last - first - 1));
    buffer_format(text, "]\n\t%s = ", last + 1);
    add_quoted(text, value, strlen(value));
    buffer_add_text(text, "\n");
}

struct passing {
    struct buffer text;
    char *lists[ARRAY_LEN(lists)]; /* where the caller's settings say that each is; or NULL */
};

/* Any other argument could be a password. */
static bool is_plain_command(const char *command)
{
    static const char *const arguments[] = { "clean", "smudge", "filter-process", "--skip", "--",
                                             "%f",    "-m",     "nbstripout" };
    const char *at = command + strcspn(command, " \t=");
    while (*(at += strspn(at, " \t"))) {
        if (!starts_with_word(at, arguments, ARRAY_LEN(arguments)))
            return false;
        at += strcspn(at, " \t=]\r");
    }
    return !secret_find(command, strlen(command));
}

/* A filter that is withheld fails, so that nothing is committed without it. */
static void pass_on(void *context, const char *name, const char *value, bool is_callers)
{
    struct passing *passing = context;
    if (!is_callers && !starts_with(name, "user."))
        return;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        if (strcmp(name, lists[i].setting) != 0)
            continue;
        free(passing->lists[i]);
        passing->lists[i] = xstrdup(value);
        return;
    }
    if (!starts_with(name, "filter.") || ends_with(name, ".required") || is_plain_command(value)) {
        add_setting(&passing->text, name, value);
        return;
    }
    AUTO_FREE char *required = xformat("%.*s.required", (int)(strrchr(name, '.') - name), name);
    add_setting(&passing->text, name, "false");
    add_setting(&passing->text, required, "true");
}

static char *find_list(const char *named, const char *name)
{
    const char *home = getenv("HOME"), *settings = getenv("XDG_CONFIG_HOME");
    if (named && starts_with(named, "~/") && home)
        return path_join(home, named + 2);
    if (named)
        return *named == '/' ? xstrdup(named) : NULL;
    if (settings && *settings)
        return xformat("%s/git/%s", settings, name);
    return home ? xformat("%s/.config/git/%s", home, name) : NULL;
}

/* A line with a credential in it stays behind. */
static void pass_on_list(struct passing *passing, size_t which, struct provisions *provisions)
{
    AUTO_FREE char *path = find_list(passing->lists[which], lists[which].name);
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    AUTO_BUFFER struct buffer text = { 0 };
    if (fd < 0 || read_all(fd, LARGEST_LIST, &text) < 0 || !text.size)
        return;
    struct buffer *copy = provide_file(provisions, lists[which].in_job);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
        if (!secret_find(line, strlen(line)))
            buffer_format(copy, "%s\n", line);
    add_setting(&passing->text, lists[which].setting, lists[which].in_job);
}

int git_provide_settings(const struct project *project, struct provisions *provisions,
                         struct error *err)
{
    struct passing passing = { 0 };
    struct error cause;
    /* A folder that is no repository does without them. */
    if (git_settings_each(project->git_folder, NULL, PASSED_ON, pass_on, &passing, &cause) < 0 &&
        project->git_folder)
        return error_set(err, "cannot use your git settings: %s", cause.text);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        pass_on_list(&passing, i, provisions);
        free(passing.lists[i]);
    }
    buffer_format(provide_file(provisions, SETTINGS_FILE), "%s%s", own_settings,
                  buffer_text(&passing.text));
    buffer_free(&passing.text);
    /* A git from another prefix would look for the file there. */
    strings_add(&provisions->variables, "GIT_CONFIG_SYSTEM=" SETTINGS_FILE);
    return 0;
}

static void add_without_login(struct buffer *kept, const char *line)
{
    const char *scheme = strstr(line, "://"), *at = scheme ? strrchr(scheme, '@') : NULL;
    if (at)
        buffer_add(kept, line, (size_t)(scheme - line) + strlen("://"));
    line = at ? at + 1 : line;
    buffer_format(kept, "%.*s\n", (int)strcspn(line, "?#;\\"), line);
}

void git_strip_settings(const char *text, size_t size, struct buffer *kept)
{
    AUTO_FREE char *lines = xstrndup(text, size);
    bool in_kept_section = false;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        char *start = line + strspn(line, " \t"), *end = strchr(start, ']');
        if (*start == '[') {
            in_kept_section = end && !strchr(start, '@') &&
                              starts_with_word(start + 1, kept_sections, ARRAY_LEN(kept_sections));
            if (in_kept_section)
                buffer_format(kept, "%.*s\n", (int)(end + 1 - start), start);
        } else if (in_kept_section && starts_with_word(start, kept_names, ARRAY_LEN(kept_names))) {
            add_without_login(kept, line);
        }
    }
}
