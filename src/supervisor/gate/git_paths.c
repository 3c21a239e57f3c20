#include "supervisor/gate/git_paths.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"

/* From a git folder. The first row that fits counts. */
static const struct {
    const char *pattern;
    enum git_file kind;
} files[] = {
    { "config", GIT_CONFIG },
    { "config.worktree", GIT_CONFIG },
    { "rebase-merge/git-rebase-todo", GIT_STEPS },
    { "rebase-merge/done", GIT_STEPS },
    { "sequencer/todo", GIT_STEPS },
    { "sequencer/opts", GIT_CONFIG },
    { "rebase-apply/apply-opt", GIT_OPTIONS },
    { "rebase-*/strategy", GIT_STRATEGY },
    { "index", GIT_INDEX },
    { "sharedindex.*", GIT_INDEX },
    { "packed-refs", GIT_PACKED_REFS },
    { "objects/[0-9a-f][0-9a-f]/[0-9a-f]*", GIT_LOOSE_OBJECT },
    { "objects/pack/*.pack", GIT_PACK },
    { "objects/pack/*.idx", GIT_PACK_INDEX },
};

bool git_holds(const char *path)
{
    return strcasestr(path, ".git/");
}

static enum git_file kind_in_folder(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (fnmatch(files[i].pattern, path, FNM_PATHNAME | FNM_CASEFOLD) == 0)
            return files[i].kind;
    return GIT_OTHER;
}

/* A submodule's name may have slashes, so any folder under `modules` may be its git folder. */
static enum git_file kind_below(const char *path)
{
    enum git_file kind = kind_in_folder(path);
    bool has_more =
        strncasecmp(path, "modules/", 8) == 0 || strncasecmp(path, "worktrees/", 10) == 0;
    while (!kind && has_more && (path = strchr(path, '/')))
        kind = kind_in_folder(++path);
    return kind;
}

enum git_file git_file_kind(const char *path)
{
    enum git_file kind = GIT_OTHER;
    while (!kind && (path = strcasestr(path, ".git/")))
        kind = kind_below(path += strlen(".git/"));
    return kind;
}

bool git_is_stray_head(const char *path)
{
    return strcasecmp(path_name(path), "HEAD") == 0 && !glob_matches(".git", path);
}
