#include <errno.h>
#include <stdio.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/boundary/channel/steps.h"
#include "supervisor/boundary/channel/tree.h"

struct draft {
    char name[32];
};

static struct draft draft_of_this_process(void)
{
    struct draft draft;
    snprintf(draft.name, sizeof(draft.name), ".cordon-put-%d", getpid());
    return draft;
}

#define MOST_STAMPS 8

struct tree_receiver tree_receiver_new(int folder_fd, enum tree_mode mode)
{
    return (struct tree_receiver){ folder_fd, mode, .parent_fd = -1, .file_fd = -1 };
}

static int open_parent(const struct tree_receiver *receiver, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    if (receiver->mode == TREE_ADDS)
        return open_beneath(receiver->folder_fd, parent, O_PATH | O_DIRECTORY, 0);
    return openat(receiver->folder_fd, *parent ? parent : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* The times are set last, since the gate takes any later change for a write of the job's. */
static int place(const struct tree_receiver *receiver, uint64_t modified_ns)
{
    const char *name = path_name(receiver->path);
    int parent = receiver->parent_fd;
    if (receiver->mode == TREE_REPLACES &&
        renameat(parent, draft_of_this_process().name, parent, name) < 0)
        return -1;
    /* Linux 6.1's tmpfs reads the clock again for the change time, and it may have ticked. */
    for (int tries = 0; tries < MOST_STAMPS; tries++) {
        struct stat status;
        if (stamp_file(parent, name, modified_ns) < 0 ||
            fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return -1;
        if (!written_since_stamp(&status))
            break;
    }
    return 0;
}

/* A folder that is there already stays as it is. */
static int make_folder(struct tree_receiver *receiver, const char *name, mode_t mode)
{
    if (mkdirat(receiver->parent_fd, name, 0700) < 0)
        return errno == EEXIST ? 0 : -1;
    if (!(mode & S_IWUSR))
        *VECTOR_ADD(&receiver->read_only) =
            (struct read_only_folder){ xstrdup(receiver->path), mode };
    return fchmodat(receiver->parent_fd, name, (mode & 07777) | 0700, 0);
}

static int make_entry(struct tree_receiver *receiver, const struct step_header *header,
                      const char *second)
{
    struct draft draft =
        receiver->mode == TREE_REPLACES ? draft_of_this_process() : (struct draft){ 0 };
    const char *name = path_name(receiver->path), *first_name = *draft.name ? draft.name : name;
    int parent = receiver->parent_fd;
    if (header->kind == STEP_TREE_FOLDER)
        return make_folder(receiver, name, header->flags);
    if (header->kind == STEP_TREE_SYMLINK)
        return symlinkat(second, parent, first_name) < 0 ? -1 : place(receiver, header->number);
    if (header->kind == STEP_TREE_HARD_LINK) {
        AUTO_CLOSE int other = open_parent(receiver, second);
        return other < 0 ? -1 : linkat(other, path_name(second), parent, name, 0);
    }
    if (header->kind == STEP_TREE_FILE) {
        receiver->file_fd =
            openat(parent, first_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (receiver->file_fd < 0)
            return -1;
        return header->number ? ftruncate(receiver->file_fd, (off_t)header->number) : 0;
    }
    errno = EPROTO;
    if (header->kind != STEP_TREE_SPECIAL || !(S_ISFIFO(header->flags) || S_ISSOCK(header->flags)))
        return -1;
    return mknodat(parent, name, header->flags & (S_IFMT | 0777), 0);
}

static int finish_file(struct tree_receiver *receiver, const struct step_header *header)
{
    static const struct timespec long_ago[2] = { { 0 }, { .tv_nsec = UTIME_OMIT } };
    AUTO_CLOSE int fd = take_fd(&receiver->file_fd);
    if (fchmod(fd, header->flags & 07777) < 0 || place(receiver, header->number) < 0)
        return -1;
    return header->flags & TREE_WRITTEN ? futimens(fd, long_ago) : 0;
}

static int close_folders(const struct tree_receiver *receiver)
{
    VECTOR_EACH (folder, &receiver->read_only) {
        AUTO_CLOSE int fd =
            open_beneath(receiver->folder_fd, folder->path, O_RDONLY | O_DIRECTORY, 0);
        if (fchmod(fd, (folder->mode & 07777) | 0500) < 0)
            return -1;
    }
    return 0;
}

int tree_receiver_take(struct tree_receiver *receiver, const struct step_header *header,
                       const char *first, const char *second)
{
    errno = EPROTO;
    if ((receiver->file_fd >= 0) !=
        (header->kind == STEP_TREE_DATA || header->kind == STEP_TREE_FILE_END))
        return -1;
    if (header->kind == STEP_TREE_END)
        return close_folders(receiver);
    if (header->kind == STEP_TREE_FILE_END)
        return finish_file(receiver, header);
    if (header->kind == STEP_TREE_DATA)
        return lseek(receiver->file_fd, (off_t)header->number, SEEK_SET) < 0
                   ? -1
                   : write_all(receiver->file_fd, second, header->second_size);
    free(receiver->path);
    receiver->path = xstrdup(first);
    close_fd(&receiver->parent_fd);
    receiver->parent_fd = open_parent(receiver, first);
    return receiver->parent_fd < 0 ? -1 : make_entry(receiver, header, second);
}

void tree_receiver_free(struct tree_receiver *receiver)
{
    if (receiver->mode == TREE_REPLACES)
        unlinkat(receiver->parent_fd, draft_of_this_process().name, 0);
    VECTOR_EACH (folder, &receiver->read_only)
        free(folder->path);
    free(receiver->read_only.items);
    free(receiver->path);
    close_fd(&receiver->parent_fd);
    close_fd(&receiver->file_fd);
    *receiver = tree_receiver_new(-1, TREE_ADDS);
}

int tree_receive(int stream_fd, int folder_fd, enum tree_mode mode, struct error *err)
{
    struct tree_receiver receiver = tree_receiver_new(folder_fd, mode);
    struct read_step step = { 0 };
    int result = 0;
    while (result == 0 && step.header.kind != STEP_TREE_END) {
        if (!step_read(stream_fd, &step))
            result = error_set(err, "the files did not arrive whole");
        else if (tree_receiver_take(&receiver, &step.header, step.first, step.second) < 0)
            result = mode == TREE_REPLACES && receiver.path
                         ? error_errno(err, "put %s", receiver.path)
                         : error_errno(err, "take over the workspace");
    }
    tree_receiver_free(&receiver);
    buffer_free(&step.text);
    return result;
}
