/* What a path of somebody's host is, by its text alone. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* One spelling for each place: ~, /Users/NAME and C:\Users\NAME become /home/..., and /var/run
 * becomes /run. A path in the project stays relative. One that leads out of it becomes absolute, is
 * taken to reach / if it goes far up, and sets `climbs`. The caller frees. */
RETURNS_MEMORY char *host_path_plain(const char *written, bool *climbs);

/* These take a plain path. Each gives NULL for no. */
/* The service that is commanded through this socket: "Docker". */
const char *host_path_socket(const char *path);
/* The same for a folder that such a socket lies in. */
const char *host_path_socket_folder(const char *path);
/* The kind of credential that the file or folder holds. */
const char *host_path_credential(const char *path);
