/* From a client's bytes to JSON values, one for each line. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/units.h"

#define LONGEST_LINE (16 * MIB)

/* Zeroed at first. Free `line` at the end. */
struct lines {
    struct buffer line;
    bool skipping; /* the rest of one that is too long */
};

/* Gets a value, which it does not own, or NULL and why there is none. */
typedef void line_receiver(void *context, json_t *value, const struct error *err);

/* Input may be cut anywhere. Blank lines are left out. */
void lines_add(struct lines *lines, const char *data, size_t size, line_receiver *receive,
               void *context);
