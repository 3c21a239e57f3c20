#include "supervisor/image/image.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/image/store.h"

/* A removal may have come between the opening and the lock. */
static int hold(const struct image_store *store, const char *hex)
{
    AUTO_CLOSE int fd = open_beneath(store->fd, hex, O_RDONLY | O_DIRECTORY, 0);
    struct stat held, there;
    if (fd < 0 || flock(fd, LOCK_SH) < 0 || fstat(fd, &held) < 0 ||
        fstatat(store->fd, hex, &there, 0) < 0)
        return -1;
    errno = ENOENT;
    return held.st_ino == there.st_ino ? take_fd(&fd) : -1;
}

int image_open_in(const struct image_store *store, const struct reference *reference,
                  struct image *image, struct error *err)
{
    if (image_store_find(store, reference, &image->digest, err) < 0)
        return -1;
    struct digest_text hex = digest_hex(image->digest);
    image->name = xstrdup(reference->name);
    image->root = xformat("%s/%s/" STORE_ROOT, store->path, hex.text);
    if ((image->folder_fd = hold(store, hex.text)) < 0)
        return error_errno(err, "open image %s", image->name);
    AUTO_IMAGE_FACTS struct image_facts facts = { 0 };
    if (image_facts_read(image->folder_fd, &facts, err) < 0)
        return error_context(err, "image %s", image->name);
    if (!digest_equal(&facts.digest, &image->digest))
        return error_set(err, "image %s is stored under another's digest; " STORE_REPAIR,
                         image->name);
    strings_add_all(&image->variables, &facts.variables);
    return 0;
}

int image_open(const struct state *state, const char *text, struct image *image, struct error *err)
{
    struct reference reference;
    AUTO_IMAGE_STORE struct image_store store = { .fd = -1 };
    if (reference_parse(text, &reference, err) < 0 || image_store_open(state, &store, err) < 0)
        return -1;
    return image_open_in(&store, &reference, image, err);
}

void image_close(struct image *image)
{
    if (image->root)
        close_fd(&image->folder_fd);
    free(image->name);
    free(image->root);
    strings_free(&image->variables);
    *image = (struct image){ 0 };
}
