/* Validates an input against its published schema, so that the two cannot drift apart. It knows
 * only the keywords that schemas/assess-input.schema.json uses. */
#pragma once

#include <jansson.h>

#include "base/formats/tree.h"

/* The document as JSON, for the caller to own: durations are milliseconds, and what should be text
 * is text even where it looks like a number. NULL on error, which gives the line and the path. */
json_t *conform(const json_t *schema, const struct node *document, struct error *err);
