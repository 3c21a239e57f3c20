/* The watchdog for files that a job writes to a disk, where no quota holds it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct disk_use {
    uint64_t bytes, inodes;
};

struct disk_watch {
    int folder_fd; /* not owned */
    struct disk_use limit;
    struct disk_use used;                         /* as of the latest count */
    struct disk_use free_at_start, free_at_count; /* on the whole file system */
    uint64_t count_at_ms;
};

/* `used` is what the folder holds already. */
int disk_watch_start(struct disk_watch *watch, int folder_fd, struct disk_use limit,
                     struct disk_use used, struct error *err);
/* Brings `used` up to date if it may be past the limit. `proc_fd` is the job's /proc, or -1. Fails
 * if the job is about to fill the file system. */
int disk_watch_sample(struct disk_watch *watch, int proc_fd, struct error *err);
/* What a folder holds. False if a part of it could not be seen. */
bool disk_count(int folder_fd, struct disk_use *use);
