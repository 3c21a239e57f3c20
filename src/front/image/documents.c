#include "front/image/documents.h"

#include <string.h>

#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/text.h"

/* What the kernel lets one variable be. */
#define MOST_VARIABLE (128 * KIB - 1)
#define MOST_VARIABLES 4096

#if defined(__x86_64__)
const char image_architecture[] = "amd64";
#elif defined(__aarch64__)
const char image_architecture[] = "arm64";
#endif

/* One digest must mean one image, so no document may pass for two of these. */
static bool is_ambiguous(const json_t *json)
{
    int roles = json_is_array(json_object_get(json, "manifests")) +
                json_is_array(json_object_get(json, "layers")) +
                json_is_object(json_object_get(json, "rootfs"));
    return roles > 1;
}

json_t *document_parse(const char *data, size_t size, struct error *err)
{
    static const char mark[] = "\xef\xbb\xbf";
    size_t skipped = size >= strlen(mark) && !memcmp(data, mark, strlen(mark)) ? strlen(mark) : 0;
    json_error_t fault;
    json_auto_t *json = json_loadb(data + skipped, size - skipped, JSON_REJECT_DUPLICATES, &fault);
    if (!json)
        error_set(err, "line %d is not valid JSON: %s", fault.line, fault.text);
    else if (is_ambiguous(json))
        error_set(err, "it is more than one of index, manifest and configuration");
    else
        return json_incref(json);
    return NULL;
}

int descriptor_read(const json_t *json, struct descriptor *descriptor, struct error *err)
{
    const json_t *size = json_object_get(json, "size");
    if (!digest_parse(json_field_or(json, "digest", ""), &descriptor->digest))
        return error_set(err, "\"%.80s\" is not a SHA-256 digest",
                         json_field_or(json, "digest", ""));
    if (!json_is_integer(size) || json_integer_value(size) < 0)
        return error_set(err, "the size of %s is not given as an integer",
                         json_field_or(json, "digest", ""));
    if (strstr(json_field_or(json, "mediaType", ""), "+encrypted"))
        return error_set(err, "a layer is encrypted; decrypt the image with skopeo copy first");
    descriptor->size = (uint64_t)json_integer_value(size);
    return 0;
}

static bool is_for_this_machine(const json_t *platform)
{
    const char *system = json_field_or(platform, "os", ""),
               *architecture = json_field_or(platform, "architecture", "");
    return (!*system || strcmp(system, "linux") == 0) &&
           (!*architecture || strcmp(architecture, image_architecture) == 0);
}

static bool is_image_config(const char *type)
{
    return !*type || ends_with(type, ".image.config.v1+json") ||
           ends_with(type, ".container.image.v1+json");
}

bool manifest_is_artifact(const json_t *json)
{
    return !is_image_config(json_field_or(json_object_get(json, "config"), "mediaType", ""));
}

bool descriptor_is_baseline(const json_t *json)
{
    const char *variant = json_field_or(json_object_get(json, "platform"), "variant", "");
    return !*variant || !strcmp(variant, "v1") || !strcmp(variant, "v8") ||
           !strcmp(variant, "v8.0");
}

/* An index may also list signatures, and documents of any type. */
static bool points_to_image(const json_t *json)
{
    static const char *const types[] = { "application/vnd.oci.image.manifest.v1",
                                         "application/vnd.oci.image.index.v1",
                                         "application/vnd.docker.distribution.manifest." };
    const char *type = json_field_or(json, "mediaType", ""),
               *artifact = json_field_or(json, "artifactType", "");
    bool known = !*type;
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        known |= starts_with(type, types[i]);
    /* An image's own artifact type is that of its configuration. */
    return known && is_image_config(artifact);
}

bool descriptor_fits(const json_t *json)
{
    return points_to_image(json) && is_for_this_machine(json_object_get(json, "platform"));
}

bool document_is_docker_list(const json_t *json)
{
    const json_t *first = json_array_get(json, 0);
    return *json_field_or(first, "Config", "") && json_object_get(first, "Layers");
}

static void add_names(const json_t *entry, struct strings *names)
{
    static const char *const keys[] = { "io.containerd.image.name",
                                        "org.opencontainers.image.ref.name" };
    const json_t *tags = json_object_get(entry, "RepoTags");
    for (size_t i = 0; i < json_array_size(tags); i++)
        if (json_is_string(json_array_get(tags, i)))
            strings_add(names, json_string_value(json_array_get(tags, i)));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (*json_field_or(json_object_get(entry, "annotations"), keys[i], ""))
            strings_add(names, json_field_or(json_object_get(entry, "annotations"), keys[i], ""));
}

