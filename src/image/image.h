/* A root file system in the store, pinned by its digest. */
#pragma once

#include "base/memory.h"
#include "formats/digest.h"

struct image {
    char *name;
    struct digest digest;
    char *root;               /* the canonical folder that holds its files */
    struct strings variables; /* its Env, as NAME=VALUE */
};
