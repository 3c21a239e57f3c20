/* The native boundary: namespaces, seccomp and Landlock on the host's own kernel. */
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include "base/message.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/boundary/native/holders.h"
#include "supervisor/limits/cgroup.h"
#include "supervisor/limits/disk_watch.h"
#include "supervisor/limits/signal_freeze.h"

extern const struct boundary_kind native_boundary;

/* The rest is shared by the files of this folder. */

/* Folders that the scratch file system holds before any input: they are not the job's inodes. */
#define SCRATCH_OWN_INODES 9
/* The same for two overlays, or for the folders that lead to a project in /tmp. */
#define WORKSPACE_OWN_INODES 32
/* The same for runsc's state: a folder and two files. */
#define ENGINE_OWN_INODES 3

/* The machine as the job is shown it. */
struct view {
    int folder_fd;
    uint64_t memory, memory_in_use;
    cpu_set_t cpus; /* empty if the job may use as many as there are */
    uint64_t boot_time, busy_ticks, idle_ticks;
};

struct watched_cache {
    const char *name;
    struct disk_watch watch; /* its folder is owned here */
};

struct native {
    struct boundary boundary;
    struct mount_table host_mounts;
    struct cgroups *cgroups;
    bool cgroups_made;
    pid_t init_pid;
    int init_pidfd;
    bool init_reaped;
    bool maps_other_user; /* the caller is root, and the job is somebody else on the host */
    uint64_t born_ms;
    struct boundary_streams streams;
    int scratch_fd, proc_fd, network_fd, segments_fd;
    char *disk_path; /* of a scratch on disk; or NULL */
    int disk_fd;
    struct disk_watch disk_watch;
    VECTOR(struct watched_cache) caches;
    bool is_layered;
    struct signal_freeze freeze;
    struct namespace_mark network_mark, mount_mark;
    struct view view;
    size_t first_served;    /* in facts.mounts: /usr, then each STEP_SERVE after it */
    uint64_t cpu_before_ms; /* spent on copying the inputs */
};

static inline struct native *native_of(const struct boundary *boundary)
{
    return (struct native *)boundary;
}

/* native.c: waits for the first report on `fd` that does not bring a socket for the broker. */
int native_await_report(struct native *native, int fd, struct report *report,
                        struct message_fds *fds, struct error *err);

/* native.c: how the job ended, from a readable `event_fd`. The report stays there. */
struct boundary_event native_last_event(int lifeline_fd, struct boundary_usage *usage);

/* network.c */
int native_add_door(struct boundary *boundary, const struct boundary_door *door, struct error *err);
int native_network_fd(const struct boundary *boundary);

/* Links into /usr on most machines, and folders of their own on the rest. */
static const char *const system_folders[] = { "/bin", "/sbin", "/lib", "/lib32", "/lib64" };

/* live_mounts.c */
void native_update_mounts(struct boundary *boundary, uint64_t changed, struct cover *covers,
                          size_t count);
int native_replace_file(struct boundary *boundary, const struct path_grant *mount, ino_t shown,
                        struct error *err);

/* spawn_init.c: starts init in new namespaces, and maps the job's user. */
int native_spawn_init(struct native *native, struct error *err);
/* Sends init an order with descriptors, and closes them. */
int native_hand_over(struct native *native, struct message_fds *fds, struct error *err);

/* layout.c: feeds the steps that build the job's root. Where the workspace is mounted late, the
 * second call feeds the rest once the inputs are there. */
int native_lay_out(struct native *native, struct error *err);
int native_finish_layout(struct native *native, struct error *err);
void native_note_mount(struct native *native, const char *path, bool is_writable, const char *by);
/* workspace.c */
bool native_mounts_workspace_late(const struct native *native);
void native_await_inputs(struct native *native);
int native_layer(struct boundary *boundary, const struct strings *hidden, struct error *err);
void native_place_workspace(struct native *native);
void native_note_workspace(struct native *native);
int native_open_workspace(struct boundary *boundary, struct error *err);
/* disk.c: the first only chooses the folder. */
int native_place_disk(struct native *native, struct error *err);
int native_lay_out_disk(struct native *native, struct error *err);
/* Feeds the plan's next cache. */
int native_serve_cache(struct native *native, const struct path_grant *cache, struct error *err);
int native_sample_disk(struct native *native, struct error *err);
/* Once the job has stopped: frees all of its scratch on disk but the workspace. */
void native_make_room(const struct native *native);
/* etc.c: the files that are made up, and for the host's system, those that it grants. */
void native_lay_out_etc(struct boundary *boundary, bool from_host);
/* image_root.c: fills in the rest from `order.image->root`, which is all that it reads of it. */
int native_lay_out_image(struct native *native, struct error *err);
/* root_mount.c: for a root caller, hands init a detached copy of the grant's mount that the job
 * can read, and says so in `step`. Any other caller's init opens the source, and is told its
 * device. */
int native_hand_mount(struct native *native, const struct path_grant *grant,
                      struct step_header *step, struct error *err);
/* The same for a folder that the job writes to, or that an overlay lets it change. */
enum handing {
    HAND_TO_READ,
    HAND_AS_OWNER,
    HAND_WRITABLE,
};
int native_hand_folder(struct native *native, const char *path, enum handing how,
                       struct step_header *step, struct error *err);
/* The detached copy that these hand over. The caller closes. */
int native_clone_mount(const struct native *native, const struct path_grant *grant,
                       enum handing how, struct error *err);

/* view.c: the first also chooses the job's CPUs. `files` is the bytes that the job's files take. */
int native_lay_out_view(struct native *native, struct error *err);
void native_refresh_view(struct native *native, uint64_t files);

/* enforce.c */
void native_choose_enforcers(struct native *native);
void native_feed_limits(struct native *native);
int native_sample(struct boundary *boundary, struct error *err);
void native_measure(struct native *native, const struct rusage *init_usage);

/* freeze.c */
const char *native_freeze(struct boundary *boundary, const char *path, struct error *err);
void native_thaw(struct boundary *boundary);

/* proof.c */
json_t *native_traces(const struct boundary *boundary);
void native_destroy(struct boundary *boundary, struct cleanup *cleanup);
void native_reap(const char *id, const json_t *traces, struct cleanup *cleanup);
