/* An engine is the program that gives a job a kernel of its own: runsc or QEMU. It runs beside
 * cordon-bridge in a native sandbox, the outer one, and starts cordon-guest on that kernel. Its
 * stdin is a stream socket, which it must join to the guest as the channel. What it writes to
 * stdout and stderr is shown if it fails. */
#pragma once

#include "supervisor/boundary/boundary.h"

/* A file or folder of the host that the outer sandbox shows, read-only. Everybody must be able to
 * read it, though not to reach it. */
struct engine_file {
    char *source; /* canonical */
    char *target;
};

/* It owns all of its strings. */
struct engine_launch {
    struct strings command;
    VECTOR(struct engine_file) files;
    struct provisions provisions; /* files that are made for it */
    uint64_t memory, pids; /* the outer sandbox's limits: the job's, and what the engine needs */
    bool uses_kvm;         /* the outer sandbox must have /dev/kvm */
    char *description;     /* for the record: the program, and how it runs the job */
};

struct engine {
    const char *name;
    /* The guest is shown the outer sandbox's own files, for which the engine makes namespaces and
     * mounts. Otherwise it builds a sandbox of its own, and inputs and outputs cross the channel.
     */
    bool sees_outer;
    /* Finds the programs, and builds what is not cached yet. What is missing is an error that says
     * how to get it. */
    int (*prepare)(const struct boundary_order *order, struct engine_launch *launch,
                   struct error *err);
};

int engine_add_file(struct engine_launch *launch, const char *path, const char *target,
                    struct error *err);
void engine_launch_free(struct engine_launch *launch);
