/* cordon-guest as PID 1 of a VM: from the kernel's hand-over to a system on which the native
 * boundary works. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Where the guest has the image's disk, and the plan's mounts as 0, 1... */
#define MACHINE_IMAGE "/image"
#define MACHINE_GRANTS "/share/grants"

struct machine_needs {
    bool image;   /* else the host's /usr and /etc come through the share */
    bool network; /* the job has doors, so nftables is worth its loading time */
    int share_fd; /* a blocking stream to share_serve(), which this takes; -1 if none is needed */
};

/* Before any thread starts. Returns the channel. */
int machine_boot(struct error *err);
/* Mounts the share and the job's system, and loads network modules. Another thread must be serving
 * the channel. It ends by switching every thread to the job's user, who owns the share's files, so
 * a blocking call in another thread may fail with EINTR. */
int machine_furnish(const struct machine_needs *needs, struct error *err);
/* Powers off, and QEMU exits. */
__attribute__((noreturn)) void machine_halt(void);

/* Loads the modules of one of the initramfs's lists. */
int machine_load_modules(const char *list, struct error *err);
/* Mounts the share at `path`, and starts the threads that carry it. They take `stream_fd`. */
int machine_mount_share(const char *path, int stream_fd, struct error *err);
/* Moves the calling thread into the job's network namespace. */
int machine_enter_network(int network_fd, struct error *err);
