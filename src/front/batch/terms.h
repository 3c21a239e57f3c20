/* A batch's terms: all that decides its results, but for the lines. They are a JSON object of
 * texts, whose keys name each term for the user. Callers own what is returned. */
#pragma once

#include <jansson.h>

#include "api/sandbox.h"

/* `ignored` has the canonical paths of files that do not count as inputs. */
json_t *terms_of(const struct sandbox_options *order, const struct strings *ignored);
/* Which inputs have changed, in words; or NULL. They are the same on any machine that has the same
 * files. */
char *terms_changed_inputs(json_t *before, const struct sandbox_options *order,
                           const struct strings *ignored);
/* What has changed, in words; or NULL if nothing has. */
char *terms_changes(json_t *before, json_t *now);
