#include "supervisor/plan/finding.h"

const struct finding_kind_row finding_kinds[FINDING_KIND_COUNT] = {
    [FINDING_UNINSPECTED] = { "uninspected", true },
    [FINDING_PATH] = { "path", false },
    [FINDING_SPECIAL] = { "special", false },
    [FINDING_SIZE] = { "size", false },
    [FINDING_BOMB] = { "bomb", false },
    [FINDING_SYMLINK] = { "symlink", true },
    [FINDING_OVERWRITE] = { "overwrite", true },
    [FINDING_EXECUTABLE] = { "executable", true },
    [FINDING_ACTIVE] = { "active", true },
    [FINDING_AUTORUN] = { "autorun", true },
    [FINDING_SECRET] = { "secret", true },
};
