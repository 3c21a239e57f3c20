#include "supervisor/image/store.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#define OTHER_PLACE "set CORDON_IMAGES to a folder of your own"

int image_store_open(const struct state *state, struct image_store *store, struct error *err)
{
    const char *chosen = getenv("CORDON_IMAGES");
    AUTO_FREE char *path = chosen && *chosen ? xstrdup(chosen) : path_join(state->path, "images");
    *store = (struct image_store){ realpath(path, NULL), -1 };
    if (!store->path && errno == ENOENT && make_folders(path, 0700) == 0)
        store->path = realpath(path, NULL);
    struct stat status;
    if (!store->path || (store->fd = open_canonical(store->path, O_RDONLY | O_DIRECTORY)) < 0 ||
        fstat(store->fd, &status) < 0) {
        error_errno(err, "open the image store %s", path);
        return error_advise(err, OTHER_PLACE);
    }
    /* Whoever can write here chooses what jobs run. */
    if (status.st_uid != geteuid() || status.st_mode & S_ISVTX)
        return error_set(err, "the image store %s is shared, or somebody else's; " OTHER_PLACE,
                         path);
    if (status.st_mode & 077 && fchmod(store->fd, 0700) < 0)
        return error_errno(err, "make the image store %s private", path);
    return 0;
}

void image_store_close(struct image_store *store)
{
    free(store->path);
    store->path = NULL;
    close_fd(&store->fd);
}

static char *swapped(const char *text, char from, char to)
{
    char *copy = xstrdup(text);
    for (char *at = copy; (at = strchr(at, from));)
        *at = to;
    return copy;
}

char *image_store_link(const char *name)
{
    AUTO_FREE char *file = swapped(name, '/', '%');
    return path_join(STORE_NAMES, file);
}

static bool is_stored(const struct image_store *store, const struct digest *digest)
{
    return faccessat(store->fd, digest_hex(*digest).text, F_OK, 0) == 0;
}

static bool follow_name(const struct image_store *store, const char *name, struct digest *digest)
{
    char target[128] = "";
    AUTO_FREE char *link = image_store_link(name);
    return readlinkat(store->fd, link, target, sizeof(target) - 1) > 0 &&
           digest_parse_hex(path_name(target), digest) && is_stored(store, digest);
}

static void all_names(const struct image_store *store, struct strings *names)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(store->fd, STORE_NAMES);
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        strings_take(names, swapped(entry->d_name, '%', '/'));
    strings_sort(names);
}

static int explain_absence(const struct image_store *store, const struct reference *reference,
                           struct error *err)
{
    struct digest named;
    if (reference->has_digest && follow_name(store, reference->name, &named))
        return error_set(err,
                         "image %s has the digest sha256:%s here, not sha256:%s; import or pull "
                         "the one that is pinned",
                         reference->name, digest_hex(named).text,
                         digest_hex(reference->digest).text);
    AUTO_STRINGS struct strings names = { 0 };
    all_names(store, &names);
    AUTO_FREE char *few = names.count ? text_few_of(&names) : xstrdup("none");
    return error_set(err,
                     "there is no image %s%s here (stored: %s); get it with cordon image import or "
                     "cordon image pull",
                     reference->name, reference->has_digest ? " with that digest" : "", few);
}

int image_store_find(const struct image_store *store, const struct reference *reference,
                     struct digest *digest, struct error *err)
{
    *digest = reference->digest;
    if (reference->has_digest ? is_stored(store, digest)
                              : follow_name(store, reference->name, digest))
        return 0;
    explain_absence(store, reference, err);
    err->number = ENOENT;
    return -1;
}

void image_store_names(const struct image_store *store, const struct digest *digest,
                       struct strings *names)
{
    AUTO_STRINGS struct strings all = { 0 };
    all_names(store, &all);
    struct digest named;
    VECTOR_EACH (name, &all)
        if (follow_name(store, *name, &named) && digest_equal(&named, digest))
            strings_add(names, *name);
}

static void list_image(const struct image_store *store, const char *hex, struct strings *references)
{
    struct digest digest;
    if (!digest_parse_hex(hex, &digest))
        return;
    AUTO_STRINGS struct strings names = { 0 };
    image_store_names(store, &digest, &names);
    if (!names.count) {
        AUTO_CLOSE int folder = open_beneath(store->fd, hex, O_PATH | O_DIRECTORY, 0);
        AUTO_IMAGE_FACTS struct image_facts facts = { 0 };
        struct error unread;
        strings_add(&names, image_facts_read(folder, &facts, &unread) < 0 ? "unnamed" : facts.name);
    }
    VECTOR_EACH (name, &names)
        strings_take(references, reference_format(*name, digest));
}

int image_store_list(const struct image_store *store, struct strings *references, struct error *err)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(store->fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        list_image(store, entry->d_name, references);
    if (errno)
        return error_errno(err, "list the image store %s", store->path);
    strings_sort(references);
    return 0;
}
