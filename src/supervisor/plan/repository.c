/* Finds the git repository of a project. The project may be a stranger's, and its .git file could
 * name any repository on this machine. So one outside it is used only if it names the project too.
 */
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/formats/git_index.h"
#include "base/host/git.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/plan/project.h"

#define LONGEST_POINTER 8192

/* A relative path starts from `folder`. NULL if nothing is there. */
static char *resolve_from(const char *folder, const char *path)
{
    AUTO_FREE char *joined = *path == '/' ? xstrdup(path) : path_join(folder, path);
    return *path ? realpath(joined, NULL) : NULL;
}

/* The path on the first line of a file, after `label`; or NULL. */
static char *follow_pointer(const char *folder, const char *name, const char *label)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_CLOSE int fd = open_canonical(path, O_RDONLY | O_NONBLOCK);
    AUTO_BUFFER struct buffer text = { 0 };
    if (fd < 0 || read_all(fd, LONGEST_POINTER, &text) < 0 ||
        !starts_with(buffer_text(&text), label))
        return NULL;
    const char *start = buffer_text(&text) + strlen(label);
    AUTO_FREE char *line = xstrndup(start, strcspn(start, "\r\n"));
    return resolve_from(folder, line);
}

/* A linked worktree's folder lies in REPOSITORY/worktrees, and names the worktree's .git file. */
static char *repository_of_worktree(const char *git_folder, const char *top)
{
    AUTO_FREE char *pointer = path_join(top, GIT_NAME), *above = path_parent(git_folder);
    AUTO_FREE char *named = follow_pointer(git_folder, "gitdir", "");
    AUTO_FREE char *common = follow_pointer(git_folder, "commondir", "");
    AUTO_FREE char *expected = path_parent(above);
    bool agrees = named && common && !strcmp(named, pointer) && !strcmp(common, expected) &&
                  !strcmp(path_name(above), "worktrees");
    return agrees ? xstrdup(common) : NULL;
}

/* A submodule's folder names its work tree in a setting. */
static char *repository_of_submodule(const char *git_folder, const char *top)
{
    AUTO_FREE char *setting = git_setting(git_folder, "core.worktree");
    AUTO_FREE char *named = setting ? resolve_from(git_folder, setting) : NULL;
    return named && strcmp(named, top) == 0 ? xstrdup(git_folder) : NULL;
}

/* Fails if `top` has a .git file that leads to a repository which does not know it. */
static int follow_git_name(struct project *found, struct error *err)
{
    AUTO_FREE char *name = path_join(found->top, GIT_NAME);
    struct stat status;
    if (lstat(name, &status) < 0)
        return 0;
    found->git_folder =
        S_ISDIR(status.st_mode) ? xstrdup(name) : follow_pointer(found->top, GIT_NAME, "gitdir: ");
    if (!found->git_folder || S_ISDIR(status.st_mode) || strcmp(found->git_folder, found->top) == 0)
        return 0;
    /* One inside it, under another name, is taken apart too, so that the gate knows it as .git. */
    if (path_within(found->git_folder, found->top)) {
        found->repository = xstrdup(found->git_folder);
        return 0;
    }
    if (!(found->repository = repository_of_worktree(found->git_folder, found->top)) &&
        !(found->repository = repository_of_submodule(found->git_folder, found->top)))
        return error_set(err,
                         "its " GIT_NAME " file names %s, which does not name it back; if you "
                         "trust it, run git worktree repair there, or set core.worktree",
                         found->git_folder);
    return 0;
}

static void add_path(void *paths, const char *path, struct cursor id)
{
    (void)id;
    strings_add(paths, path);
}

/* A split index keeps most of its entries in a second file. */
void project_each_tracked(const struct project *project, git_entry_visitor *visit, void *context)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(AT_FDCWD, project->git_folder);
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        if (strcmp(entry->d_name, "index") != 0 && !starts_with(entry->d_name, "sharedindex."))
            continue;
        AUTO_BUFFER struct buffer index = { 0 };
        AUTO_CLOSE int fd = open_beneath(dirfd(folder), entry->d_name, O_RDONLY | O_NONBLOCK, 0);
        if (fd >= 0 && read_all(fd, GIT_LARGEST_INDEX, &index) == 0)
            git_index_list(index.data, index.size, visit, context);
    }
}

void project_list_tracked(const struct project *project, struct strings *paths)
{
    project_each_tracked(project, add_path, paths);
}

static bool tracks_any_of(const struct project *project)
{
    AUTO_STRINGS struct strings tracked = { 0 };
    project_list_tracked(project, &tracked);
    VECTOR_EACH (path, &tracked)
        if (path_within(*path, project->part))
            return true;
    return false;
}

static char *nearest_work_tree(const char *folder)
{
    char *top = xstrdup(folder);
    for (char *end = top + strlen(top); end && end > top; end = strrchr(top, '/')) {
        *end = '\0';
        AUTO_FREE char *name = path_join(top, GIT_NAME);
        if (faccessat(AT_FDCWD, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return top;
    }
    free(top);
    return xstrdup(folder);
}

/* A repository above counts only if it tracks the folder, and could be a project itself: that of a
 * home folder's settings does not. */
int project_find_repository(struct project *project, const char *state_folder, struct error *err)
{
    struct project found = { .top = nearest_work_tree(project->top) };
    found.part = xstrdup(path_below(project->top, found.top));
    int result = follow_git_name(&found, err);
    if (result == 0 && found.repository)
        result = place_vet(found.repository, state_folder, err);
    bool is_unrelated = *found.part && (result < 0 || !found.git_folder || !tracks_any_of(&found) ||
                                        place_vet(found.top, state_folder, err) < 0);
    if (is_unrelated) {
        *err = (struct error){ 0 };
        project_free(&found);
        project->part = xstrdup("");
        return 0;
    }
    found.given = project->given;
    found.why = project->why;
    free(project->top);
    *project = found;
    return result;
}
