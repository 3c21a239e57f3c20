#include "supervisor/gate/changes/transaction.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/host/staging.h"
#include "base/path.h"
#include "supervisor/gate/changes/attributes.h"
#include "supervisor/gate/git_paths.h"

struct operation {
    const char *path;
    const struct file_state *to;
    struct file_state now;
    enum {
        OPERATION_NONE,
        OPERATION_SET_ATTRIBUTES,
        OPERATION_REPLACE, /* also makes and removes */
    } kind;
    char *draft_folder; /* once its draft is written */
};

struct transaction {
    const struct change_set *set;
    struct work_tree tree;
    int cancel_fd;
    bool rolling_back;
    struct operation *operations; /* one for each change */
};

struct draft_name draft_name(const struct change_set *set, const char *path)
{
    struct draft_name name;
    snprintf(name.text, sizeof(name.text), ".cordon-%.10s-%.24s", set->id.text + 16,
             digest_hex(digest_of(path, strlen(path))).text);
    return name;
}

static int open_folder(struct work_tree tree, const char *path)
{
    return work_tree_open(tree, path, O_PATH | O_DIRECTORY);
}

/* Cuts the path to its parent. False if it has none. */
static bool go_up(char *folder)
{
    char *slash = strrchr(folder, '/');
    bool was_below = *folder;
    *(slash ? slash : folder) = '\0';
    return was_below;
}

static int climb_to_folder(struct work_tree tree, char *path)
{
    int fd = -1;
    while (fd < 0 && go_up(path))
        fd = open_folder(tree, path);
    return fd;
}

int open_nearest_folder(struct work_tree tree, const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);
    return climb_to_folder(tree, folder);
}

void remove_drafts(const struct change_set *set, struct work_tree tree)
{
    VECTOR_EACH (change, &set->changes) {
        struct draft_name name = draft_name(set, change->path);
        AUTO_FREE char *folder = xstrdup(change->path);
        while (go_up(folder)) {
            AUTO_CLOSE int fd = open_folder(tree, folder);
            if (fd >= 0 && unlinkat(fd, name.text, 0) == 0)
                break;
        }
    }
}

static int failed(const struct operation *operation, struct error *err)
{
    if (errno == ECANCELED)
        return error_set(err, "it was interrupted");
    if (errno != EBUSY && errno != ENOTEMPTY && errno != EEXIST)
        return error_errno(err, "%s %s", operation->to->mode ? "write" : "remove", operation->path);
    error_set(err, "%s was edited meanwhile", operation->path);
    err->number = EBUSY;
    return -1;
}

static bool has_same_bytes(const struct file_state *now, const struct file_state *to)
{
    return same_content(now, to) && (!now->hashed || digest_equal(&now->digest, &to->digest));
}

/* A file that has other names is replaced, so that a new mode does not reach them. Between a
 * folder and a file of the same name there is a moment with neither. */
static int choose(const struct transaction *transaction, struct operation *operation,
                  const struct file_state *from)
{
    const struct file_state *now = &operation->now, *to = operation->to;
    if (file_state_read(transaction->tree, operation->path, from, &operation->now) < 0)
        return -1;
    bool is_between = !now->mode && S_ISDIR(from->mode) != S_ISDIR(to->mode);
    if (has_same_bytes(now, to)) {
        bool differs =
            S_ISREG(to->mode) && (now->mode != to->mode || now->modified_ns != to->modified_ns);
        operation->kind = !differs                                   ? OPERATION_NONE
                          : now->names == 1 && now->uid == geteuid() ? OPERATION_SET_ATTRIBUTES
                                                                     : OPERATION_REPLACE;
    } else if (same_content(now, from) || is_between) {
        operation->kind = OPERATION_REPLACE;
    } else if (!transaction->rolling_back) {
        errno = EBUSY;
        return -1;
    }
    return 0;
}

static int set_folder_mode(const struct transaction *transaction, const char *path, mode_t mode)
{
    AUTO_CLOSE int fd = open_folder(transaction->tree, path);
    return fd < 0 ? -1 : chmod(fd_path(fd).text, mode & 07777);
}

/* A folder of the set may be read-only on one side. Its mode is set last. */
static int open_up_folder(const struct transaction *transaction, struct operation *operation)
{
    mode_t mode = operation->now.mode;
    if (!S_ISDIR(mode) || (mode & S_IRWXU) == S_IRWXU)
        return 0;
    return set_folder_mode(transaction, operation->path, mode | S_IRWXU);
}

/* An edit keeps a file's ACL and labels, as far as the caller may set them. */
static void copy_extended_attributes(const struct transaction *transaction, const char *path,
                                     int draft_fd)
{
    AUTO_CLOSE int fd = work_tree_open(transaction->tree, path, O_RDONLY | O_NONBLOCK);
    AUTO_FREE char *attributes = attributes_read(fd);
    attributes_write(draft_fd, attributes);
}

