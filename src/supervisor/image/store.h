/* The image store: $CORDON_IMAGES, or `images` in the state folder.
 *
 *     HEX/root, HEX/files, HEX/image.json    an image, its listing and its facts
 *     names/NAME                             a link to ../HEX
 *     work/                                  imports and removals that are under way
 *
 * An image comes and goes by one rename. Whoever changes the store locks its folder, whoever uses
 * an image holds a shared lock on that, and a folder in work/ that nobody has locked is rubbish. */
#pragma once

#include "base/buffer.h"
#include "supervisor/image/facts.h"
#include "supervisor/image/image.h"
#include "supervisor/plan/reference.h"

#define STORE_ROOT "root"
#define STORE_LISTING "files"
#define STORE_CREDENTIALS "credentials"
#define STORE_NAMES "names"
#define STORE_REPAIR "import or pull it again"

struct image_store {
    char *path; /* canonical */
    int fd;
};

#define AUTO_IMAGE_STORE __attribute__((cleanup(image_store_close)))

/* store.c: reading. It makes the folder if that is missing. Close it after a failure too. */
int image_store_open(const struct state *state, struct image_store *store, struct error *err);
void image_store_close(struct image_store *store);
/* The digest of the stored image that is meant. The error's code is ENOENT if there is none. */
int image_store_find(const struct image_store *store, const struct reference *reference,
                     struct digest *digest, struct error *err);
/* The names that an image has now. */
void image_store_names(const struct image_store *store, const struct digest *digest,
                       struct strings *names);
/* NAME@sha256:HEX for each name, and for each image that has lost its names. In order. */
int image_store_list(const struct image_store *store, struct strings *references,
                     struct error *err);
/* The path of a name's link in the store. The caller frees. */
RETURNS_MEMORY char *image_store_link(const char *name);
/* image.c */
int image_open_in(const struct image_store *store, const struct reference *reference,
                  struct image *image, struct error *err);

/* store_change.c. A folder in work/, which is removed when it is ended. */
struct image_work {
    const struct image_store *store;
    char *path; /* absolute */
    int fd;
};

#define AUTO_IMAGE_WORK __attribute__((cleanup(image_work_end)))

int image_work_begin(const struct image_store *store, struct image_work *work, struct error *err);
void image_work_end(struct image_work *work);
/* Makes the work's finished `folder` the image that `reference` means, in place of a damaged one.
 */
int image_store_add(const struct image_work *work, const char *folder,
                    const struct reference *reference, struct error *err);
/* Removes a name, and its image if it has no other; or by digest, an image and all its names. */
int image_store_remove(const struct image_store *store, const struct reference *reference,
                       struct digest *digest, bool *files_removed, struct error *err);
/* Removes what interrupted work has left, and gives the number of folders. */
size_t image_store_sweep(const struct image_store *store);
/* Writes a new file that only its owner can read. */
int image_store_write(int folder_fd, const char *name, const struct buffer *content,
                      struct error *err);
