/* What a compressed file says that it inflates to, so that a bomb is refused without the work. */
#pragma once

#include "archive/kind.h"
#include "archive/source.h"

/* A sound file inflates to at least this. 0 if it does not say. */
uint64_t archive_declared_size(const struct archive_source *source, enum archive_kind kind);
