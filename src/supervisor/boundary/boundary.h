/* What stands between a job and the host. Nothing here assumes that the job has a process or a
 * mount on the host: inputs go in as a stream, and limits, events and evidence are asked for.
 *
 * The calls come in this order: open, begin, build, (inputs go to the feed), start, then
 * read_event, sample, catch_up, signal, add_door, cover, call_back, freeze and thaw while the job
 * runs, stop, open_workspace, destroy, free. After a failure, go on with stop. A prepared sandbox
 * has prepare before start, and start_clock at any time after that. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "api/result.h"
#include "api/weaknesses.h"
#include "base/event.h"
#include "base/host/state.h"
#include "base/verdict.h"
#include "supervisor/boundary/feed.h"
#include "supervisor/image/image.h"
#include "supervisor/network/egress.h"
#include "supervisor/network/provisions.h"
#include "supervisor/plan/plan.h"

#define KVM_DEVICE "/dev/kvm"
/* In the state folder. Each scratch on disk is a folder there, named by its job's id. */
#define SCRATCH_FOLDER "scratch"

/* Init ends the job by itself this long after the timeout, should the supervisor be stopped. */
#define DEADLINE_MARGIN_MS 1000

/* What a native sandbox grants when its job is an engine: see guest/guest.h. */
struct hosting {
    int fds[2]; /* become the command's descriptors 3 and 4; the sandbox takes them */
    /* The engine makes namespaces and mounts, and filters its own calls. So it gets a folder for
     * its state, and no filter, Landlock rules or masks over /proc. */
    bool nests;
    /* Only its lifeline ties it to the supervisor, so whoever else holds that keeps it alive. */
    bool lingers;
    bool uses_kvm;
    uint64_t job_memory; /* the limit of the engine's own job */
};

struct boundary_order {
    const char *id;
    const struct plan *plan;
    int cancel_fd;                   /* readable when the caller wants to stop */
    const struct image *image;       /* NULL for the host's own system */
    struct strings hidden_in_system; /* borrowed: absolute paths that the job is not to read */
    const struct state *state;
    const struct notifier *notifier;
    mode_t umask;         /* the job's */
    bool cpus_are_busy;   /* with the caller's other jobs, so no thread would speed this one up */
    bool wants_workspace; /* open_workspace will be called */
    bool is_layered;      /* layer will be called */
    bool is_prepared;     /* no deadline runs until start_clock */
    struct hosting *hosting; /* NULL but for an outer sandbox */
};

struct writable_folder {
    const char *path, *in_scratch;
    mode_t mode;
    bool stays_in_memory; /* with a scratch on disk too */
};

/* Every job's, up to a zeroed one. The workspace is the first. */
extern const struct writable_folder writable_folders[];

struct boundary_streams {
    int fds[3];        /* the job's ends of its pipes; -1 where `terminal` has the stream's bit */
    unsigned terminal; /* the streams that are to be one private pty */
};

/* Where the job's connections are to reach the broker. */
struct boundary_door {
    bool for_names; /* every address that the resolver gives, in place of `address` */
    struct address address;
    uint16_t port;
};

/* A file or a folder in a mounted folder, which the job is not to find there. */
struct hidden_file {
    size_t mount; /* among the plan's */
    char *path;   /* in that mount */
};

struct cover {
    struct hidden_file file;
    /* 0 once it is covered, EALREADY if that holds only for a job that has not looked at it yet,
     * ENOENT if the job has no such file, or another errno. */
    int cause;
};

struct visible_mount {
    char *path;
    bool writable;
    const char *served_by; /* "tmpfs", "overlay", "bind", "scanned-bind"... */
};

/* What runs the job's own kernel, and the host's caps on it and the job together. */
struct engine_facts {
    const char *description; /* NULL where the job shares the host's kernel */
    uint64_t memory, pids;
};

/* What the record says about the boundary. The first three are known once it is open. */
struct boundary_facts {
    const char *enforced_by[LIMIT_COUNT]; /* NULL for the limits that the supervisor enforces */
    struct strings weaknesses;            /* each control that is weaker than asked, with its fix */
    struct engine_facts engine;
    char kernel[65]; /* the release of the job's own kernel, or empty */
    bool confined;   /* init has checked its restrictions, and reported */
    int landlock_version;
    uid_t host_uid;
    VECTOR(struct visible_mount) mounts;
};

