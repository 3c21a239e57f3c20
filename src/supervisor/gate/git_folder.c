/* What a change does to a repository, where only the destination or the rest of the change set can
 * tell. */
#include <errno.h>

#include "base/fd.h"
#include "base/host/git.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/gate/git_paths.h"
#include "supervisor/gate/steps.h"

#define WORKTREES GIT_NAME "/worktrees"

/* The outputs and removals that have .git in their paths, by path. */
struct git_changes {
    struct output **items;
    size_t count, capacity;
};

static int by_path(const void *first, const void *second)
{
    return strcmp((*(struct output *const *)first)->path, (*(struct output *const *)second)->path);
}

static void gather(struct git_changes *changes, const struct outputs *outputs)
{
    VECTOR_EACH (output, outputs)
        if (strcasestr(output->path, GIT_NAME))
            *VECTOR_ADD(changes) = output;
}

/* There must be a change to search among. */
static struct output *find(const struct git_changes *changes, const char *path)
{
    struct output wanted = { .path = (char *)path }, *key = &wanted;
    struct output **found = bsearch(&key, changes->items, changes->count, sizeof(void *), by_path);
    return found ? *found : NULL;
}

static bool destination_has(const struct gate_order *order, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_CLOSE int fd = work_tree_open(gate_destination(order), path, O_PATH | O_NOFOLLOW);
    return fd >= 0;
}

/* The text of a short file, or NULL. It notes the digest, so only these bytes can be released. */
static char *read_short(const struct gate_order *order, struct output *output)
{
    char text[PATH_MAX];
    struct copy_source source;
    AUTO_CLOSE int opened = -1;
    if (!output || !S_ISREG(output->mode) || output->size >= sizeof(text) || output->refused ||
        !find_source(order, output, &source, &opened) ||
        pread(source.fd, text, output->size, (off_t)source.offset) != (ssize_t)output->size ||
        memchr(text, '\0', output->size))
        return NULL;
    struct digest digest = digest_of(text, output->size);
    if (output->hashed && !digest_equal(&digest, &output->digest))
        return NULL;
    output->digest = digest;
    output->hashed = true;
    return xstrndup(text, output->size);
}

static bool says(const struct gate_order *order, struct output *output, const char *wanted)
{
    AUTO_FREE char *text = read_short(order, output);
    return text && strcmp(text, wanted) == 0;
}

static void allow_pointer(struct output *output)
{
    VECTOR_EACH (finding, &output->findings)
        finding->allowed |= finding->kind == FINDING_AUTORUN;
}

/* `git worktree add` writes two files that name each other. They pass if both are in the project.
 */
static void judge_worktree(const struct gate_order *order, const struct git_changes *changes,
                           struct output *back)
{
    const struct project *project = order->project;
    AUTO_FREE char *text = read_short(order, back), *own = path_parent(back->path);
    if (!text || !ends_with(text, "/" GIT_NAME "\n"))
        return;
    text[strlen(text) - 1] = '\0';
    const char *path = path_below(text, project->top);
    struct output *pointer = path && !git_holds(path) ? find(changes, path) : NULL;
    AUTO_FREE char *repository =
        project->repository ? xstrdup(project->repository) : path_join(project->top, GIT_NAME);
    AUTO_FREE char *wanted = xformat("gitdir: %s/worktrees/%s\n", repository, path_name(own));
    /* git drops blanks from the end of the line, and would then read another folder. */
    if (pointer && !strpbrk(path_name(own), " \t") && says(order, pointer, wanted)) {
        allow_pointer(pointer);
        allow_pointer(back);
    }
}

static void judge_pointer(const struct gate_order *order, const struct git_changes *changes,
                          struct output *output)
{
    const char *below = path_below(output->path, WORKTREES);
    const char *name = below ? strchr(below, '/') : NULL;
    if (name && strcmp(name, "/gitdir") == 0)
        judge_worktree(order, changes, output);
    else if (name && strcmp(name, "/commondir") == 0 && says(order, output, "../..\n"))
        allow_pointer(output);
}

/* Adds where the path leads, if that is in the work tree. It need not exist yet. */
static void add_place(struct strings *places, const char *top, const char *from, const char *path)
{
    AUTO_FREE char *joined = *path == '/' ? xstrdup(path) : path_join(from, path);
    AUTO_FREE char *real = realpath(joined, NULL), *normal = path_normal(joined);
    const char *below = real || normal ? path_below(real ? real : normal, top) : NULL;
    if (below && *below && !git_holds(below))
        strings_add(places, below);
}

/* These matter where the hooks lie at the top of the work tree, among all the other files. */
// clang-format off
static const char *const hook_names[] = {
    "applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist",
    "p4-pre-submit", "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit",
    "post-index-change", "post-merge", "post-receive", "post-rewrite", "post-update",
    "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase",
    "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
    "reference-transaction", "sendemail-validate", "update",
};
// clang-format on

static void add_hooks(struct strings *places, const char *top, const char *named)
{
    AUTO_FREE char *hooks = *named == '/' ? xstrdup(named) : path_join(top, named);
    AUTO_FREE char *real = realpath(hooks, NULL);
    if (real && strcmp(real, top) == 0) {
        for (size_t i = 0; i < ARRAY_LEN(hook_names); i++) {
            strings_add(places, hook_names[i]);
            add_place(places, top, top, hook_names[i]);
        }
        return;
    }
    add_place(places, top, "/", hooks);
    AUTO_CLOSEDIR DIR *folder = folder_open(AT_FDCWD, hooks);
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (entry->d_type != DT_REG)
            add_place(places, top, hooks, entry->d_name);
}

