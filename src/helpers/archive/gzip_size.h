/* A gzip's trailer counts only its last stream, modulo 4G, and a bomb's maker writes it. Adding up
 * the lengths of deflate's matches is many times quicker than copying them. */
#pragma once

#include "helpers/archive/source.h"

/* What the file's start inflates to, as far as that is dense enough to be worth counting. */
uint64_t gzip_size(const struct archive_source *source);