/* What tells one image from another: its digest, or the file that is named after that. */
static const char *identity_of(const json_t *entry)
{
    return *json_field_or(entry, "digest", "") ? json_field_or(entry, "digest", "")
                                               : json_field_or(entry, "Config", "");
}

enum likeness {
    LIKE_ANY,
    LIKE_TAG, /* a layout may know an image by its tag alone */
    LIKE_NAME,
    LIKE_DIGEST,
};

static enum likeness likeness_of(const json_t *entry, const struct reference *wanted)
{
    if (wanted->has_digest && strstr(identity_of(entry), digest_hex(wanted->digest).text))
        return LIKE_DIGEST;
    const char *colon = strchr(path_name(wanted->name), ':');
    AUTO_FREE char *tail = xformat("/%s%s", wanted->name, colon ? "" : ":latest");
    AUTO_STRINGS struct strings names = { 0 };
    add_names(entry, &names);
    enum likeness likeness = LIKE_ANY;
    VECTOR_EACH (name, &names) {
        if (!strcmp(*name, wanted->name) || !strcmp(*name, tail + 1) || ends_with(*name, tail))
            return LIKE_NAME;
        if (colon && strcmp(*name, colon + 1) == 0)
            likeness = LIKE_TAG;
    }
    return likeness;
}

static void refuse_several(const json_t *entries, struct error *err)
{
    AUTO_STRINGS struct strings names = { 0 };
    for (size_t i = 0; i < json_array_size(entries); i++) {
        size_t before = names.count;
        add_names(json_array_get(entries, i), &names);
        if (names.count == before)
            strings_add(&names, identity_of(json_array_get(entries, i)));
    }
    AUTO_FREE char *few = text_few_of(&names);
    error_set(err, "it holds several images (%s); choose one by its name, tag or digest, as NAME",
              few);
}

const json_t *document_choose(const json_t *entries, const struct reference *wanted,
                              struct error *err)
{
    const json_t *chosen = NULL;
    unsigned best = 0;
    bool tied = false;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        unsigned rank = 2 * likeness_of(entry, wanted) + descriptor_is_baseline(entry);
        if (!descriptor_fits(entry) || rank < best)
            continue;
        if (chosen && rank == best) {
            tied |= strcmp(identity_of(entry), identity_of(chosen)) != 0;
            continue;
        }
        chosen = entry;
        best = rank;
        tied = false;
    }
    if (!chosen)
        error_set(err, "it holds no image for linux/%s", image_architecture);
    else if (tied)
        refuse_several(entries, err);
    return tied ? NULL : chosen;
}

/* A later value replaces an earlier one. A name without a value sets nothing, as in Docker. */
static int read_variables(const json_t *list, struct strings *variables, struct error *err)
{
    if (json_array_size(list) > MOST_VARIABLES ||
        (list && !json_is_array(list) && !json_is_null(list)))
        return error_set(err, "its Env is not a list of at most %d variables", MOST_VARIABLES);
    json_auto_t *by_name = json_object();
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        const char *text = json_string_value(item);
        if (!text || *text == '=' || strlen(text) > MOST_VARIABLE)
            return error_set(err, "item %zu of its Env is not a variable", i + 1);
        AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));
        if (strchr(text, '='))
            json_object_set(by_name, name, item);
    }
    const char *name;
    json_t *item;
    json_object_foreach (by_name, name, item)
        strings_add(variables, json_string_value(item));
    return 0;
}

int image_config_read(const json_t *json, struct image_config *config, struct error *err)
{
    const json_t *root = json_object_get(json, "rootfs");
    const json_t *layers = json_object_get(root, "diff_ids");
    if (!is_for_this_machine(json))
        return error_set(err, "the image is for %.20s/%.20s, and this machine is linux/%s",
                         json_field_or(json, "os", ""), json_field_or(json, "architecture", ""),
                         image_architecture);
    if (strcmp(json_field_or(root, "type", ""), "layers") != 0)
        return error_set(err, "its rootfs is of the type \"%.20s\", not \"layers\"",
                         json_field_or(root, "type", ""));
    if (!json_array_size(layers) || json_array_size(layers) > IMAGE_MOST_LAYERS)
        return error_set(err, "its configuration does not list 1 to %d layers", IMAGE_MOST_LAYERS);
    for (size_t i = 0; i < json_array_size(layers); i++)
        if (!digest_parse(json_string_value(json_array_get(layers, i)),
                          VECTOR_ADD(&config->layers)))
            return error_set(err, "its configuration has no SHA-256 digest for layer %zu", i + 1);
    return read_variables(json_object_get(json_object_get(json, "config"), "Env"),
                          &config->variables, err);
}

void image_config_free(struct image_config *config)
{
    free(config->layers.items);
    strings_free(&config->variables);
}
