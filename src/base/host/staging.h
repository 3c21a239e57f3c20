/* A copy in the destination's file system that has no name until it is whole and judged. What was
 * hashed is therefore what appears. Failure is -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/formats/digest.h"

struct staged {
    int folder_fd; /* not owned */
    int fd;
    char temporary[64]; /* its hidden name, where it has needed one */
    const char *draft;  /* the hidden name to take from now on; NULL for a random one */
};

#define AUTO_STAGED __attribute__((cleanup(staged_discard)))
#define NOT_STAGED ((struct staged){ .folder_fd = -1, .fd = -1 })

struct copy_source {
    int fd;
    uint64_t offset, size;
    /* Told of every few megabytes; false stops the copy with ECANCELED. May be NULL. */
    bool (*advance)(void *context, uint64_t bytes);
    void *context;
    const struct digest *known; /* of bytes that nothing can have changed since; or NULL */
};

/* A private file in that folder that is gone once it is closed. */
int nameless_file(int folder_fd);

/* Writes at the position of `fd`. A source that ends early is ENODATA. Blocks of zeros become
 * holes.
 */
int copy_hashed(const struct copy_source *source, int fd, struct digest *digest);

/* In the place of a folder, for a copy that will get no name. */
#define IN_MEMORY (-2)

int staged_create(struct staged *staged, int folder_fd, mode_t mode);
/* Creates and fills it. */
int staged_copy(struct staged *staged, int folder_fd, const struct copy_source *source, mode_t mode,
                struct digest *digest);
int staged_link(struct staged *staged, int folder_fd, const char *target);
/* Without `replace`, a name that exists is EEXIST. */
int staged_commit(struct staged *staged, int folder_fd, const char *name, bool replace);
void staged_discard(struct staged *staged);
