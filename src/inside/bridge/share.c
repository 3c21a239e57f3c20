/* The guest is hostile, so the server keeps nothing open for it and takes no path from it: only
 * single names, and numbers that the server gave out. Each is resolved anew beneath the root. */
#include "inside/bridge/share.h"

#include <errno.h>
#include <limits.h>
#include <linux/fuse.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "inside/bridge/share_nodes.h"
#include "supervisor/boundary/vm/vm.h"

/* A request costs the guest far more than the host, so the guest may cache every answer. */
#define VALID_SECONDS ((uint64_t)365 * 24 * 3600)
/* Linux 5.1: folders need no opening. */
#define OLDEST_MINOR_VERSION 29
#define FEATURES                                                                                   \
    (FUSE_ASYNC_READ | FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO | FUSE_PARALLEL_DIROPS |        \
     FUSE_MAX_PAGES | FUSE_CACHE_SYMLINKS)
#define GUEST_PAGE 4096

const char *const share_system_names[] = { "usr", "etc",   "bin",   "sbin",
                                           "lib", "lib32", "lib64", NULL };

struct share {
    int root_fd;
    bool with_system;
    struct share_nodes nodes;
    /* Reads come in runs, so the last node that was read stays open. */
    uint64_t open_node;
    int open_fd;
    struct buffer reply;
};

struct request {
    struct fuse_in_header header;
    union {
        struct fuse_init_in init;
        struct fuse_read_in read;
        char name[SHARE_MOST_REQUEST - sizeof(struct fuse_in_header)];
    };
};

/* Adds to the reply and returns 0, or returns -1 with errno set. */
typedef int handler(struct share *share, const struct request *request);

static int fail(int code)
{
    errno = code;
    return -1;
}

/* A link is opened as itself. */
static int locate(const struct share *share, uint64_t node)
{
    AUTO_FREE char *path = share_nodes_path(&share->nodes, node);
    return path ? open_beneath(share->root_fd, path, O_PATH | O_NOFOLLOW, 0) : fail(ESTALE);
}

/* Only what is known to be a file or a folder is opened: a FIFO or a device would notice. */
static int open_for_reading(struct share *share, uint64_t node)
{
    if (share->open_fd >= 0 && share->open_node == node)
        return share->open_fd;
    AUTO_CLOSE int place = locate(share, node);
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return fail(EACCES);
    close_fd(&share->open_fd);
    share->open_node = node;
    return share->open_fd = open(fd_path(place).text, O_RDONLY | O_CLOEXEC);
}

static bool is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static bool is_shown(const struct share *share, uint64_t folder, const char *name)
{
    if (folder != SHARE_ROOT_NODE || strcmp(name, &VM_GRANTS[1]) == 0)
        return true;
    for (const char *const *shown = share_system_names; share->with_system && *shown; shown++)
        if (strcmp(name, *shown) == 0)
            return true;
    return false;
}

static struct fuse_attr attributes_of(uint64_t node, const struct stat *status)
{
    return (struct fuse_attr){
        .ino = node,
        .size = (uint64_t)status->st_size,
        .blocks = (uint64_t)status->st_blocks,
        .atime = (uint64_t)status->st_atim.tv_sec,
        .mtime = (uint64_t)status->st_mtim.tv_sec,
        .ctime = (uint64_t)status->st_ctim.tv_sec,
        .atimensec = (uint32_t)status->st_atim.tv_nsec,
        .mtimensec = (uint32_t)status->st_mtim.tv_nsec,
        .ctimensec = (uint32_t)status->st_ctim.tv_nsec,
        .mode = status->st_mode,
        .nlink = (uint32_t)status->st_nlink,
        .uid = status->st_uid,
        .gid = status->st_gid,
    };
}

static int describe_entry(struct share *share, uint64_t folder, int folder_fd, const char *name,
                          struct fuse_entry_out *entry)
{
    struct stat status;
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (!(entry->nodeid = share_nodes_add(&share->nodes, folder, name)))
        return fail(ENFILE);
    entry->entry_valid = entry->attr_valid = VALID_SECONDS;
    entry->attr = attributes_of(entry->nodeid, &status);
    return 0;
}

