/* `cordon assess`: decides from evidence, by fixed rules, whether an action may go ahead.
 * It reads no file and no clock, and prints nothing. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "base/units.h"

#define ASSESS_MOST_BYTES (4 * MIB)

/* The decision on a YAML or JSON input, as schemas/assess.schema.json describes it; the caller owns
 * it. NULL if the input cannot be read. An input that holds a secret gets the decision "refuse",
 * readable or not, and neither the result nor the error quotes any of it. `now_ms` is since 1970.
 */
json_t *assess(const char *data, size_t size, uint64_t now_ms, struct error *err);

/* The text of schemas/assess-input.schema.json. */
extern const char assess_schema_text[];
