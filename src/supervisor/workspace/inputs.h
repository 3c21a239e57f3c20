/* The files that go into a workspace: at its start, and by each put. */
#pragma once

#include "api/sandbox.h"
#include "supervisor/boundary/feed.h"
#include "supervisor/gate/manifest.h"

struct inputs {
    const struct plan *plan;       /* its inputs, and the limits that they must fit */
    const struct job_files *files; /* or NULL */
    const struct sandbox_options *options;
    bool may_layer; /* the boundary can show the first input through an overlay */
    struct manifest manifest;
    uint64_t listed_ms; /* when the listing began, by the wall clock */
    /* Set if that input is a project, or large. Its entries are then mostly not copied. */
    bool is_layered;
    struct layer layer;
    struct error misfit;       /* why it could not be copied instead; or empty */
    struct strings left_out;   /* credential files, sockets */
    struct strings unreadable; /* of a project, until the user is told */
};

/* Fills the manifest, and refuses inputs that do not fit or that clash. */
int inputs_list(struct inputs *inputs, struct error *err);
/* merge.c, for that: adds the mount points, and sorts. Folders of the same name merge. Anything
 * else would hide one input behind another, and is refused. */
int inputs_merge(struct inputs *inputs, struct error *err);
/* copy_in.c: sends what is listed, but for credential files and what is to lie beneath an overlay.
 */
int inputs_copy(struct inputs *inputs, struct feed *feed, struct error *err);
/* Sends that too, where there can be no overlay. */
int inputs_copy_rest(struct inputs *inputs, struct feed *feed, struct error *err);
void inputs_free(struct inputs *inputs);

/* The number of the input folder that is the destination too, so that work is in place; or -1. */
int input_in_place(const struct plan *plan, const char *destination);
/* Opens an input as O_PATH, and checks that it is what was vetted. The caller closes it. */
struct work_tree input_open(const struct plan *plan, unsigned index, struct stat *status,
                            struct error *err);
/* For the gate: opens the host's file that an entry came from. The context is the plan. */
int input_open_original(const void *context, const struct manifest_entry *entry);
