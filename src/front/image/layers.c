/* Follows an image's chain of digests from its top to its files. No blob is parsed before its
 * digest has been found right. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/text.h"
#include "front/image/documents.h"
#include "front/image/sources.h"

#define MOST_NESTED_INDEXES 4

/* Docker links a layer that it has twice to its first copy. */
static int open_member(int folder_fd, const char *path, struct error *err)
{
    struct stat status;
    AUTO_CLOSE int place = open_in_root(folder_fd, path, O_PATH);
    if (place < 0 || fstat(place, &status) < 0)
        return error_errno(err, "open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, "%s is not a regular file", path);
    int fd = open(fd_path(place).text, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "open %s", path) : fd;
}

static int vet_digest(const char *what, const struct digest *found, const struct digest *stated,
                      struct error *err)
{
    if (digest_equal(found, stated))
        return 0;
    return error_set(err, "%s has the digest sha256:%s, not sha256:%s; it is damaged or altered",
                     what, digest_hex(*found).text, digest_hex(*stated).text);
}

static int vet_size(const char *path, uint64_t found, uint64_t stated, struct error *err)
{
    if (found == stated)
        return 0;
    return error_set(err, "%s has %ju bytes, not %ju; it is cut short or altered", path,
                     (uintmax_t)found, (uintmax_t)stated);
}

static int read_member(int folder_fd, const char *path, struct buffer *text, struct error *err)
{
    AUTO_CLOSE int fd = open_member(folder_fd, path, err);
    if (fd < 0)
        return -1;
    return read_all(fd, DOCUMENT_MOST_SIZE, text) < 0 ? error_errno(err, "read %s", path) : 0;
}

static json_t *parse_member(const char *path, const struct buffer *text, struct error *err)
{
    json_t *json = document_parse(buffer_text(text), text->size, err);
    if (!json)
        error_context(err, "%s", path);
    return json;
}

/* `stated` and `found` may be NULL. */
static json_t *read_document(int folder_fd, const char *path, const struct digest *stated,
                             struct digest *found, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_member(folder_fd, path, &text, err) < 0)
        return NULL;
    struct digest digest = digest_of(text.data, text.size);
    if (stated && vet_digest(path, &digest, stated, err) < 0)
        return NULL;
    if (found)
        *found = digest;
    return parse_member(path, &text, err);
}

static char *blob_path(const struct descriptor *descriptor)
{
    return path_join("blobs/sha256", digest_hex(descriptor->digest).text);
}

/* A descriptor may carry a small blob itself, and the layout then need not. */
static json_t *read_blob(int folder_fd, const json_t *pointer, struct error *err)
{
    struct descriptor descriptor;
    AUTO_BUFFER struct buffer text = { 0 };
    if (descriptor_read(pointer, &descriptor, err) < 0)
        return NULL;
    AUTO_FREE char *path = blob_path(&descriptor);
    const char *embedded = json_field(pointer, "data");
    if (read_member(folder_fd, path, &text, err) < 0 &&
        (err->number != ENOENT || !embedded || !base64_read(embedded, strlen(embedded), &text)))
        return NULL;
    struct digest digest = digest_of(buffer_text(&text), text.size);
    if (vet_digest(path, &digest, &descriptor.digest, err) < 0 ||
        vet_size(path, text.size, descriptor.size, err) < 0)
        return NULL;
    return parse_member(path, &text, err);
}

static int open_blob(int folder_fd, const json_t *pointer, struct error *err)
{
    struct descriptor descriptor;
    if (descriptor_read(pointer, &descriptor, err) < 0)
        return -1;
    AUTO_FREE char *path = blob_path(&descriptor);
    AUTO_CLOSE int fd = open_member(folder_fd, path, err);
    struct stat status;
    struct digest found;
    if (fd < 0)
        return -1;
    if (fstat(fd, &status) == 0 &&
        vet_size(path, (uint64_t)status.st_size, descriptor.size, err) < 0)
        return -1;
    if (digest_of_file(fd, &found) < 0)
        return error_errno(err, "read %s", path);
    return vet_digest(path, &found, &descriptor.digest, err) < 0 ? -1 : take_fd(&fd);
}

/* A layer is a path in Docker's list, and a descriptor in a manifest. */
static int apply_layer(struct root_writer *writer, int folder_fd, const json_t *layer,
                       const struct digest *stated, struct error *err)
{
    AUTO_CLOSE int fd = json_is_string(layer)
                            ? open_member(folder_fd, json_string_value(layer), err)
                            : open_blob(folder_fd, layer, err);
    struct digest found;
    json_decref(writer->layer);
    writer->layer = json_object();
    if (fd < 0 || root_from_tarball(writer, fd, &found, err) < 0)
        return -1;
    return vet_digest("its tar", &found, stated, err);
}

static int apply_layers(struct root_writer *writer, int folder_fd, const json_t *configuration,
                        const json_t *layers, struct image_facts *facts, struct error *err)
{
    AUTO_IMAGE_CONFIG struct image_config config = { 0 };
    size_t count = json_array_size(layers);
    if (image_config_read(configuration, &config, err) < 0)
        return -1;
    if (count != config.layers.count)
        return error_set(err, "its manifest has %zu layers, and its configuration %zu", count,
                         config.layers.count);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *doing = xformat("unpacking layer %zu of %zu", i + 1, count);
        writer->doing = doing;
        int result =
            apply_layer(writer, folder_fd, json_array_get(layers, i), &config.layers.items[i], err);
        writer->doing = NULL;
        if (result < 0)
            return error_context(err, "layer %zu", i + 1);
    }
    strings_add_all(&facts->variables, &config.variables);
    return 0;
}

