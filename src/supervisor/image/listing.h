/* The text that pins an image's files: a first line with its version, then for each variable and
 * each file, in a fixed order, "MODE SHA256 NAME" and a NUL. The digest is of a file's bytes, a
 * link's target or a variable's value. Owners and times are no part of it. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"
#include "supervisor/image/image.h"

#define LISTING_MOST_SIZE (2 * GIB)

struct listing {
    const char *doing;
    image_progress_shower *show; /* or NULL */
    uint64_t expected_bytes;
    /* What is found: */
    struct buffer text;
    uint64_t bytes, entries;
};

#define AUTO_LISTING __attribute__((cleanup(listing_free)))

/* Of the root in an image's folder. */
int listing_make(struct listing *listing, int folder_fd, const struct strings *variables,
                 struct error *err);
/* Adds "added NAME", "changed NAME" or "missing NAME" for each difference. */
void listing_compare(const struct buffer *then, const struct buffer *now,
                     struct strings *differences);
void listing_free(struct listing *listing);
