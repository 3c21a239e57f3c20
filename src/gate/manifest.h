/* What a job was given, so that the gate can tell what it changed. The manifest owns its paths. */
#pragma once

#include <sys/stat.h>

#include "base/memory.h"
#include "formats/digest.h"

struct manifest_entry {
    char *path;  /* under /workspace */
    mode_t mode; /* type and permissions as the job got them; 0 if it was left out */
    bool is_mount_point;
    bool survived;  /* set by the gate */
    unsigned input; /* which of the plan's inputs brought it; past the last if none did */
    uint64_t size, modified_ns;
    struct digest digest; /* of a file's bytes or a link's target */
};

struct manifest {
    struct manifest_entry *items;
    size_t count, capacity;
};

/* By path, which puts a folder before its contents. */
void manifest_sort(struct manifest *manifest);
/* NULL if the sorted manifest has no such path, or it was left out. */
struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path);
void manifest_free(struct manifest *manifest);

/* A time before 1970 counts as 1970. */
static inline uint64_t modified_ns(const struct stat *status)
{
    if (status->st_mtim.tv_sec < 0)
        return 0;
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}
