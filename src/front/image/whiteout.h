/* A layer's whiteouts. They remove what lower layers made and never what the layer itself holds,
 * wherever they stand in its archive. Failure is -1 with errno set. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Whether the path is a whiteout, or lies in one. */
bool whiteout_is_marker(const char *path);
/* Notes in `layer`, an object, that the layer has written this. */
int whiteout_spare(json_t *layer, int folder_fd, const char *name);
/* Does what `name` says, if it is .wh.NAME or the opaque marker. */
int whiteout_apply(const json_t *layer, int folder_fd, const char *name);
