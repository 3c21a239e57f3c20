#include <errno.h>
#include <limits.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "supervisor/boundary/channel/tree.h"
#include "supervisor/boundary/feed.h"

struct first_name {
    ino_t inode;
    char path[];
};

struct sending {
    struct feed feed;
    const char *part;
    void *first_names; /* of files with several, by inode */
    char block[64 << 10];
};

static int by_inode(const void *left, const void *right)
{
    ino_t a = ((const struct first_name *)left)->inode;
    ino_t b = ((const struct first_name *)right)->inode;
    return (a > b) - (a < b);
}

/* NULL if this is the first. */
static const char *earlier_name(struct sending *sending, const struct tree_entry *entry)
{
    if (entry->status.st_nlink < 2)
        return NULL;
    size_t size = strlen(entry->path) + 1;
    struct first_name *name = xcalloc(1, sizeof(*name) + size);
    name->inode = entry->status.st_ino;
    memcpy(name->path, entry->path, size);
    struct first_name **found = tsearch(name, &sending->first_names, by_inode);
    if (found && *found == name)
        return NULL;
    free(name);
    return found ? (*found)->path : NULL;
}

static int send_data(struct sending *sending, int fd)
{
    for (off_t at = 0; !sending->feed.failure;) {
        if ((at = lseek(fd, at, SEEK_DATA)) < 0)
            return errno == ENXIO ? 0 : -1;
        off_t hole = lseek(fd, at, SEEK_HOLE);
        size_t size = MIN(sizeof(sending->block), (size_t)(hole - at));
        ssize_t got = hole < 0 ? -1 : pread(fd, sending->block, size, at);
        if (got <= 0)
            return -1;
        struct step_header data = { .kind = STEP_TREE_DATA, .number = (uint64_t)at };
        feed_record(&sending->feed, data, NULL, sending->block, (size_t)got);
        at += got;
    }
    return 0;
}

static int send_file(struct sending *sending, const struct tree_entry *entry)
{
    const struct stat *status = &entry->status;
    AUTO_CLOSE int fd = open_beneath(entry->parent_fd, entry->name, O_RDONLY, 0);
    struct step_header file = { STEP_TREE_FILE, status->st_mode, (uint64_t)status->st_size, 0, 0 };
    feed_step(&sending->feed, file, entry->path, NULL);
    if (fd < 0 || send_data(sending, fd) < 0)
        return -1;
    file.kind = STEP_TREE_FILE_END;
    file.flags |= written_since_stamp(status) ? TREE_WRITTEN : 0;
    file.number = modified_ns(status);
    feed_step(&sending->feed, file, entry->path, NULL);
    return 0;
}

static int send_entry(struct sending *sending, const struct tree_entry *entry)
{
    mode_t mode = entry->status.st_mode;
    struct step_header record = { .kind = STEP_TREE_SPECIAL, .flags = mode };
    const char *second = NULL;
    if (S_ISDIR(mode)) {
        record.kind = STEP_TREE_FOLDER;
    } else if (S_ISLNK(mode)) {
        ssize_t size = readlinkat(entry->parent_fd, entry->name, sending->block, PATH_MAX);
        if (size < 0)
            return -1;
        sending->block[size] = '\0';
        record.kind = STEP_TREE_SYMLINK;
        record.number = modified_ns(&entry->status);
        second = sending->block;
    } else if (S_ISREG(mode)) {
        if (!(second = earlier_name(sending, entry)))
            return send_file(sending, entry);
        record.kind = STEP_TREE_HARD_LINK;
    }
    feed_step(&sending->feed, record, entry->path, second);
    return 0;
}

/* A folder that lies too deep arrives empty, and just as deep, so the gate refuses it as ever. */
static enum tree_step visit(void *context, const struct tree_entry *entry, struct error *err)
{
    struct sending *sending = context;
    if (*sending->part && !path_within(entry->path, sending->part) &&
        !path_within(sending->part, entry->path))
        return TREE_SKIP;
    errno = entry->unlisted;
    if (entry->unlisted ? entry->unlisted != ENAMETOOLONG : send_entry(sending, entry) < 0)
        return error_errno(err, "read %s in the workspace", entry->path);
    return sending->feed.failure ? TREE_STOP : TREE_ENTER;
}

static int end_tree(struct feed *feed, struct error *err)
{
    feed_step(feed, (struct step_header){ .kind = STEP_TREE_END }, NULL, NULL);
    return feed_flush(feed, err);
}

/* By the listings alone: on gVisor, a look at each file would take longer than the gate does. */
static void send_specials(struct feed *feed, int parent_fd, const char *path, int depth)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(parent_fd, *path ? path_name(path) : ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        AUTO_FREE char *below = path_join(path, entry->d_name);
        struct step_header record = { .kind = STEP_TREE_SPECIAL, .flags = DTTOIF(entry->d_type) };
        if (strlen(below) >= PATH_MAX)
            continue;
        if (entry->d_type == DT_FIFO || entry->d_type == DT_SOCK)
            feed_step(feed, record, below, NULL);
        else if (entry->d_type == DT_DIR && depth < TREE_DEEPEST)
            send_specials(feed, dirfd(folder), below, depth + 1);
    }
}

int tree_send_specials(int folder_fd, int stream_fd, struct error *err)
{
    struct feed feed = { .fd = stream_fd, .cancel_fd = -1 };
    send_specials(&feed, folder_fd, "", 0);
    int result = end_tree(&feed, err);
    feed_close(&feed);
    return result;
}

int tree_send(int folder_fd, const char *part, int stream_fd, struct error *err)
{
    AUTO_FREE struct sending *sending = xcalloc(1, sizeof(*sending));
    sending->feed = (struct feed){ .fd = stream_fd, .cancel_fd = -1 };
    sending->part = part;
    int result = tree_walk(folder_fd, visit, sending, err) < 0 ? -1 : end_tree(&sending->feed, err);
    feed_close(&sending->feed);
    tdestroy(sending->first_names, free);
    return result;
}
