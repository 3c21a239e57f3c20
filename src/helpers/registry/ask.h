/* Asking the caller's own client: from /, so that no project file can answer, and with no shell. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "helpers/registry/lookup.h"

/* Appends what the command prints. The error's code is ENOENT if it is not installed. */
int ask_client(const struct lookup *lookup, const char *const argv[], struct buffer *answer,
               struct error *err);
/* For a command that prints one JSON object. The caller releases it; NULL on error. */
json_t *ask_client_json(const struct lookup *lookup, const char *const argv[], struct error *err);
