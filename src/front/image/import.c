#include "front/image/import.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "front/image/sources.h"
#include "supervisor/image/credentials.h"
#include "supervisor/image/listing.h"

/* In the work folder. An archive is unpacked before it is known to be a root, or to hold layers. */
#define FROM_ARCHIVE "archive"
#define FROM_FOLDER "folder"

struct draft {
    const char *name;
    int folder_fd;
    struct root_writer writer;
};

#define AUTO_DRAFT __attribute__((cleanup(draft_free)))

static void draft_free(struct draft *draft)
{
    close_fd(&draft->folder_fd);
    root_writer_free(&draft->writer);
}

static int draft_begin(struct draft *draft, const struct import_order *order,
                       const struct image_work *work, const char *doing, struct error *err)
{
    draft->writer = (struct root_writer){
        .root_fd = -1, .most_bytes = order->most_bytes, .show = order->show, .doing = doing
    };
    if ((draft->folder_fd = make_folders_beneath(work->fd, draft->name, 0700)) < 0 ||
        (draft->writer.root_fd = make_folders_beneath(draft->folder_fd, STORE_ROOT, 0700)) < 0 ||
        fchmodat(draft->folder_fd, STORE_ROOT, 0755, 0) < 0)
        return error_errno(err, "make a folder in the image store");
    return 0;
}

static int write_facts(int folder_fd, const struct image_facts *facts, struct error *err)
{
    json_auto_t *stored =
        json_pack("{ss ss+ ss+ ss ss ss sI sI so}", "schema", IMAGE_SCHEMA, "digest",
                  "sha256:", digest_hex(facts->digest).text, "listing",
                  "sha256:", digest_hex(facts->listing).text, "kind", facts->kind, "name",
                  facts->name, "imported", facts->imported.text, "size", (json_int_t)facts->size,
                  "entries", (json_int_t)facts->entries, "env", json_texts(&facts->variables));
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(stored, &text);
    return image_store_write(folder_fd, IMAGE_FACTS_FILE, &text, err);
}

static int describe(const struct import_order *order, const struct draft *draft,
                    struct image_facts *facts, struct error *err)
{
    AUTO_LISTING struct listing listing = { "hashing", order->show, draft->writer.bytes };
    if (listing_make(&listing, draft->folder_fd, &facts->variables, err) < 0)
        return -1;
    if (!listing.entries)
        return error_set(err, "it holds no files");
    facts->listing = digest_of(listing.text.data, listing.text.size);
    if (!facts->kind) {
        facts->kind = IMAGE_KIND_FILES;
        facts->digest = facts->listing;
    }
    facts->name = xstrdup(order->wanted.name);
    facts->size = listing.bytes;
    facts->entries = listing.entries;
    facts->imported = clock_timestamp(clock_wall_ms());
    if (image_store_write(draft->folder_fd, STORE_LISTING, &listing.text, err) < 0)
        return -1;
    return write_facts(draft->folder_fd, facts, err);
}

static int finish(const struct import_order *order, const struct image_work *work,
                  const struct draft *draft, struct imported *imported, struct error *err)
{
    struct image_facts *facts = &imported->facts;
    struct reference stored = order->wanted;
    if (describe(order, draft, facts, err) < 0)
        return -1;
    if (stored.has_digest && !digest_equal(&stored.digest, &facts->digest))
        return error_set(err, "its files have the digest sha256:%s, not sha256:%s",
                         digest_hex(facts->digest).text, digest_hex(stored.digest).text);
    if (image_list_credentials(draft->folder_fd, &imported->credentials, err) < 0)
        return -1;
    stored.has_digest = true;
    stored.digest = facts->digest;
    imported->specials_dropped = draft->writer.specials_dropped;
    imported->bits_dropped = draft->writer.bits_dropped;
    imported->lacks_system = strcmp(facts->kind, IMAGE_KIND_FILES) == 0 &&
                             faccessat(draft->writer.root_fd, "bin", F_OK, AT_SYMLINK_NOFOLLOW) &&
                             faccessat(draft->writer.root_fd, "usr", F_OK, AT_SYMLINK_NOFOLLOW);
    image_show(order->show, "storing", facts->size, facts->size);
    return image_store_add(work, draft->name, &stored, err);
}

static int import_folder(const struct import_order *order, const struct image_work *work,
                         int folder_fd, struct imported *imported, struct error *err)
{
    AUTO_DRAFT struct draft draft = { .name = FROM_FOLDER };
    if (draft_begin(&draft, order, work, "copying", err) < 0)
        return -1;
    int result = holds_layers(folder_fd) ? root_from_layers(&draft.writer, folder_fd,
                                                            &order->wanted, &imported->facts, err)
                                         : root_from_folder(&draft.writer, folder_fd, err);
    return result < 0 ? -1 : finish(order, work, &draft, imported, err);
}

static int import_archive(const struct import_order *order, const struct image_work *work, int fd,
                          struct imported *imported, struct error *err)
{
    AUTO_DRAFT struct draft draft = { .name = FROM_ARCHIVE };
    struct digest unused;
    if (draft_begin(&draft, order, work, "unpacking", err) < 0 ||
        root_from_tarball(&draft.writer, fd, &unused, err) < 0)
        return -1;
    return holds_layers(draft.writer.root_fd)
               ? import_folder(order, work, draft.writer.root_fd, imported, err)
               : finish(order, work, &draft, imported, err);
}

int image_import_from(const struct import_order *order, const struct image_work *work,
                      int source_fd, struct imported *imported, struct error *err)
{
    struct stat status;
    if (fstat(source_fd, &status) < 0)
        return error_errno(err, "look at it");
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
        return error_set(err, "it is not a folder, a file or a pipe");
    int result = (S_ISDIR(status.st_mode) ? import_folder : import_archive)(order, work, source_fd,
                                                                            imported, err);
    if (result < 0 && (err->number == ENOSPC || err->number == EDQUOT))
        error_advise(err, "free some space, or set CORDON_IMAGES to a folder on a larger disk");
    return result;
}

int image_import(const struct import_order *order, const char *source, struct imported *imported,
                 struct error *err)
{
    bool is_stdin = strcmp(source, "-") == 0;
    AUTO_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : open(source, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "open %s", source);
    AUTO_FREE char *canonical = realpath(fd_path(fd).text, NULL);
    if (canonical && path_within(order->store->path, canonical))
        return error_set(err, "%s holds the image store itself; import a narrower folder", source);
    AUTO_IMAGE_WORK struct image_work work;
    if (image_work_begin(order->store, &work, err) < 0)
        return -1;
    if (image_import_from(order, &work, fd, imported, err) < 0)
        return error_context(err, "cannot import %s", is_stdin ? "stdin" : source);
    return 0;
}
