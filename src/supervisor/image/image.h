/* A root file system in the store, pinned by its digest. */
#pragma once

#include "base/error.h"
#include "base/formats/digest.h"
#include "base/host/state.h"

struct image {
    char *name;
    struct digest digest;
    char *root;               /* the canonical folder that holds its files */
    struct strings variables; /* its Env, as NAME=VALUE */
    int folder_fd;            /* its place in the store, locked so that it cannot be removed */
};

#define AUTO_IMAGE __attribute__((cleanup(image_close)))

/* Finds NAME or NAME@sha256:HEX, and fills a zeroed image. Close it after a failure too. */
int image_open(const struct state *state, const char *text, struct image *image, struct error *err);
/* A zeroed image is closed already. */
void image_close(struct image *image);

struct image_progress {
    const char *doing;     /* "unpacking layer 2 of 5" */
    uint64_t bytes, total; /* the total is 0 where it is not known */
};

typedef void image_progress_shower(const struct image_progress *progress);

static inline void image_show(image_progress_shower *show, const char *doing, uint64_t bytes,
                              uint64_t total)
{
    if (show)
        show(&(struct image_progress){ doing, bytes, total });
}

/* Reads every file again, and adds a line such as "changed /etc/motd" for each difference from what
 * was imported. `show` may be NULL. */
int image_check(const struct image *image, image_progress_shower *show, struct strings *differences,
                struct error *err);
