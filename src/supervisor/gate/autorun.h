/* Files that run later by themselves, by where they lie. No side effects. */
#pragma once

#include <stdbool.h>

/* What runs the file at `path`, in a few words, or NULL. A link also counts where it stands in for
 * a folder of such files. */
const char *autorun_kind(const char *path, bool is_link);
/* Whether only a comparison with the file's original can tell. */
bool autorun_needs_original(const char *path);
