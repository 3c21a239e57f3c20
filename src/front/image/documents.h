/* The JSON documents of OCI and Docker images, which anybody may have written. Nothing here reads a
 * file. What is returned points into the document. */
#pragma once

#include <jansson.h>

#include "base/units.h"
#include "supervisor/plan/reference.h"

#define DOCUMENT_MOST_SIZE (8 * MIB)
#define IMAGE_MOST_LAYERS 1024

/* This machine's, as OCI spells it. */
extern const char image_architecture[];

struct descriptor {
    struct digest digest;
    uint64_t size;
};

struct image_config {
    VECTOR(struct digest) layers; /* of their plain tars */
    struct strings variables;     /* each name once */
};

#define AUTO_IMAGE_CONFIG __attribute__((cleanup(image_config_free)))

/* The caller owns it. */
json_t *document_parse(const char *data, size_t size, struct error *err);
int descriptor_read(const json_t *json, struct descriptor *descriptor, struct error *err);
/* Whether an entry of an index may be an image for this machine. */
bool descriptor_fits(const json_t *json);
/* Whether it asks for no more than the architecture's first CPUs have, unlike amd64's v3. */
bool descriptor_is_baseline(const json_t *json);
/* Whether a manifest is that of a chart, a signature or the like. */
bool manifest_is_artifact(const json_t *json);
/* Whether this is the manifest.json of `docker save`. */
bool document_is_docker_list(const json_t *json);
/* The one image of an index.json's manifests or of Docker's list that is meant, or NULL. */
const json_t *document_choose(const json_t *entries, const struct reference *wanted,
                              struct error *err);
/* Fills a zeroed config. Free it after a failure too. */
int image_config_read(const json_t *json, struct image_config *config, struct error *err);
void image_config_free(struct image_config *config);