static int answer_init(struct share *share, const struct request *request)
{
    if (request->init.major != FUSE_KERNEL_VERSION || request->init.minor < OLDEST_MINOR_VERSION)
        return fail(EPROTO);
    struct fuse_init_out settings = {
        .major = FUSE_KERNEL_VERSION,
        .minor = MIN(request->init.minor, FUSE_KERNEL_MINOR_VERSION),
        .max_readahead = SHARE_MOST_DATA,
        .flags = request->init.flags & FEATURES,
        .max_write = GUEST_PAGE,
        .time_gran = 1,
        .max_pages = SHARE_MOST_DATA / GUEST_PAGE,
    };
    buffer_add(&share->reply, &settings, sizeof(settings));
    return 0;
}

static int answer_lookup(struct share *share, const struct request *request)
{
    const char *name = request->name;
    size_t size = request->header.len - sizeof(request->header);
    if (!*name || strnlen(name, size) == size || strchr(name, '/') || is_dots(name))
        return fail(EINVAL);
    uint64_t folder = request->header.nodeid;
    AUTO_CLOSE int folder_fd = locate(share, folder);
    /* With no node, it says that the name is missing, and the guest remembers that too. */
    struct fuse_entry_out entry = { .entry_valid = VALID_SECONDS };
    if (folder_fd < 0 ||
        (is_shown(share, folder, name) &&
         describe_entry(share, folder, folder_fd, name, &entry) < 0 && errno != ENOENT))
        return -1;
    buffer_add(&share->reply, &entry, sizeof(entry));
    return 0;
}

static int answer_getattr(struct share *share, const struct request *request)
{
    AUTO_CLOSE int place = locate(share, request->header.nodeid);
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0)
        return -1;
    struct fuse_attr_out answer = { .attr_valid = VALID_SECONDS,
                                    .attr = attributes_of(request->header.nodeid, &status) };
    buffer_add(&share->reply, &answer, sizeof(answer));
    return 0;
}

static int commit(struct share *share, ssize_t size)
{
    if (size < 0)
        return -1;
    buffer_commit(&share->reply, (size_t)size);
    return 0;
}

static int answer_readlink(struct share *share, const struct request *request)
{
    AUTO_CLOSE int place = locate(share, request->header.nodeid);
    if (place < 0)
        return -1;
    return commit(share,
                  readlinkat(place, "", buffer_reserve(&share->reply, PATH_MAX), PATH_MAX - 1));
}

static int answer_read(struct share *share, const struct request *request)
{
    const struct fuse_read_in *asked = &request->read;
    if (asked->size > SHARE_MOST_DATA)
        return fail(EINVAL);
    int fd = open_for_reading(share, request->header.nodeid);
    if (fd < 0)
        return -1;
    char *room = buffer_reserve(&share->reply, asked->size);
    return commit(share, pread(fd, room, asked->size, (off_t)asked->offset));
}

/* False if the reply would pass `end`. */
static bool list_entry(struct share *share, const struct request *request,
                       const struct dirent64 *found, size_t end)
{
    uint64_t folder = request->header.nodeid;
    struct fuse_entry_out entry = { 0 };
    struct fuse_dirent line = { .off = (uint64_t)found->d_off,
                                .namelen = (uint32_t)strlen(found->d_name),
                                .type = found->d_type };
    size_t entry_size = request->header.opcode == FUSE_READDIRPLUS ? sizeof(entry) : 0;
    if (share->reply.size + entry_size + FUSE_DIRENT_SIZE(&line) > end)
        return false;
    if (is_dots(found->d_name))
        line.ino = found->d_name[1] ? share_nodes_parent(&share->nodes, folder) : folder;
    else if (describe_entry(share, folder, share->open_fd, found->d_name, &entry) == 0)
        line.ino = entry.nodeid;
    else
        line.ino = UINT32_MAX; /* listed all the same; looking it up tells what is wrong */
    buffer_add(&share->reply, &entry, entry_size);
    buffer_add(&share->reply, &line, FUSE_NAME_OFFSET);
    buffer_add(&share->reply, found->d_name, line.namelen);
    buffer_add(&share->reply, &(uint64_t){ 0 }, -line.namelen % sizeof(uint64_t));
    return true;
}

