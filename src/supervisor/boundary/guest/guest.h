/* The two boundaries that give a job a kernel of its own, from the supervisor's side. Each is a
 * native sandbox, the outer one, whose job is cordon-bridge with an engine. The limits, the broker,
 * the gate and the cleanup proof rest on that, and so on nothing that the guest says. */
#pragma once

#include <sys/ioctl.h>

#include "supervisor/boundary/channel/protocol.h"
#include "supervisor/boundary/guest/engine.h"

extern const struct boundary_kind gvisor_boundary, vm_boundary;

/* The rest is shared by the files of this folder. */

struct guest_boundary {
    struct boundary boundary;
    const struct engine *engine;
    struct engine_launch launch;
    struct plan outer_plan; /* borrows all but its mounts */
    struct hosting hosting;
    struct boundary *outer;
    bool outer_started;
    struct feed control;  /* its descriptor is the event_fd */
    struct feed *lender;  /* whose feed the boundary has, for the inputs; or NULL */
    unsigned guest_flags; /* enum guest_flags */
    int master_fd;        /* of the outer pty, or -1 */
    struct winsize size;
    uint64_t cpu_before_ms;

    /* What the guest and the engine have said. */
    struct guest_report arriving;
    size_t arrived;
    bool silent; /* its stream has ended, or made no sense */
    struct error failure;
    int complaints_fd;
    struct buffer complaints;
    bool took_leave, awaits_sample, awaits_door;
    struct error why_no_door; /* empty if it was opened */
    enum {
        FREEZE_NONE,
        FREEZE_ASKED,
        FREEZE_DONE
    } freeze;
    unsigned forsaken_freezes; /* given up on, and not yet answered */
    struct error why_unfrozen;
    struct boundary_event overheard; /* while something else was awaited; see has_event */
};

/* outer.c */
int guest_open_outer(struct guest_boundary *guest, struct error *err);
int guest_begin_outer(struct guest_boundary *guest, const struct boundary_streams *streams,
                      struct error *err);
int guest_start_outer(struct guest_boundary *guest, struct error *err);
/* Writes the steps up to GUEST_BUILD. */
void guest_send_plan(struct guest_boundary *guest);

/* patience.c: scales a timeout that suits one whole CPU, so that a guest with `cpus` below 1 gets
 * longer. */
uint64_t guest_timeout_ms(const struct guest_boundary *guest, uint64_t quick_ms);
/* How long it may take to hand over what is left. `workspace_fd` is -1 if that is not wanted. */
uint64_t guest_leave_ms(const struct guest_boundary *guest, int workspace_fd);
/* Whether all of that came, by the bridge's status on the outer sandbox's readable `event_fd`. */
bool guest_took_leave(int lifeline_fd);
#define TRACE_MILLICPUS "millicpus"
bool guest_await_files(int lifeline_fd, int workspace_fd, const json_t *traces);

/* reports.c: neither waits. */
struct boundary_event guest_read_reports(struct guest_boundary *guest);
void guest_read_complaints(struct guest_boundary *guest);
/* Says why the guest is gone, in its words or the engine's. False if neither had any. */
bool guest_explain_loss(struct guest_boundary *guest, struct error *reason);
