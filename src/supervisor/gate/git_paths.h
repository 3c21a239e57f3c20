/* What a path is to git, by its name alone and in any case. No side effects. */
#pragma once

#include <stdbool.h>

enum git_file {
    GIT_OTHER,
    GIT_CONFIG,
    GIT_STEPS,    /* what an unfinished rebase or cherry-pick has yet to do */
    GIT_OPTIONS,  /* of such work */
    GIT_STRATEGY, /* its merge strategy, which is the name of a program */
    GIT_INDEX,
    GIT_PACKED_REFS,
    GIT_LOOSE_OBJECT,
    GIT_PACK,
    GIT_PACK_INDEX,
};

/* Whether a folder above it is named .git or NAME.git. */
bool git_holds(const char *path);
enum git_file git_file_kind(const char *path);
/* Whether it is a HEAD that has no .git above it. Any folder with one can be a bare repository. */
bool git_is_stray_head(const char *path);
