/* skopeo fetches the blobs, with the caller's logins and registry settings. They are then imported
 * as any OCI layout is, so no digest is taken on its word. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/host/address.h"
#include "base/host/host_variables.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "front/common/host_program.h"
#include "front/image/documents.h"
#include "front/image/import.h"

#define LAYOUT "layout"
#define BLOBS LAYOUT "/blobs/sha256"
#define WATCH_MS 100

struct pull {
    const struct import_order *order;
    const struct image_work *work;
    const char *skopeo;
    bool is_local;
};

char *image_find_skopeo(struct error *err)
{
    char *path = host_program("skopeo");
    if (!path)
        error_set(err, "image pull needs skopeo, which is not on PATH; install the package skopeo");
    return path;
}

/* As with Docker, a registry on this machine need not have TLS. */
static bool is_on_loopback(const char *name)
{
    bool bracketed = *name == '[';
    AUTO_FREE char *host =
        xstrndup(name + bracketed, strcspn(name + bracketed, bracketed ? "]" : ":/"));
    struct address address;
    return strchr(name, '/') && (strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
                                 (starts_with(host, "127.") && address_parse(host, &address)));
}

static uint64_t fetched_so_far(const struct pull *pull)
{
    uint64_t bytes = 0;
    struct stat status;
    AUTO_CLOSEDIR DIR *folder = folder_open(pull->work->fd, BLOBS);
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0)
            bytes += (uint64_t)status.st_size;
    return bytes;
}

/* Its last line, without the time and level that it puts first. */
static int take_complaint(int fd, int status, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, MIB, &text) < 0 || !text.size)
        return error_set(err, "skopeo ended with status %d", status);
    text.data[text.size - (text.data[text.size - 1] == '\n')] = '\0';
    const char *line = strrchr(text.data, '\n') ? strrchr(text.data, '\n') + 1 : text.data;
    const char *quoted = strstr(line, "msg=\"");
    json_auto_t *message = quoted ? json_loads(strchr(quoted, '"'), JSON_DECODE_ANY, NULL) : NULL;
    return error_set(err, "skopeo: %s", message ? json_string_value(message) : line);
}

static int run_skopeo(const struct pull *pull, const char *const *argv, int out_fd,
                      struct error *err)
{
    AUTO_CLOSE int complaints = memfd_create("skopeo", MFD_CLOEXEC);
    AUTO_STRINGS struct strings variables = host_variables(NULL, &silent_notifier);
    const struct program_start start = { argv, (const char *const *)variables.items,
                                         (int[]){ -1, out_fd, complaints }, 3 };
    AUTO_CLOSE int child = program_start(&start, NULL, err);
    if (child < 0)
        return -1;
    int status;
    while ((status = process_wait(child, WATCH_MS)) < 0 && errno == ETIMEDOUT) {
        uint64_t bytes = fetched_so_far(pull);
        image_show(pull->order->show, "fetching", bytes, 0);
        if (bytes > pull->order->most_bytes) {
            process_finish(child, 0, -1);
            return error_set(err, "it is larger than %s; raise that with --max-size",
                             amount_format(pull->order->most_bytes, UNIT_BYTES).text);
        }
    }
    return status ? take_complaint(complaints, status, err) : 0;
}

/* skopeo takes a tag or a digest, not both. */
static char *source_of(const char *name, const struct digest *digest)
{
    if (!digest)
        return xformat("docker://%s", name);
    const char *last = path_name(name);
    return xformat("docker://%.*s@sha256:%s", (int)(last - name + (ptrdiff_t)strcspn(last, ":")),
                   name, digest_hex(*digest).text);
}

