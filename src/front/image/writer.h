/* Writes somebody's entries into a root. Paths and links are resolved as if it were "/", so nothing
 * outside is touched. All becomes readable by everybody; of a mode, only "executable" is kept. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "supervisor/image/image.h"

#define IMAGE_MOST_ENTRIES 4000000

struct root_entry {
    const char *path;
    const char *target; /* of a link */
    mode_t mode;        /* with its type */
    bool is_hard_link;
    uint64_t size;
    int64_t modified; /* Python's compiled files are valid for one time of their source */
};

struct root_writer {
    int root_fd;
    uint64_t most_bytes;
    uint64_t bytes, entries, bits_dropped, specials_dropped;
    json_t *specials; /* the paths of those */
    json_t *layer;    /* what the present layer has written; NULL where whiteouts mean nothing */
    /* For progress: */
    image_progress_shower *show;
    const char *doing;
    int source_fd;        /* its offset tells how far the work is, if the size is known */
    uint64_t source_size; /* or 0 */
};

#define AUTO_ROOT_WRITER __attribute__((cleanup(root_writer_free)))

/* A regular file's bytes are read from `data_fd`, even if they are not kept. */
int root_write(struct root_writer *writer, const struct root_entry *entry, int data_fd,
               struct error *err);
void root_writer_free(struct root_writer *writer);
