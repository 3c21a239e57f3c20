/* The two boundaries that give a job a kernel of its own, from the supervisor's side. Each is a
 * native sandbox, the outer one, whose job is cordon-bridge with an engine. The limits, the broker,
 * the gate and the cleanup proof rest on that, and so on nothing that the guest says. */
#pragma once

#include <sys/ioctl.h>

#include "boundary/bridged/engine.h"
#include "boundary/channel/protocol.h"

extern const struct boundary_kind gvisor_boundary, vm_boundary;

/* The rest is shared by the files of this folder. */

#define BRIDGE_PROGRAM ENGINE_FOLDER "/cordon-bridge"

struct bridged {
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
    bool took_leave, awaits_sample;
    enum {
        FREEZE_NONE,
        FREEZE_ASKED,
        FREEZE_DONE
    } freeze;
    struct error why_unfrozen;
    struct boundary_event overheard; /* while something else was awaited; see has_event */
};

/* outer.c */
int bridged_open_outer(struct bridged *bridged, struct error *err);
int bridged_begin_outer(struct bridged *bridged, const struct boundary_streams *streams,
                        struct error *err);
int bridged_start_outer(struct bridged *bridged, struct error *err);
/* Writes the steps up to GUEST_BUILD. */
void bridged_brief_guest(struct bridged *bridged);
/* How long the guest may take over what a whole processor does in `quick_ms`. */
uint64_t bridged_patience(const struct bridged *bridged, uint64_t quick_ms);

/* reports.c: neither waits. */
struct boundary_event bridged_hear_guest(struct bridged *bridged);
void bridged_hear_engine(struct bridged *bridged);
/* Says why the guest is gone, in its words or the engine's. False if neither had any. */
bool bridged_explain_loss(struct bridged *bridged, struct error *reason);