/* Only root can give a file away. For anybody else it becomes their own, as with an editor. */
static mode_t set_owner(int folder_fd, const char *name, const struct file_state *state)
{
    bool as_wanted = !state->has_owner ||
                     fchownat(folder_fd, name, state->uid, state->gid, AT_SYMLINK_NOFOLLOW) == 0;
    return state->mode & (as_wanted || S_ISDIR(state->mode) ? 07777 : 0777);
}

static bool is_wanted(void *context, uint64_t bytes)
{
    (void)bytes;
    return !is_readable(((const struct transaction *)context)->cancel_fd);
}

static int write_draft_file(const struct transaction *transaction,
                            const struct operation *operation, int folder_fd, const char *name)
{
    const struct file_state *to = operation->to;
    struct copy_source source = { transaction->set->data_fd,
                                  to->offset,
                                  to->size,
                                  is_wanted,
                                  (void *)transaction,
                                  transaction->set->is_new ? &to->digest : NULL };
    struct digest digest;
    AUTO_CLOSE int fd = open_beneath(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 || copy_hashed(&source, fd, &digest) < 0)
        return -1;
    errno = EBADMSG;
    if (!to->stored || !digest_equal(&digest, &to->digest))
        return -1;
    if (S_ISREG(operation->now.mode))
        copy_extended_attributes(transaction, operation->path, fd);
    else
        attributes_write(fd, to->attributes);
    return fchmod(fd, set_owner(folder_fd, name, to));
}

static int write_draft(const struct transaction *transaction, struct operation *operation)
{
    const struct file_state *to = operation->to;
    if (operation->kind != OPERATION_REPLACE || !to->mode || S_ISDIR(to->mode) ||
        operation->draft_folder)
        return 0;
    struct draft_name name = draft_name(transaction->set, operation->path);
    operation->draft_folder = xstrdup(operation->path);
    AUTO_CLOSE int folder = climb_to_folder(transaction->tree, operation->draft_folder);
    if (folder < 0 ||
        (to->target ? symlinkat(to->target, folder, name.text)
                    : write_draft_file(transaction, operation, folder, name.text)) < 0)
        return -1;
    if (to->target)
        set_owner(folder, name.text, to);
    return stamp_file(folder, name.text, to->modified_ns);
}

/* Checks a file again just before it is replaced or removed, since its owner may be editing it. */
static int check_unchanged(int parent_fd, const struct operation *operation)
{
    struct stat status;
    if (S_ISDIR(operation->now.mode))
        return 0;
    if (fstatat(parent_fd, path_name(operation->path), &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno != ENOENT)
            return -1;
        errno = EBUSY;
        return operation->now.mode ? -1 : 0;
    }
    errno = EBUSY;
    return file_state_is_current(&operation->now, &status) ? 0 : -1;
}

/* A folder that still holds something stays, unless a file needs its name. */
static int clear_path(const struct transaction *transaction, struct operation *operation)
{
    mode_t now = operation->now.mode, to = operation->to->mode;
    if (operation->kind != OPERATION_REPLACE || !now || (to && S_ISDIR(now) == S_ISDIR(to)))
        return 0;
    AUTO_FREE char *parent_path = path_parent(operation->path);
    AUTO_CLOSE int parent = open_folder(transaction->tree, parent_path);
    if (parent < 0 || check_unchanged(parent, operation) < 0)
        return -1;
    if (unlinkat(parent, path_name(operation->path), S_ISDIR(now) ? AT_REMOVEDIR : 0) < 0)
        return !to && errno == ENOTEMPTY ? 0 : -1;
    file_state_free(&operation->now);
    return 0;
}

static int set_attributes(const struct transaction *transaction, const struct operation *operation,
                          int parent_fd)
{
    AUTO_CLOSE int fd = work_tree_open(transaction->tree, operation->path, O_PATH);
    if (fd < 0 || chmod(fd_path(fd).text, operation->to->mode & 07777) < 0)
        return -1;
    return stamp_file(parent_fd, path_name(operation->path), operation->to->modified_ns);
}

static int fill_path(const struct transaction *transaction, struct operation *operation)
{
    const char *name = path_name(operation->path);
    if (operation->kind == OPERATION_NONE || !operation->to->mode)
        return 0;
    AUTO_FREE char *parent_path = path_parent(operation->path);
    AUTO_CLOSE int parent = work_tree_make_folders(transaction->tree, parent_path, 0777);
    if (parent < 0)
        return -1;
    if (S_ISDIR(operation->to->mode)) {
        if (mkdirat(parent, name, S_IRWXU) < 0)
            return -1;
        AUTO_CLOSE int made =
            operation->to->attributes ? open_beneath(parent, name, O_RDONLY | O_DIRECTORY, 0) : -1;
        attributes_write(made, operation->to->attributes);
        set_owner(parent, name, operation->to);
        return 0;
    }
    if (write_draft(transaction, operation) < 0 || check_unchanged(parent, operation) < 0)
        return -1;
    if (operation->kind == OPERATION_SET_ATTRIBUTES)
        return set_attributes(transaction, operation, parent);
    AUTO_CLOSE int folder = open_folder(transaction->tree, operation->draft_folder);
    return folder < 0
               ? -1
               : renameat(folder, draft_name(transaction->set, operation->path).text, parent, name);
}

