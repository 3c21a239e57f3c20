/* Finding out whether anything still holds a namespace. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/verdict.h"

/* Names a namespace without holding it. */
struct namespace_mark {
    uint64_t inode; /* 0 if there is no mark; the kernel uses it again once it is free */
    /* Newer kernels give a file handle, which is never used again. Root can open it, but only while
     * the namespace has a holder. */
    bool opens;
    int handle_type;
    unsigned handle_size;
    unsigned char handle[32];
};

void namespace_mark(int fd, struct namespace_mark *mark);
json_t *namespace_mark_save(const struct namespace_mark *mark);
void namespace_mark_load(const json_t *saved, struct namespace_mark *mark);

/* `kind` is "net" or "mnt". `*fd` is the caller's own hold or -1, and is closed here. Unless its
 * handle opens, processes are searched: all of them, or if `since` is not 0, those born after that
 * one.
 */
struct observation namespace_released(const char *kind, const struct namespace_mark *mark, int *fd,
                                      pid_t since);