/* What the registry has under that name: an index, or a manifest. */
static int fetch_top(const struct pull *pull, const struct reference *remote, struct buffer *top,
                     struct error *err)
{
    AUTO_FREE char *source = source_of(remote->name, remote->has_digest ? &remote->digest : NULL);
    const char *argv[] = {
        pull->skopeo, "inspect", "--raw", source, pull->is_local ? "--tls-verify=false" : NULL, NULL
    };
    AUTO_CLOSE int out = memfd_create("manifest", MFD_CLOEXEC);
    if (run_skopeo(pull, argv, out, err) < 0)
        return -1;
    if (lseek(out, 0, SEEK_SET) < 0 || read_all(out, DOCUMENT_MOST_SIZE, top) < 0)
        return error_errno(err, "read its manifest");
    return 0;
}

/* By digest, in case the tag has moved meanwhile. A plain folder keeps the manifest's bytes. */
static int fetch_blobs(const struct pull *pull, const char *name, const struct digest *digest,
                       struct error *err)
{
    AUTO_FREE char *source = source_of(name, digest);
    AUTO_FREE char *target = xformat("dir:%s/" BLOBS, pull->work->path);
    const char *argv[] = { pull->skopeo, "copy", "--quiet",
                           source,       target, pull->is_local ? "--src-tls-verify=false" : NULL,
                           NULL };
    AUTO_CLOSE int blobs = make_folders_beneath(pull->work->fd, BLOBS, 0700);
    if (blobs < 0)
        return error_errno(err, "make a folder in the image store");
    if (run_skopeo(pull, argv, -1, err) < 0)
        return -1;
    struct digest own;
    AUTO_CLOSE int manifest = open_beneath(blobs, "manifest.json", O_RDONLY, 0);
    if (manifest < 0 || digest_of_file(manifest, &own) < 0 ||
        (!digest_equal(&own, digest) &&
         renameat(blobs, "manifest.json", blobs, digest_hex(own).text) < 0))
        return error_errno(err, "find the manifest that skopeo fetched");
    return 0;
}

static int complete_layout(int work_fd, const struct buffer *top, struct digest digest,
                           struct error *err)
{
    AUTO_BUFFER struct buffer index = { 0 }, version = { 0 };
    AUTO_FREE char *blob = path_join(BLOBS, digest_hex(digest).text);
    buffer_format(&index, "{\"manifests\": [{\"digest\": \"sha256:%s\", \"size\": %zu}]}",
                  digest_hex(digest).text, top->size);
    buffer_add_text(&version, "{\"imageLayoutVersion\": \"1.0.0\"}");
    if (image_store_write(work_fd, blob, top, err) < 0 ||
        image_store_write(work_fd, LAYOUT "/index.json", &index, err) < 0)
        return -1;
    return image_store_write(work_fd, LAYOUT "/oci-layout", &version, err);
}

static int fetch_and_import(const struct pull *pull, const struct reference *remote,
                            struct imported *imported, struct error *err)
{
    AUTO_BUFFER struct buffer top = { 0 };
    if (fetch_top(pull, remote, &top, err) < 0)
        return -1;
    struct digest digest = digest_of(top.data, top.size);
    if (remote->has_digest && !digest_equal(&digest, &remote->digest))
        return error_set(err, "the registry sent sha256:%s in its place", digest_hex(digest).text);
    if (fetch_blobs(pull, remote->name, &digest, err) < 0 ||
        complete_layout(pull->work->fd, &top, digest, err) < 0)
        return -1;
    AUTO_CLOSE int layout = open_beneath(pull->work->fd, LAYOUT, O_PATH | O_DIRECTORY, 0);
    return image_import_from(pull->order, pull->work, layout, imported, err);
}

int image_pull(const struct import_order *order, const struct reference *remote,
               struct imported *imported, struct error *err)
{
    AUTO_FREE char *skopeo = image_find_skopeo(err);
    AUTO_IMAGE_WORK struct image_work work = { .fd = -1 };
    if (!skopeo || image_work_begin(order->store, &work, err) < 0)
        return -1;
    struct pull pull = { order, &work, skopeo, is_on_loopback(remote->name) };
    if (fetch_and_import(&pull, remote, imported, err) < 0)
        return error_context(err, "cannot pull %s", remote->name);
    return 0;
}
