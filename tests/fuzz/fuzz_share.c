/* What a subverted guest could ask of the share. It never sees the canary, by name or content. */
#include <linux/fuse.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/tree.h"
#include "base/units.h"
#include "fuzz.h"
#include "inside/bridge/share.h"

#define CANARY "Xanary"

static char folder[] = "/tmp/cordon-fuzz-XXXXXX";
static int root = -1;

static void remove_root(void)
{
    tree_empty(root);
    rmdir(folder);
}

static void put(const char *path)
{
    AUTO_CLOSE int fd = openat(root, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(write_all(fd, path, strlen(path)) == 0);
}

static void make_root(void)
{
    REQUIRE(mkdtemp(folder) && atexit(remove_root) == 0);
    root = open(folder, O_PATH | O_CLOEXEC);
    REQUIRE(mkdirat(root, "grants", 0700) == 0 && mkdirat(root, "usr", 0700) == 0);
    put("grants/f");
    put("usr/" CANARY);
    REQUIRE(symlinkat("../usr", root, "grants/l") == 0 && mkfifoat(root, "grants/p", 0600) == 0);
}

struct guest {
    int fd;
    struct buffer replies;
};

static void *read_replies(void *context)
{
    struct guest *guest = context;
    read_all(guest->fd, SIZE_MAX / 2, &guest->replies);
    return NULL;
}

/* A header is left out of the search, since it echoes the guest's own bytes. */
static void check_replies(const struct buffer *replies)
{
    struct fuse_out_header header;
    for (size_t at = 0; at < replies->size; at += header.len) {
        REQUIRE(replies->size - at >= sizeof(header));
        memcpy(&header, replies->data + at, sizeof(header));
        size_t size = header.len - sizeof(header);
        REQUIRE(size <= SHARE_MOST_DATA && header.len <= replies->size - at);
        REQUIRE(header.error == 0 || (header.error < 0 && size == 0));
        REQUIRE(!memmem(replies->data + at + sizeof(header), size, CANARY, strlen(CANARY)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (root < 0)
        make_root();
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    struct guest guest = { .fd = pair[0] };
    REQUIRE(write_all(guest.fd, data, MIN(size, 64 * KIB)) == 0 && !shutdown(guest.fd, SHUT_WR));
    pthread_t reader;
    REQUIRE(pthread_create(&reader, NULL, read_replies, &guest) == 0);
    struct error err;
    share_serve(pair[1], root, false, &err);
    shutdown(pair[1], SHUT_WR);
    pthread_join(reader, NULL);
    check_replies(&guest.replies);
    buffer_free(&guest.replies);
    close(pair[0]);
    close(pair[1]);
    return 0;
}
