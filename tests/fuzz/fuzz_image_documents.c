/* An image's name, and its index, manifest and configuration. */
#include <string.h>

#include "base/path.h"
#include "front/image/documents.h"
#include "fuzz.h"
#include "supervisor/image/store.h"

static void try_reference(const char *text)
{
    struct reference reference, again;
    struct error err;
    if (reference_parse(text, &reference, &err) < 0)
        return;
    AUTO_FREE char *link = image_store_link(reference.name), *normal = path_normal(link);
    REQUIRE(normal && strcmp(path_name(link), path_below(normal, STORE_NAMES)) == 0);
    AUTO_FREE char *pinned = reference_format(reference.name, reference.digest);
    if (strcmp(reference.name, IMAGE_HOST) != 0)
        REQUIRE(reference_parse(pinned, &again, &err) == 0 &&
                digest_equal(&again.digest, &reference.digest));
}

static void try_choosing(const json_t *entries)
{
    struct descriptor descriptor;
    struct error err;
    const json_t *chosen = document_choose(entries, &(struct reference){ "tool:one" }, &err);
    if (chosen && descriptor_read(chosen, &descriptor, &err) == 0)
        REQUIRE(descriptor_fits(chosen) && descriptor.size <= INT64_MAX);
}

static void try_config(const json_t *document)
{
    AUTO_IMAGE_CONFIG struct image_config config = { 0 };
    struct error err;
    if (image_config_read(document, &config, &err) < 0)
        return;
    REQUIRE(config.layers.count && config.layers.count <= IMAGE_MOST_LAYERS);
    VECTOR_EACH (variable, &config.variables)
        REQUIRE(**variable != '=' && strchr(*variable, '='));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    try_reference(text);
    json_auto_t *document = document_parse((const char *)data, size, &err);
    try_choosing(document_is_docker_list(document) ? document
                                                   : json_object_get(document, "manifests"));
    REQUIRE(!manifest_is_artifact(document) || json_object_get(document, "config"));
    try_config(document);
    return 0;
}
