/* cordon-init, PID 1 of a job: it carries out the supervisor's steps, starts the command, and
 * reaps until that ends. It never reads what the job writes. */
#pragma once

#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/message.h"
#include "supervisor/boundary/channel/tree.h"
#include "supervisor/boundary/doors.h"
#include "supervisor/boundary/protocol.h"

struct step {
    struct step_header header;
    const char *first, *second;
};

struct init {
    int scratch_fd, workspace_fd, proc_fd, view_fd, network_fd;
    pthread_t network_maker;
    struct error network_error;
    bool one_thread, low_ports_open;
    int resolver_fd;
    struct doors doors;
    struct strings writable; /* relative to the root */
    unsigned served;
    mode_t umask;
    uint64_t served_by_bind;
    dev_t source_device;   /* of the source that is served next */
    struct strings hidden; /* in it */

    struct tree_receiver inputs;
    VECTOR(dev_t) overlays; /* those that the job writes to */

    rlim_t rlimits[RLIM_NLIMITS]; /* 0 leaves one as it is */
    cpu_set_t cpus;
    bool is_pinned, answers_calls;
    int questions_fd; /* seccomp's listener, or -1 */
    unsigned terminal_streams;
    struct message_fds engine_fds; /* the command's descriptors after stderr */
    bool engine_nests, engine_lingers;
    struct message_fds ready; /* for REPORT_READY; none until init is confined */
    int landlock;
    struct strings variables, arguments;
};

typedef int step_handler(struct init *init, const struct step *step, struct error *err);

/* root.c */
step_handler step_scratch, step_folder, step_symlink, step_text, step_bind, step_writable,
    step_kernel_folders, step_enter_root;
/* The same folder, empty, for whoever needs one while the root is built. */
#define EMPTY_FOLDER STAGE "/empty"

/* serve.c */
step_handler step_source_device, step_serve;
/* The step's source, from the host's tree or from the supervisor. The caller closes it. */
int serve_open_source(const struct init *init, const struct step *step, struct error *err);
/* Mounts a detached tree. An empty path stands for `at` itself. */
int serve_attach(int tree, int at, const char *path);
/* hide.c: failure is -1 with errno set. */
step_handler step_hide;
/* Mounts at `place` the overlay's layer that takes the hidden files out of `source`, and opens it.
 */
int hide_make_layer(const struct init *init, int source, const char *place);
/* Makes that layer of a folder that is there. */
int hide_fill_layer(const struct init *init, int source, int layer);
/* Removes the hidden files from the bind mount at `place`, by rebuilding each folder that holds
 * one. */
int hide_in_bind(struct init *init, const char *place);
/* workspace.c */
step_handler step_host_folder, step_layer, step_inputs, step_place, step_fixed_text;
/* graft.c */
step_handler step_image;

/* namespaces.c */
int namespaces_begin(struct init *init, struct error *err);
step_handler step_identity, step_enter_network, step_join_cgroups;

/* gateway.c */
step_handler step_door, step_gateway;

/* start.c */
step_handler step_host_engine, step_umask, step_rlimit, step_cpu, step_pin, step_terminal,
    step_confine, step_variable, step_argument, step_start;

/* answer.c */
step_handler step_answer_calls;
/* Init is under its own filter. With this as a last argument, which none of the calls has, it
 * reaches the kernel. */
#define ASK_THE_KERNEL 0x636f7264U
/* Needs no_new_privs. */
int answer_begin(struct init *init, struct error *err);
/* When `questions_fd` is readable. False if init can no longer answer. */
bool answer_call(const struct init *init);
/* rename.c: readies the folder that the job is about to rename. Gives an errno for the job, or 0.
 */
int rename_prepare(const struct init *init, const struct seccomp_notif *question);

/* watch.c: returns when the command has ended, the deadline has passed or the lifeline is cut. */
void watch_job(const struct init *init, pid_t job, int children_fd, const struct step *start);

/* steps.c */
int init_main(bool one_thread);
int init_report(struct report report, const struct message_fds *fds);
/* Waits for the supervisor's next order, which must bring `count` descriptors. */
int init_receive(struct message_fds *fds, size_t count, struct error *err);