/* A copy of an index often comes with the blobs of one platform alone. The baseline is tried first,
 * so that a digest means the same files on every CPU. ENOENT means that another entry may do. */
static json_t *find_manifest(int folder_fd, const json_t *pointer, int depth, struct error *err)
{
    json_auto_t *document = read_blob(folder_fd, pointer, err);
    const json_t *entries = json_object_get(document, "manifests");
    size_t count = json_array_size(entries);
    if (manifest_is_artifact(document)) {
        error_set(err, "it is an artifact of the type %.100s, not an image",
                  json_field(json_object_get(document, "config"), "mediaType"));
        err->number = ENOENT;
        return NULL;
    }
    if (!document || json_is_array(json_object_get(document, "layers")))
        return json_incref(document);
    for (size_t i = 0; depth < MOST_NESTED_INDEXES && i < 2 * count; i++) {
        const json_t *entry = json_array_get(entries, i % count);
        if (!descriptor_fits(entry) || descriptor_is_baseline(entry) != (i < count))
            continue;
        json_t *manifest = find_manifest(folder_fd, entry, depth + 1, err);
        if (manifest || err->number != ENOENT)
            return manifest;
    }
    if (entries)
        error_set(err, "it holds no image for linux/%s", image_architecture);
    else
        error_set(err, "its manifest is neither OCI's nor of Docker's schema 2");
    return NULL;
}

static int vet_wanted(const struct reference *wanted, const struct digest *digest,
                      struct error *err)
{
    return wanted->has_digest ? vet_digest("the image", digest, &wanted->digest, err) : 0;
}

static int vet_layout_version(int folder_fd, struct error *err)
{
    json_auto_t *marker = read_document(folder_fd, "oci-layout", NULL, NULL, err);
    if (!marker)
        return -1;
    const char *version = json_field(marker, "imageLayoutVersion");
    if (version && starts_with(version, "1."))
        return 0;
    return error_set(err, "its imageLayoutVersion is %.20s, and only 1.x can be read",
                     version ? version : "missing");
}

static int read_layout(struct root_writer *writer, int folder_fd, const struct reference *wanted,
                       struct image_facts *facts, struct error *err)
{
    if (vet_layout_version(folder_fd, err) < 0)
        return -1;
    json_auto_t *index = read_document(folder_fd, "index.json", NULL, NULL, err);
    const json_t *chosen =
        index ? document_choose(json_object_get(index, "manifests"), wanted, err) : NULL;
    struct descriptor top;
    if (!chosen || descriptor_read(chosen, &top, err) < 0 ||
        vet_wanted(wanted, &top.digest, err) < 0)
        return -1;
    facts->digest = top.digest;
    facts->kind = IMAGE_KIND_OCI;
    json_auto_t *manifest = find_manifest(folder_fd, chosen, 0, err);
    json_auto_t *config =
        manifest ? read_blob(folder_fd, json_object_get(manifest, "config"), err) : NULL;
    if (!config)
        return -1;
    return apply_layers(writer, folder_fd, config, json_object_get(manifest, "layers"), facts, err);
}

static bool is_named_by_digest(const char *name, struct digest *digest)
{
    AUTO_FREE char *stem = xstrndup(name, strcspn(name, "."));
    return digest_parse_hex(stem, digest) || digest_parse(stem, digest);
}

/* Such an archive has no manifest of a registry's, so the digest is Docker's image ID. */
static int read_docker_list(struct root_writer *writer, int folder_fd,
                            const struct reference *wanted, struct image_facts *facts,
                            struct error *err)
{
    json_auto_t *list = read_document(folder_fd, "manifest.json", NULL, NULL, err);
    if (list && !document_is_docker_list(list))
        return error_set(err, "its manifest.json is not that of docker save; convert the image "
                              "with skopeo copy to oci:FOLDER");
    const json_t *chosen = list ? document_choose(list, wanted, err) : NULL;
    const char *path = json_field(chosen, "Config");
    if (!path)
        return chosen ? error_set(err, "manifest.json names no Config") : -1;
    struct digest stated;
    bool is_stated = is_named_by_digest(path_name(path), &stated);
    facts->kind = IMAGE_KIND_DOCKER;
    json_auto_t *config =
        read_document(folder_fd, path, is_stated ? &stated : NULL, &facts->digest, err);
    if (!config || vet_wanted(wanted, &facts->digest, err) < 0)
        return -1;
    return apply_layers(writer, folder_fd, config, json_object_get(chosen, "Layers"), facts, err);
}

static bool has(int folder_fd, const char *name)
{
    return faccessat(folder_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool has_blob(int folder_fd)
{
    struct digest digest;
    AUTO_CLOSEDIR DIR *folder = folder_open(folder_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (is_named_by_digest(entry->d_name, &digest))
            return true;
    return false;
}

/* A root may have a manifest.json of its own. One that lies beside blobs is an image's, even if it
 * is damaged. */
bool holds_layers(int folder_fd)
{
    struct error unread;
    json_auto_t *list = read_document(folder_fd, "manifest.json", NULL, NULL, &unread);
    return has(folder_fd, "oci-layout") || document_is_docker_list(list) ||
           (has(folder_fd, "manifest.json") && has_blob(folder_fd));
}

int root_from_layers(struct root_writer *writer, int folder_fd, const struct reference *wanted,
                     struct image_facts *facts, struct error *err)
{
    return (has(folder_fd, "oci-layout") ? read_layout : read_docker_list)(writer, folder_fd,
                                                                           wanted, facts, err);
}
