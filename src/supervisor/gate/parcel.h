/* A parcel is an output on its way through the gate, with the hashed copy of its bytes. */
#pragma once

#include "base/host/parallel.h"
#include "base/host/staging.h"
#include "supervisor/gate/gate.h"

#define BATCH_PARCELS 64

struct parcel {
    struct output *output;
    int folder_fd;
    struct staged staged;
    int readable; /* the same file as `staged`, read-only; -1 if it could not be staged */
    bool is_due;  /* it is a file to inspect, and staging it has not been tried yet */
};

/* Outputs that follow one another. Its small files are staged by a second thread, while the first
 * has the batch before it inspected and placed. */
struct batch {
    const struct gate_order *order;
    bool places; /* the copies will get names in the destination */
    int own_fds; /* the folder /proc/self/fd; not owned */
    struct parcel parcels[BATCH_PARCELS];
    size_t count;
    struct parallel staging;
};

/* Takes outputs from `*next` on. With `ahead`, the staging starts at once. Until batch_finish(),
 * the caller leaves those outputs alone. */
void batch_start(struct batch *batch, struct outputs *outputs, size_t *next, bool ahead);
void batch_finish(struct batch *batch);
/* Stages a parcel that is still due. `advance` is as in struct copy_source. A failure is noted in
 * the output. */
void parcel_stage(const struct batch *batch, struct parcel *parcel,
                  bool (*advance)(void *context, uint64_t bytes), void *context);
void parcel_drop(struct parcel *parcel);
