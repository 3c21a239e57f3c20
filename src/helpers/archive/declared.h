/* What a compressed file inflates to, told without inflating it, so that a bomb costs little. */
#pragma once

#include "helpers/archive/kind.h"
#include "helpers/archive/source.h"

/* A sound file inflates to at least this. 0 if it does not say. */
uint64_t archive_declared_size(const struct archive_source *source, enum archive_kind kind);
