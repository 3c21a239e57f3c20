/* What a job was given, so that the gate can tell what it changed. The manifest owns its paths. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "supervisor/gate/changes/file_state.h"

/* In the place of an input's number, for what was put into a running session. */
#define INPUT_PUT UINT_MAX

struct manifest_entry {
    char *path;       /* under /workspace */
    mode_t mode;      /* type and permissions as the job got them; 0 if it was left out */
    mode_t host_mode; /* as the host has them; 0 if it did not come from a file of the host */
    bool is_mount_point;
    bool is_below; /* it was not copied, and lies beneath the overlay's upper layer */
    bool
        is_unread; /* so it has no digest yet, or the host's file has changed since it was listed */
    enum {
        INPUT_DELETED,
        INPUT_OVERWRITTEN,
        INPUT_INTACT,
    } fate;         /* set by the gate */
    unsigned input; /* which of the plan's inputs brought it; past the last if none did */
    uint64_t size, modified_ns;
    uint64_t inode, changed_ns; /* of the host's file, if it is unread */
    struct digest digest;       /* of a file's bytes or a link's target */
    struct staged_files staged;
};

struct manifest {
    struct manifest_entry *items;
    size_t count, capacity;
};

/* Adds the folders above `path`, which the job finds made. */
void manifest_add_parents(struct manifest *manifest, const char *path);
/* By path, which puts a folder before its contents. */
void manifest_sort(struct manifest *manifest);
/* NULL if the sorted manifest has no such path, or it was left out. */
struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path);
/* The same, but also one that was left out or removed, and has no mode. */
struct manifest_entry *manifest_mention(const struct manifest *manifest, const char *path);
/* The entries that lie in a folder, as a part of the sorted manifest. It is not to be freed. */
struct manifest manifest_beneath(const struct manifest *manifest, const char *folder);
/* Moves all of `added` into the sorted manifest, each in the place of its namesake. */
void manifest_merge(struct manifest *manifest, struct manifest *added);
void manifest_free(struct manifest *manifest);

/* An input that an overlay shows to the job. */
struct layer {
    struct work_tree originals;
    struct strings hidden; /* the paths that it leaves out; sorted once the inputs are copied */
};

/* layer.c: gives an unread input its digest, unless the host's file has changed meanwhile. */
void input_read_late(struct work_tree originals, struct manifest_entry *input);
/* Whether the overlay shows the host's files in this folder of the upper layer, other than its top.
 */
bool layer_shows_host(int upper_folder_fd);
/* Once the job's own `path` is on the host too: whether the upper layer has it. */
bool layer_claim(struct work_tree upper, const char *path, bool is_new);
