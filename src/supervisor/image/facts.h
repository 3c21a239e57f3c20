/* What the store notes about an image, in its image.json. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/formats/digest.h"

#define IMAGE_SCHEMA "cordon.image/1"
#define IMAGE_FACTS_FILE "image.json"

/* What the digest is of: an OCI index or manifest, Docker's configuration, or the listing. */
#define IMAGE_KIND_OCI "oci"
#define IMAGE_KIND_DOCKER "docker"
#define IMAGE_KIND_FILES "files"

struct image_facts {
    struct digest digest, listing;
    const char *kind;
    char *name; /* the one that it was first imported under */
    struct strings variables;
    uint64_t size, entries;
    struct timestamp imported;
};

#define AUTO_IMAGE_FACTS __attribute__((cleanup(image_facts_free)))

/* Fills zeroed facts. Free them after a failure too. */
int image_facts_read(int folder_fd, struct image_facts *facts, struct error *err);
void image_facts_free(struct image_facts *facts);
