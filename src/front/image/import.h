/* Bringing an image into the store. */
#pragma once

#include "supervisor/image/store.h"

struct import_order {
    const struct image_store *store;
    struct reference wanted; /* its name here, and maybe the digest that it must have */
    uint64_t most_bytes;
    image_progress_shower *show; /* or NULL */
};

struct imported {
    struct image_facts facts;
    uint64_t specials_dropped, bits_dropped;
    struct strings credentials; /* files, by their paths in a job */
    bool lacks_system; /* plain files with neither /bin nor /usr: likely the wrong folder */
};

/* `source` is a folder, a root tarball, an OCI layout or a `docker save` archive; "-" is stdin.
 * All three fill a zeroed result. Free its facts and credentials after a failure too. */
int image_import(const struct import_order *order, const char *source, struct imported *imported,
                 struct error *err);
/* The same from a source that is open, in a work folder that is begun. */
int image_import_from(const struct import_order *order, const struct image_work *work,
                      int source_fd, struct imported *imported, struct error *err);
/* pull.c: fetches `remote` with skopeo, and imports it. */
int image_pull(const struct import_order *order, const struct reference *remote,
               struct imported *imported, struct error *err);
/* Where skopeo is, or NULL. The caller frees. */
char *image_find_skopeo(struct error *err);
