/* A change set as a unified diff that `git apply` reads. It shows a stranger's bytes, so it has no
 * control characters, and credentials are masked. Lines that start with # are cordon's. */
#pragma once

#include "supervisor/gate/changes/change_set.h"

struct diff_side {
    const char *path;
    struct file_state state; /* borrows its target */
    struct buffer bytes;
    const char *unavailable; /* why there are none, or NULL */
};

struct file_diff {
    struct diff_side side[2];
    const struct findings *findings;
    bool only_attributes; /* the bytes are the same, and were not read */
    size_t counted;       /* for a note: the files that it stands for */
    /* Set by diff_file(): */
    uint64_t added, removed; /* lines */
    bool is_binary;
    struct buffer text;
};

struct diff_order {
    /* What cannot be shown as text is left out for a reader, and is a binary patch for git. */
    bool for_reader;
    void (*receive)(void *context, const struct file_diff *diff);
    void *context;
    bool counts_generated; /* by folder, in the place of showing each file */
};

/* A set that has yet to pass the gate is compared with its destination as that is now. */
int change_set_diff(const struct change_set *set, const struct diff_order *order,
                    struct error *err);
/* "created", "changed", "deleted" or "renamed". */
const char *file_diff_kind(const struct file_diff *diff);

/* diff_file.c */
int diff_file(struct file_diff *diff, bool for_reader, struct error *err);
/* One harmless line that git ignores. */
void diff_note(struct buffer *text, const char *format, ...) PRINTF_LIKE(2, 3);
