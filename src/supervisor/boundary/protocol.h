/* What the supervisor and cordon-init say to each other.
 *
 * The supervisor decides everything and writes it as a list of steps to the feed, a byte stream.
 * Init carries them out in order, and answers with reports on the control socket, which is also
 * its lifeline: when that closes, init exits and the kernel kills the job. */
#pragma once

#include <stdint.h>

#include "base/job_names.h"

#define RESOLVER_ADDRESS 0x7f000035 /* 127.0.0.53 */

/* The root is built in a mount over this folder of the host, which every Linux has and no grant
 * can name. It is detached with the host's tree. */
#define STAGE "/proc/fs"
/* Holds the files that cover the kernel's own about the machine. It is no part of the job's disk.
 */
#define VIEW_FOLDER STAGE "/view"

/* In the scratch: where its folder on the disk is mounted, and each overlay by its number. */
#define ON_DISK "disk"
#define OVERLAY_NAME "overlay-%u"

/* Init's descriptors, after the job's stdin, stdout and stderr. */
#define INIT_CONTROL_FD 3
#define INIT_FEED_FD 4

/* While the root is built, an absolute path is the host's and a relative one is the job's. */
enum step_kind {
    STEP_IDENTITY = 1,  /* number: whether to drop the caller's groups */
    STEP_SCRATCH,       /* first: the options of the writable tmpfs */
    STEP_FOLDER,        /* first: path */
    STEP_SYMLINK,       /* first: path; second: target */
    STEP_TEXT,          /* first: path; second: content, or more of it */
    STEP_BIND,          /* first: path; second: source; number: enum bind_shape */
    STEP_WRITABLE,      /* first: path; second: its folder in the scratch; flags: mode */
    STEP_HIDE,          /* first: a path in the next STEP_SERVE's source, to leave out of it */
    STEP_SOURCE_DEVICE, /* number: the device of the next STEP_SERVE's or STEP_IMAGE's source */
    STEP_SERVE,         /* first: path; second: source; number: inode; flags: enum serve_flags */
    STEP_IMAGE,         /* second: its root; number and flags: as for STEP_SERVE */
    /* These two take their source as STEP_SERVE does. The first text is a folder in the scratch. */
    STEP_HOST_FOLDER, /* mounts the source there, writable */
    STEP_LAYER,       /* makes it the upper layer of an overlay on the source; see REPORT_LAYER */
    STEP_INPUTS,      /* first: the folder in the scratch that trees of files go to */
    STEP_PLACE,       /* first: path; second: a folder in the scratch, to be writable there */
    STEP_FIXED_TEXT,  /* first: path; second: content that the job can neither change nor remove */
    STEP_KERNEL_FOLDERS, /* /proc and /dev/pts; first: a place for a second /proc, or nothing */
    STEP_ENTER_ROOT,     /* flags: whether an engine that nests will mount it again */
    STEP_ENTER_NETWORK,
    STEP_DOOR,    /* first: a granted address; flags: whether it stands for its /16; number: port */
    STEP_GATEWAY, /* flags: whether nftables may be tried */
    STEP_JOIN_CGROUPS, /* flags: how many `tasks` files wait on the control socket */
    /* A tree of files, as channel/tree.h describes it. The first text is the path. */
    STEP_TREE_FOLDER,    /* flags: mode */
    STEP_TREE_SYMLINK,   /* second: target; number: modified, in nanoseconds */
    STEP_TREE_HARD_LINK, /* second: the file's earlier name */
    STEP_TREE_SPECIAL,   /* flags: type and mode */
    STEP_TREE_FILE,      /* number: size, if holes are to make it up */
    STEP_TREE_DATA,      /* number: offset; second: bytes of that file */
    STEP_TREE_FILE_END,  /* flags: mode; number: modified, in nanoseconds */
    STEP_TREE_END,
    /* Flags: whether it nests. Number: whether it lingers. Two descriptors wait on the control
     * socket. */
    STEP_HOST_ENGINE,
    STEP_UMASK,        /* number */
    STEP_RLIMIT,       /* flags: resource; number: value */
    STEP_CPU,          /* number: one more of the job's CPUs, if it has fewer than the machine */
    STEP_PIN,          /* keeps the job to those */
    STEP_ANSWER_CALLS, /* has init tell the job of those, and of the memory in /proc/meminfo */
    STEP_TERMINAL,     /* flags: a bit for each of stdin, stdout and stderr that is the pty */
    STEP_CONFINE,      /* does ahead what STEP_START would, but for most resource limits */
    STEP_VARIABLE,     /* first: NAME=VALUE */
    STEP_ARGUMENT,     /* first: one word of the command */
    /* First: the folder to start in. Number: init's own deadline, in ms. Flags: whether that waits
     * for ORDER_CLOCK. Second: the workspace, if those who still write there are to be waited for.
     */
    STEP_START,
    STEP_KIND_COUNT,
};

enum bind_shape {
    BIND_FILE,
    BIND_FOLDER,
    BIND_OVER, /* what is there already, if anything is */
    BIND_HIDE, /* the same with an empty folder; it has no source */
};

enum serve_flags {
    SERVE_FOLDER = 1,
    SERVE_HANDED = 2,    /* a detached mount waits on the control socket */
    SERVE_TRUSTED = 4,   /* the base system: not scanned where an overlay is not to be had */
    SERVE_NESTED = 8,    /* it has mounts beneath it, which an overlay would hide or refuse */
    SERVE_WRITABLE = 16, /* a cache */
};

/* Followed by the two strings, each with a NUL that its size leaves out. */
struct step_header {
    uint32_t kind, flags;
    uint64_t number;
    uint32_t first_size, second_size;
};

#define STEP_MOST_TEXT ((size_t)256 << 10)
#define MOST_SERVED 64

/* From the supervisor, on the control socket. */
struct order {
    enum {
        ORDER_DESCRIPTORS = 1,
        ORDER_SIGNAL,     /* value: the signal, for the job's process group */
        ORDER_SIGNAL_ALL, /* the same for every process but init */
        ORDER_GO,         /* the terminal is set up */
        ORDER_CLOCK,
    } kind;
    int32_t value;
};

enum report_kind {
    REPORT_FAILED = 1, /* value: errno; text: why the sandbox could not be built */
    REPORT_LISTENER,   /* with a socket for the broker */
    REPORT_ATTEMPTS,   /* the same */
    REPORT_READY,      /* value: Landlock's version; with the descriptors below */
    REPORT_LAYER,      /* with the overlay if any, and its fspick; 1 if its layers share a device */
    REPORT_NOT_STARTED, /* value: errno of exec */
    REPORT_ENDED,       /* value: wait status; bits: enum ended_bits */
    REPORT_DEADLINE,
};

enum ended_bits {
    ENDED_AT_PROCESS_LIMIT = 1,
    ENDED_WITH_A_WRITER = 2,
};

enum ready_fd {
    READY_SCRATCH,
    READY_PROC,
    READY_VIEW,
    READY_SEGMENTS, /* /proc/sysvipc/shm, which shows the IPC namespace of whoever opened it */
    READY_RESOLVER,
    READY_NETWORK_NAMESPACE,
    READY_MOUNT_NAMESPACE,
    READY_TERMINAL, /* only if one was asked for */
    READY_FD_COUNT,
};

struct report {
    uint32_t kind;
    int32_t value;
    uint64_t bits; /* when ready: each STEP_SERVE, in order, that fell back to a bind mount */
    char text[1024];
};
