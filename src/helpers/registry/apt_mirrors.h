/* apt's sources of the form mirror+file:PATH, where the file has a mirror's address on each line.
 */
#pragma once

#include "helpers/registry/lookup.h"

/* The path that such a source names, for the caller to free. NULL for any other word. */
char *mirror_list_path(const char *source);
/* Where the job has its copy of that file. The caller frees. */
RETURNS_MEMORY char *mirror_list_place(const char *path);
/* Opens each mirror that is reached by HTTP or HTTPS, and gives the job the list of those, without
 * logins. `logins` is the text of apt's auth.conf. */
int mirror_list_open(const struct lookup *lookup, const char *path, const char *logins,
                     struct error *err);
