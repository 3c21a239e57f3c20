/* The size that a compressed file declares. Asking takes 0.01 s, where inflating a bomb up to the
 * default budget takes 5 s of CPU or more, and libarchive cannot be asked. A file that declares
 * less, or nothing, is refused when inflating it exhausts the budget. */
#pragma once

#include "helpers/archive/kind.h"
#include "helpers/archive/source.h"

/* A sound file inflates to at least this. 0 if it does not say. */
uint64_t archive_declared_size(const struct archive_source *source, enum archive_kind kind);
