/* The guest's end of the share: FUSE messages go between the kernel and the stream as they are. */
#include <errno.h>
#include <linux/fuse.h>
#include <sys/mount.h>

#include "base/fd.h"
#include "base/thread.h"
#include "base/units.h"
#include "inside/bridge/share.h"
#include "inside/guest/machine.h"

#define STACK_SIZE (64 * KIB)

/* It lasts as long as the guest. */
struct pump {
    int device_fd, stream_fd;
    char request[SHARE_MOST_REQUEST];
    struct {
        struct fuse_out_header header;
        char data[SHARE_MOST_DATA];
    } reply;
};

static void *carry_requests(void *context)
{
    struct pump *pump = context;
    for (;;) {
        ssize_t size = read(pump->device_fd, pump->request, sizeof(pump->request));
        if (size < 0 && errno == EINTR)
            continue;
        if (size <= 0 || write_all(pump->stream_fd, pump->request, (size_t)size) < 0)
            return NULL;
    }
}

static bool receive_reply(struct pump *pump)
{
    struct fuse_out_header *header = &pump->reply.header;
    if (read_full(pump->stream_fd, header, sizeof(*header)) != sizeof(*header) ||
        header->len < sizeof(*header) || header->len > sizeof(pump->reply))
        return false;
    size_t size = header->len - sizeof(*header);
    return read_full(pump->stream_fd, pump->reply.data, size) == (ssize_t)size;
}

/* The kernel refuses the reply to a request that was given up, which harms no other. */
static void *carry_replies(void *context)
{
    struct pump *pump = context;
    while (receive_reply(pump))
        if (write(pump->device_fd, &pump->reply, pump->reply.header.len) < 0 && errno == ENODEV)
            break;
    return NULL;
}

int machine_mount_share(const char *path, int stream_fd, struct error *err)
{
    static struct pump pump;
    pump.stream_fd = stream_fd;
    if ((pump.device_fd = open("/dev/fuse", O_RDWR | O_CLOEXEC)) < 0)
        return error_errno(err, "open the guest's /dev/fuse");
    AUTO_FREE char *options = xformat("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,"
                                      "default_permissions,max_read=%d",
                                      pump.device_fd, SHARE_MOST_DATA);
    if (mount("share", path, "fuse", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOATIME, options) < 0)
        return error_errno(err, "mount the share");
    if (!thread_start(carry_requests, &pump, STACK_SIZE) ||
        !thread_start(carry_replies, &pump, STACK_SIZE))
        return error_set(err, "cannot start the share's threads");
    return 0;
}
