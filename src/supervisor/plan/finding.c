#include "supervisor/plan/finding.h"

const struct finding_kind_row finding_kinds[FINDING_KIND_COUNT] = {
    [FINDING_UNINSPECTED] = { "uninspected", true },
    [FINDING_PATH] = { "path", true, .final = true },
    [FINDING_SPECIAL] = { "special", true, .final = true },
    [FINDING_SIZE] = { "size", false, .final = true },
    [FINDING_BOMB] = { "bomb", false, .final = true },
    [FINDING_SYMLINK] = { "symlink", true },
    [FINDING_OVERWRITE] = { "overwrite", true },
    [FINDING_EXECUTABLE] = { "executable", true },
    [FINDING_ACTIVE] = { "active", true },
    [FINDING_AUTORUN] = { "autorun", true },
    [FINDING_SECRET] = { "secret", true },
};
