/* What one path holds at one moment. A state owns its strings. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/formats/digest.h"
#include "supervisor/gate/changes/work_tree.h"

/* What a git index stages; see git_index.h. */
struct staged_files {
    bool known;
    struct digest digest;
};

struct file_state {
    mode_t mode; /* type and permissions; 0 if nothing is there */
    bool hashed, has_owner;
    bool stored; /* its bytes lie in its change set's data, at `offset` */
    uid_t uid;
    gid_t gid;
    uint64_t size, modified_ns, offset;
    struct digest digest; /* of a file's bytes or a link's target */
    struct staged_files staged;
    char *target;
    char *attributes; /* of a host's file that is `stored`, as in attributes.h; or NULL */
    /* Only where it was read from a folder: */
    int blocked; /* ENOTDIR or ELOOP, if a file or a link stands in the place of a parent */
    ino_t inode;
    nlink_t names;
    uint64_t changed_ns;
};

#define AUTO_FILE_STATE __attribute__((cleanup(file_state_free)))

/* Follows no link. A file that cannot be read is not `hashed`. If it is still the file that `known`
 * was read from, it is not hashed again; `known` may be NULL. -1 with errno set on failure. */
int file_state_read(struct work_tree folder, const char *path, const struct file_state *known,
                    struct file_state *state);
/* Whether `status` is of the very file that `state` was read from, unchanged. */
bool file_state_is_current(const struct file_state *state, const struct stat *status);
/* Whether both have the same type, and the same bytes or target. */
bool same_content(const struct file_state *first, const struct file_state *second);
/* The same, and for files the same permissions. */
bool same_content_and_mode(const struct file_state *first, const struct file_state *second);
/* Known only if `path` is a git index, whose bytes lie at that place of `fd`. */
struct staged_files staged_files_of(const char *path, int fd, uint64_t offset, uint64_t size);
struct file_state file_state_copy(const struct file_state *state);
void file_state_free(struct file_state *state);
