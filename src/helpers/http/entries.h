/* What the runner's file commands print, in the forms of E2B's protocol. It is the job's word. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/file_commands.h"
#include "base/frame.h"

/* Moves each whole frame from `in` to the array `out`: an EntryInfo for a file that is listed, null
 * for FILE_WATCHED, and else a FilesystemEvent. False if one makes no sense. */
bool entries_take(struct buffer *in, json_t *out);
