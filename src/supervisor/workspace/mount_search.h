/* Finds the credential files, sockets and FIFOs in a job's mounted folders. */
#pragma once

#include "base/host/state.h"
#include "supervisor/plan/plan.h"

#define KIND_CHANNEL "socket or FIFO"

struct mounted_file {
    size_t mount; /* among the plan's */
    char *path;   /* in that mount */
    char *kind;
};

struct mounted_files {
    struct mounted_file *items; /* sorted */
    size_t count, capacity;
};

struct mount_source {
    int fd;         /* kept from the first search on, since the host may rename a folder */
    uint64_t stamp; /* differs once the host has added, replaced or removed a name */
};

struct mount_sources {
    const struct plan *plan;
    const struct state *state;
    VECTOR(struct mount_source) each;
    uint64_t changed; /* a search adds the MOUNT_BIT of each whose stamp differs */
};

/* After a failure, `found` has what could be searched. Any thread may call it. */
int mounts_search(struct mount_sources *sources, int cancel_fd, struct mounted_files *found,
                  struct error *err);
void mount_sources_close(struct mount_sources *sources);
bool mounted_files_have(const struct mounted_files *found, const struct mounted_file *file);
void mounted_files_free(struct mounted_files *found);
