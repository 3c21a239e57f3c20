/* The kinds of finding that the output gate knows, and which of them a grant may let through. */
#pragma once

#include <stdbool.h>

enum finding_kind {
    FINDING_UNINSPECTED,
    FINDING_PATH,
    FINDING_SPECIAL,
    FINDING_SIZE,
    FINDING_BOMB,
    FINDING_SYMLINK,
    FINDING_OVERWRITE,
    FINDING_EXECUTABLE,
    FINDING_ACTIVE,
    FINDING_AUTORUN,
    FINDING_SECRET,
    FINDING_KIND_COUNT,
};

struct finding_kind_row {
    const char *name;
    bool allowable; /* a grant may name it */
    bool final;     /* no grant lifts a finding of it, unless its file is safe to write */
};

extern const struct finding_kind_row finding_kinds[FINDING_KIND_COUNT];
