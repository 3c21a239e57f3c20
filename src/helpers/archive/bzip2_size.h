/* bzip2 declares no size, and its library spends seconds on each gigabyte of a bomb. But a block's
 * last stage only repeats bytes, so its size can be counted without making them. */
#pragma once

#include "helpers/archive/source.h"

/* What the file's start inflates to, as far as that is dense enough to be worth counting. */
uint64_t bzip2_size(const struct archive_source *source);
