/* What cordon-unpack says. It reads an archive on its stdin and writes entries to its stdout. If it
 * fails, it writes the reason to its stderr. It can open no file. */
#pragma once

#include <stdint.h>

#include "base/formats/digest.h"

enum unpacked_kind {
    UNPACKED_ENTRY = 1,
    UNPACKED_HARD_LINK,
    UNPACKED_END, /* followed by the digest of the plain tar alone */
};

/* Followed by the path and the target, with no NULs, and then by a regular file's bytes. */
struct unpacked_header {
    uint32_t kind, mode;
    uint32_t path_size, target_size;
    uint64_t size;
    int64_t modified;
};
