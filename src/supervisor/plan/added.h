/* Reading the profiles that were added: in the state folder, profiles/NAME/NNNNNN.json for each
 * version. No version ever changes, and the highest is in force. */
#pragma once

#include <jansson.h>

#include "base/error.h"

#define ADDED_SCHEMA "cordon.approved/1"
#define ADDED_FOLDER "profiles"

/* In order. */
void added_names(const char *state_folder, struct strings *names);
/* 0 if no profile of that name was added. */
unsigned added_latest(const char *state_folder, const char *name);
/* "NNNNNN.json". The caller frees. */
RETURNS_MEMORY char *added_file(unsigned version);
/* The caller owns it. NULL if it cannot be read, or its text is not what was verified. */
json_t *added_read(const char *state_folder, const char *name, unsigned version, struct error *err);