struct boundary_usage {
    uint64_t cpu_ms, peak_memory;
    uint64_t memory, files; /* in use now; behind an engine, as the host sees them */
    bool is_quiet;          /* no limit needs a watch until the job is given something to do */
    /* In a session the memory limit kills the largest process, and counts as hit only if that is
     * not enough. */
    uint64_t memory_kills;
    bool hit[LIMIT_COUNT];
    bool
        disk_ran_out; /* the machine's, as the job ended; the watchdog would have stopped it next */
    bool cut_a_writer;   /* one that outlasted the command; see inside/leftovers.h */
    uint64_t input_read; /* of stdin, by the job; kept only behind an engine, which reads ahead */
};

struct boundary_event {
    enum {
        BOUNDARY_LOST, /* the boundary went away without a word */
        BOUNDARY_EXITED,
        BOUNDARY_SIGNALED,
        BOUNDARY_NOT_STARTED, /* the value is an errno */
        BOUNDARY_DEADLINE,
        BOUNDARY_NONE, /* the job goes on */
    } kind;
    int value;
};

struct cleanup {
    struct observation checks[CLEANUP_CHECK_COUNT];
};

struct boundary {
    const struct boundary_kind *kind;
    struct boundary_order order;
    struct boundary_facts facts;
    struct boundary_usage usage; /* as of the latest sample, or of stop */
    /* The caller sets these four before begin. */
    VECTOR(uint64_t) cache_bytes; /* what each of the plan's caches holds */
    const struct provisions *provisions;
    VECTOR(struct boundary_door) doors;
    VECTOR(struct hidden_file) hidden;
    VECTOR(struct gateway_fd)
    gateway; /* once started: sockets for the broker, for the caller to take */
    struct feed feed;
    int event_fd;       /* readable when read_event has something */
    bool has_event;     /* or it has something anyway */
    int overlay_fds[2]; /* once layered: what the job sees, and of a repository apart; else 0 */
    int refresh_fds[2]; /* for each of them, a descriptor of fspick; else 0 */
    bool inodes_last;   /* a folder there keeps its inode number when it is looked up again */
    int terminal_fd;    /* the pty's master once started, for the caller to take; else -1 */
    unsigned sample_every_ms;
};

/* Beside a scratch on disk, for as long as that has work which is nowhere else. */
#define RESCUE_NOTE SCRATCH_FOLDER "/%s.inputs-1"

