#include "supervisor/workspace/git_settings.h"

#include <errno.h>
#include <string.h>

#include "base/host/git.h"
#include "base/text.h"

#define SETTINGS_FILE "/etc/gitconfig"

/* The job sees other inodes and owners than the index has, so by default git would read every file
 * again. And a repack would replace all of the host's objects for the sake of one commit. The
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
    "remote",
    "merge",
    "fetch",
    "url",
    "active",
};

static void add_quoted(struct buffer *text, const char *name, const char *value)
{
    buffer_format(text, "\t%s = \"", name);
    for (; *value; value++)
        buffer_format(text, "%s%c", char_in(*value, "\"\\\n") ? "\\" : "",
                      *value == '\n' ? 'n' : *value);
    buffer_add_text(text, "\"\n");
}

int git_provide_settings(const struct project *project, struct provisions *provisions,
                         struct error *err)
{
    static const char *const names[] = { "name", "email" };
    struct buffer *text = provide_file(provisions, SETTINGS_FILE);
    buffer_format(text, "%s[user]\n", own_settings);
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *name = xformat("user.%s", names[i]);
        AUTO_FREE char *value = git_setting(project->git_folder, name);
        if (!value && errno == ETIMEDOUT)
            return error_set(
                err, "git does not finish reading the project's settings; see what they include");
        if (value)
            add_quoted(text, names[i], value);
    }
    /* A git from another prefix would look for the file there. */
    strings_add(&provisions->variables, "GIT_CONFIG_SYSTEM=" SETTINGS_FILE);
    return 0;
}

static bool starts_with_word(const char *text, const char *const *words, size_t count)
{
    size_t length = strcspn(text, " \t=]\r");
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == length && strncasecmp(text, words[i], length) == 0)
            return true;
    return false;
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
