/* The files that guests boot from, kept in the state folder's vm/. A name is made of all that went
 * into its file, so no file ever changes. One that lies unused for a month is removed. */
#pragma once

#include "base/formats/digest.h"
#include "base/host/state.h"

struct cache_recipe {
    const char *kind;
    struct digest key;
    /* Fills the empty file at `path`, which `fd` has open. */
    int (*build)(const void *context, int fd, const char *path, struct error *err);
    const void *context;
};

/* The canonical path of the file, which is built if it is missing. The caller frees. */
char *cache_provide(const struct state *state, const struct cache_recipe *recipe,
                    struct error *err);
/* Adds to a key what changes when the file at `path` does. */
int cache_key_add_file(struct hasher *key, const char *path, struct error *err);
