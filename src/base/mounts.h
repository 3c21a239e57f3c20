/* The mounts that this process sees. The caller owns the table. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct mount_entry {
    dev_t device;
    const char *root;    /* the part of the file system that is mounted */
    const char *path;    /* where */
    const char *type;    /* "ext4" */
    const char *options; /* of the file system: "rw,cpu,cpuacct" */
    bool writable;
};

struct mount_table {
    VECTOR(struct mount_entry) entries;
    struct buffer text;
};

#define AUTO_MOUNT_TABLE __attribute__((cleanup(mount_table_free)))

int mount_table_read(struct mount_table *table, struct error *err);
/* Whether something is mounted strictly below `folder`. */
bool mount_table_has_below(const struct mount_table *table, const char *folder);
void mount_table_free(struct mount_table *table);