struct boundary_kind {
    const char *name;
    /* Looks at the machine and decides how each limit is enforced. Makes nothing. */
    struct boundary *(*open)(const struct boundary_order *order, struct error *err);
    /* What reap needs if the supervisor dies. Each call adds to the earlier ones. The caller owns
     * it. */
    json_t *(*traces)(const struct boundary *boundary);
    /* Starts only what would die with this process, so it can run while the lease is being
     * written. */
    int (*begin)(struct boundary *boundary, const struct boundary_streams *streams,
                 struct error *err);
    int (*build)(struct boundary *boundary, struct error *err);
    /* Puts the first input, without these paths, beneath what the feed has brought. 1 if it did,
     * and 0 if this machine cannot. NULL where inputs are always copied. */
    int (*layer)(struct boundary *boundary, const struct strings *hidden, struct error *err);
    /* Does all that can be done before the command is known. The feed still takes files. */
    int (*prepare)(struct boundary *boundary, struct error *err);
    /* Starts the deadlines of a prepared sandbox, and its count of CPU time. */
    void (*start_clock)(struct boundary *boundary);
    /* Returns once the job is confined. With a terminal, the command waits for resume. */
    int (*start)(struct boundary *boundary, const struct strings *command,
                 const struct strings *variables, struct error *err);
    void (*resume)(struct boundary *boundary);
    struct boundary_event (*read_event)(struct boundary *boundary);
    int (*sample)(struct boundary *boundary, struct error *err);
    /* The same, but it also waits for a guest's figures of this moment. */
    int (*catch_up)(struct boundary *boundary, struct error *err);
    void (*signal)(struct boundary *boundary, int signal);
    /* Opens one more door for a running job, and adds it to `doors` and its sockets to `gateway`.
     */
    int (*add_door)(struct boundary *boundary, const struct boundary_door *door, struct error *err);
    /* In a job that runs, has the names in each mount with its MOUNT_BIT in `changed` looked up
     * afresh. Then it puts something empty over each of `covers`, and sets its cause. */
    void (*update_mounts)(struct boundary *boundary, uint64_t changed, struct cover *covers,
                          size_t count);
    /* Puts the file of `mount` in the place of the inode that the job has there. May be NULL. */
    int (*replace_file)(struct boundary *boundary, const struct path_grant *mount, ino_t shown,
                        struct error *err);
    /* The network namespace that the job, or its engine, runs in. It stays the boundary's. */
    int (*network_fd)(const struct boundary *boundary);
    /* NULL if the job's ports are in that namespace. Otherwise it has the guest connect to `port`
     * there, and take requests for connections: see network/inbound_protocol.h. */
    void (*call_back)(struct boundary *boundary, uint16_t port);
    /* Freezes every process, and returns the name of the mechanism, or NULL on error. Call thaw in
     * both cases. Until then, open_workspace shows at least `path`, which is a normalized path. */
    const char *(*freeze)(struct boundary *boundary, const char *path, struct error *err);
    void (*thaw)(struct boundary *boundary);
    /* Ends every process and takes the last usage. False if some process may still run. If init
     * had left a reason for failing, it replaces `*reason`. */
    bool (*stop)(struct boundary *boundary, struct error *reason);
    /* The stopped or frozen job's workspace as it is stored, which the caller may read and must
     * close. Of an overlay it is the upper layer. */
    int (*open_workspace)(struct boundary *boundary, struct error *err);
    /* These two are NULL unless a guest has the job's files. If the supervisor dies, the guest ends
     * the job and sends them, for as long as another process holds the lifeline. This opens the
     * folder where they arrive. The lifeline stays the boundary's. */
    int (*open_landing)(struct boundary *boundary, int *lifeline_fd, struct error *err);
    /* For that process: whether all of them have arrived. */
    bool (*await_files)(int lifeline_fd, int workspace_fd, const json_t *traces);
    /* Removes all state, then looks again. The credentials check is not the boundary's. */
    void (*destroy)(struct boundary *boundary, struct cleanup *cleanup);
    void (*free)(struct boundary *boundary);
    /* Destroy, for a job whose supervisor died. */
    void (*reap)(const char *id, const json_t *traces, struct cleanup *cleanup);
};

/* NULL if this version has no such boundary. */
const struct boundary_kind *boundary_kind_named(const char *name);
/* The bytes that the job's files may take. */
uint64_t boundary_room_for_files(const struct plan *plan);
/* A repository that lies apart from its project is stored beside it. This gives where a path of the
 * workspace is then, for the feed, for freeze and in what open_workspace opens. */
RETURNS_MEMORY char *boundary_stored_path(const struct plan *plan, const char *path);
/* Whether the end of the command waits for processes that still write to the workspace. */
bool boundary_awaits_writers(const struct boundary *boundary);
bool boundary_has_door(const struct boundary *boundary, const struct boundary_door *door);
/* Closes the sockets of `gateway` from that one on. */
void boundary_drop_sockets(struct boundary *boundary, size_t first);
/* Adds to `hidden`, with a copy of the path. */
void boundary_hide(struct boundary *boundary, size_t mount, const char *path);
/* Removes the job's scratch on disk, if it has one, and adds that to the writable layer's check. */
void boundary_remove_disk(const struct state *state, const char *id, struct cleanup *cleanup);
void boundary_close_overlays(struct boundary *boundary);
/* An overlay remembers which of the host's files each name led to. This makes it forget all that
 * are not in use, so that the job sees a file that an editor has replaced. */
void overlay_forget_names(int picked_fd);
void boundary_refresh_overlays(const struct boundary *boundary);
/* For a kind's free: all that struct boundary owns, but its feed and event_fd. */
void boundary_free_common(struct boundary *boundary);