/* A repository may keep its hooks, or more of its settings, among the project's files. */
static int list_places_that_run(const struct project *project, struct strings *places,
                                struct error *err)
{
    const char *repository = project->repository ? project->repository : project->git_folder;
    struct git_places named = { 0 };
    int result = git_list_places(project->git_folder, repository, &named, err);
    strings_take(&named.hooks, path_join(repository, "hooks"));
    VECTOR_EACH (file, &named.settings)
        add_place(places, project->top, "/", *file);
    VECTOR_EACH (hooks, &named.hooks)
        add_hooks(places, project->top, *hooks);
    git_places_free(&named);
    return result;
}

static void judge_places_that_run(const struct gate_order *order, struct outputs *outputs)
{
    AUTO_STRINGS struct strings places = { 0 };
    AUTO_FREE char *doubt = NULL;
    struct error err;
    if (list_places_that_run(order->project, &places, &err) < 0) {
        doubt = xformat("git's settings could not be read, and may have it run: %s", err.text);
        strings_add(&places, "");
    }
    VECTOR_EACH (place, &places)
        VECTOR_EACH (output, outputs)
            if (!S_ISDIR(output->mode) && !output_has(output, FINDING_AUTORUN) &&
                (path_within(output->path, *place) ||
                 (output->target && path_within(*place, output->path))))
                output_find(output, order->rules, FINDING_AUTORUN, "%s",
                            **place ? "this repository has git run it, or read settings from it"
                                    : doubt);
}

/* A bare repository that the destination has already can have any name. */
static void judge_in_bare(const struct gate_order *order, struct output *output)
{
    static const char *const names[] = { "config", "config.worktree", "commondir" };
    AUTO_FREE char *folder = path_parent(output->path), *above = path_parent(folder);
    bool is_hook = strcmp(path_name(folder), "hooks") == 0, is_read = is_hook;
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        is_read |= strcmp(path_name(output->path), names[i]) == 0;
    if (is_read && !S_ISDIR(output->mode) &&
        destination_has(order, is_hook ? above : folder, "HEAD"))
        output_find(output, order->rules, FINDING_AUTORUN,
                    "a hook or the settings of a bare git repository");
}

/* Without its settings, a repository loses what they switched off, and its remotes can be made
 * anew. */
static void judge_loss(const struct gate_order *order, const struct git_changes *changes,
                       struct output *output)
{
    if (git_file_kind(output->path) != GIT_CONFIG || strstr(output->path, "/refs/") ||
        !output->ancestry || !S_ISREG(output->ancestry->input.mode))
        return;
    AUTO_FREE char *folder = path_parent(output->path), *head = path_join(folder, "HEAD");
    const struct output *new_head = find(changes, head);
    if (new_head ? new_head->mode : destination_has(order, folder, "HEAD"))
        output_find(output, order->rules, FINDING_AUTORUN, "it removes a repository's settings");
}

/* As when a set is applied again, since an undo leaves git's objects. */
static bool is_there_already(const struct gate_order *order, const struct output *output)
{
    AUTO_FILE_STATE struct file_state there = { 0 };
    return output->hashed &&
           file_state_read(gate_destination(order), output->path, NULL, &there) == 0 &&
           there.hashed && digest_equal(&there.digest, &output->digest);
}

/* The inspector checks an index against the new pack that comes with it. git names a pack by its
 * bytes, so it never changes one. */
static void judge_pack(const struct gate_order *order, const struct git_changes *changes,
                       struct output *output)
{
    enum git_file kind = git_file_kind(output->path);
    if ((kind != GIT_PACK && kind != GIT_PACK_INDEX) || is_there_already(order, output))
        return;
    AUTO_FREE char *pack =
        xformat("%.*s.pack", (int)(strrchr(output->path, '.') - output->path), output->path);
    const struct output *its_pack = find(changes, pack);
    if (destination_has(order, "", pack) || destination_has(order, "", output->path))
        output_find(output, order->rules, FINDING_AUTORUN, "it replaces objects that git has");
    else if (!its_pack || !S_ISREG(its_pack->mode))
        output_find(output, order->rules, FINDING_AUTORUN,
                    "the index of a git pack that does not come with it");
}

void judge_git_folders(const struct gate_order *order, struct gate_result *result)
{
    const struct project *project = order->in_place ? order->project : NULL;
    struct git_changes changes = { 0 };
    gather(&changes, &result->outputs);
    gather(&changes, &result->removals);
    VECTOR_SORT(&changes, by_path);
    VECTOR_EACH (change, &changes) {
        if (!S_ISREG((*change)->mode)) {
            judge_loss(order, &changes, *change);
            continue;
        }
        judge_pack(order, &changes, *change);
        if (project)
            judge_pointer(order, &changes, *change);
    }
    free(changes.items);
    VECTOR_EACH (output, &result->outputs)
        if (!git_holds(output->path))
            judge_in_bare(order, output);
    if (project && project->git_folder)
        judge_places_that_run(order, &result->outputs);
}
