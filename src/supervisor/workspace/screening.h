/* Remembers a search of a toolchain for credential files, which would otherwise cost every job a
 * third of a second. It holds as long as each folder that was listed, and each file that was read,
 * still has its inode and its change time. */
#pragma once

#include "base/buffer.h"
#include "base/formats/digest.h"
#include "base/host/state.h"

/* The coarsest clock of a file system. */
#define SETTLED_MS 2000

struct screening {
    struct buffer notes;
    uint64_t stamp; /* the sum of the change times */
    bool is_unsure; /* something changed so lately that it could change again with the same time */
};

typedef void screening_finder(void *context, const char *path, const char *kind);

/* Before the folder is listed or the file is read. */
void screening_note_seen(struct screening *screening, const char *path, int fd);
void screening_note_found(struct screening *screening, const char *path, const char *kind);
/* A search that cannot be saved is made again next time. */
void screening_save(const struct screening *screening, const struct state *state,
                    struct digest key);
/* If the saved search of `folder_fd` still holds, gives `find` what it found, and returns true. The
 * texts last as long as `screening`. */
bool screening_recall(struct screening *screening, const struct state *state, struct digest key,
                      int folder_fd, screening_finder *find, void *context);