/* A new folder keeps the setgid bit that it has from its parent. */
static int close_folder_again(const struct transaction *transaction, struct operation *operation)
{
    const struct file_state *to = S_ISDIR(operation->to->mode) ? operation->to : &operation->now;
    struct stat status;
    if (!S_ISDIR(to->mode))
        return 0;
    AUTO_CLOSE int fd = open_folder(transaction->tree, operation->path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    mode_t mode = (to->mode & 07777) | (to->has_owner ? 0 : status.st_mode & S_ISGID);
    return mode == (status.st_mode & 07777) ? 0 : chmod(fd_path(fd).text, mode);
}

enum order {
    PARENTS_FIRST,
    CONTENTS_FIRST,
};

/* A rollback does all that it can, and reports one failure. An edit of the user's is none. */
static int each(const struct transaction *transaction, enum order order,
                int (*act)(const struct transaction *, struct operation *), struct error *err)
{
    size_t count = transaction->set->changes.count;
    int result = 0;
    for (size_t i = 0; i < count && (result == 0 || transaction->rolling_back); i++) {
        struct operation *operation =
            &transaction->operations[order == PARENTS_FIRST ? i : count - 1 - i];
        if (act(transaction, operation) == 0)
            continue;
        bool in_the_way = errno == EBUSY || errno == ENOTEMPTY || errno == EEXIST ||
                          errno == ENOTDIR || errno == ELOOP;
        if (result == 0 && !(transaction->rolling_back && in_the_way))
            result = failed(operation, err);
        operation->kind = OPERATION_NONE;
    }
    return result;
}

/* A branch, a tag or another work tree may have come to need them. git prunes them if none does. A
 * repository that the set made goes whole. */
static bool stays_at_undo(const struct change_set *set, const struct change *change)
{
    enum git_file kind = git_file_kind(change->path);
    if (change->side[SIDE_BEFORE].mode ||
        (kind != GIT_LOOSE_OBJECT && kind != GIT_PACK && kind != GIT_PACK_INDEX))
        return false;
    AUTO_FREE char *objects = xstrdup(change->path);
    go_up(objects);
    go_up(objects);
    const struct change *folder = change_set_find(set, objects);
    return !folder || folder->side[SIDE_BEFORE].mode;
}

static int survey(struct transaction *transaction, enum side to, struct error *err)
{
    const struct change_set *set = transaction->set;
    transaction->operations = xcalloc(set->changes.count + 1, sizeof(struct operation));
    for (size_t i = 0; i < set->changes.count; i++) {
        const struct change *change = &set->changes.items[i];
        struct operation *operation = &transaction->operations[i];
        *operation = (struct operation){ change->path, &change->side[to] };
        if (to == SIDE_BEFORE && !transaction->rolling_back && stays_at_undo(set, change))
            continue;
        if (choose(transaction, operation, &change->side[!to]) < 0)
            return failed(operation, err);
    }
    return 0;
}

static void transaction_free(struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->set->changes.count; i++) {
        file_state_free(&transaction->operations[i].now);
        free(transaction->operations[i].draft_folder);
    }
    free(transaction->operations);
}

int transaction_run(const struct change_set *set, struct work_tree tree, enum side to,
                    int cancel_fd, struct error *err)
{
    struct transaction transaction = { set, tree, cancel_fd };
    bool done = survey(&transaction, to, err) == 0 &&
                each(&transaction, PARENTS_FIRST, open_up_folder, err) == 0 &&
                each(&transaction, PARENTS_FIRST, write_draft, err) == 0 &&
                each(&transaction, CONTENTS_FIRST, clear_path, err) == 0 &&
                each(&transaction, PARENTS_FIRST, fill_path, err) == 0 &&
                each(&transaction, CONTENTS_FIRST, close_folder_again, err) == 0;
    transaction_free(&transaction);
    return done ? 0 : -1;
}

/* Drafts go first, since they may be what has filled the disk. */
int transaction_roll_back(const struct change_set *set, struct work_tree tree, enum side to,
                          struct error *err)
{
    struct transaction transaction = { set, tree, -1, true };
    remove_drafts(set, tree);
    int result = survey(&transaction, to, err);
    if (result == 0) {
        /* A folder that cannot be made writable was not changed, so there is nothing to roll back
         * in it. */
        struct error ignored;
        each(&transaction, PARENTS_FIRST, open_up_folder, &ignored);
        result |= each(&transaction, CONTENTS_FIRST, clear_path, err);
        result |= each(&transaction, PARENTS_FIRST, fill_path, err);
        remove_drafts(set, tree);
        result |= each(&transaction, CONTENTS_FIRST, close_folder_again, err);
    }
    transaction_free(&transaction);
    return result;
}