static int answer_readdir(struct share *share, const struct request *request)
{
    int fd = open_for_reading(share, request->header.nodeid);
    if (fd < 0 || lseek(fd, (off_t)request->read.offset, SEEK_SET) < 0)
        return -1;
    size_t end = share->reply.size + MIN(request->read.size, SHARE_MOST_DATA);
    _Alignas(struct dirent64) char batch[4096 + sizeof(struct dirent64)];
    ssize_t size;
    while ((size = getdents64(fd, batch, 4096)) > 0)
        for (const char *at = batch; at < batch + size;) {
            const struct dirent64 *found = (const void *)at;
            if ((is_dots(found->d_name) ||
                 is_shown(share, request->header.nodeid, found->d_name)) &&
                !list_entry(share, request, found, end))
                return 0;
            at += found->d_reclen;
        }
    return (int)size;
}

/* How full the host's disks are is not the guest's business. */
static int answer_statfs(struct share *share, const struct request *request)
{
    (void)request;
    struct fuse_statfs_out answer = {
        .st = { .bsize = GUEST_PAGE, .frsize = GUEST_PAGE, .namelen = NAME_MAX }
    };
    buffer_add(&share->reply, &answer, sizeof(answer));
    return 0;
}

/* All else gets ENOSYS. To FUSE_OPEN and FUSE_OPENDIR that means: go ahead, and never ask again. */
static const struct operation {
    uint32_t opcode;
    handler *answer; /* NULL if the guest expects no reply */
    size_t least_size;
} operations[] = {
    { FUSE_LOOKUP, answer_lookup, 1 },
    { FUSE_READ, answer_read, sizeof(struct fuse_read_in) },
    { FUSE_GETATTR, answer_getattr, 0 },
    { FUSE_READLINK, answer_readlink, 0 },
    { FUSE_READDIR, answer_readdir, sizeof(struct fuse_read_in) },
    { FUSE_READDIRPLUS, answer_readdir, sizeof(struct fuse_read_in) },
    { FUSE_STATFS, answer_statfs, 0 },
    { FUSE_INIT, answer_init, 4 * sizeof(uint32_t) },
    { FUSE_FORGET, NULL, 0 },
    { FUSE_BATCH_FORGET, NULL, 0 },
    { FUSE_INTERRUPT, NULL, 0 },
};

static const struct operation *operation_of(const struct request *request)
{
    for (size_t i = 0; i < ARRAY_LEN(operations); i++)
        if (operations[i].opcode == request->header.opcode)
            return &operations[i];
    return NULL;
}

static int answer(struct share *share, const struct request *request, int stream_fd,
                  struct error *err)
{
    const struct operation *operation = operation_of(request);
    if (operation && request->header.len < sizeof(request->header) + operation->least_size)
        return error_set(err, "the guest sent the share a request that is too short");
    if (operation && !operation->answer)
        return 0;
    struct fuse_out_header header = { .unique = request->header.unique };
    share->reply.size = 0;
    buffer_add(&share->reply, &header, sizeof(header));
    if ((operation ? operation->answer(share, request) : fail(ENOSYS)) < 0)
        header.error = -errno;
    header.len = (uint32_t)(header.error ? sizeof(header) : share->reply.size);
    memcpy(share->reply.data, &header, sizeof(header));
    if (write_all(stream_fd, share->reply.data, header.len) < 0 && errno != EPIPE)
        return error_errno(err, "answer the guest");
    return 0;
}

/* 1 for a request, and 0 at the end. A guest may be ended at any byte. */
static int receive(int stream_fd, struct request *request, struct error *err)
{
    ssize_t wanted = sizeof(request->header);
    ssize_t got = read_full(stream_fd, &request->header, (size_t)wanted);
    if (got == wanted) {
        if (request->header.len < wanted || request->header.len > sizeof(*request))
            return error_set(err, "the guest sent the share a request of %u bytes",
                             request->header.len);
        wanted = request->header.len - wanted;
        got = read_full(stream_fd, request->name, (size_t)wanted);
    }
    if (got < 0 && errno != ECONNRESET)
        return error_errno(err, "read the guest's request");
    return got == wanted;
}

int share_serve(int stream_fd, int root_fd, bool with_system, struct error *err)
{
    struct share share = { .root_fd = root_fd, .with_system = with_system, .open_fd = -1 };
    AUTO_FREE struct request *request = xcalloc(1, sizeof(*request));
    int result;
    while ((result = receive(stream_fd, request, err)) > 0 &&
           (result = answer(&share, request, stream_fd, err)) == 0)
        continue;
    close_fd(&share.open_fd);
    share_nodes_free(&share.nodes);
    buffer_free(&share.reply);
    return result;
}
