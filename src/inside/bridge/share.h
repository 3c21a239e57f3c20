/* The read-only share, through which a guest sees the plan's mounts and the host's system. It is
 * FUSE, carried on a stream of the channel and served by cordon-bridge. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Answers the guest's requests on `stream_fd`, which blocks, until it ends. Of the folder `root_fd`
 * it shows "grants", and with `with_system` also "usr", "etc" and their like. A request that breaks
 * the protocol is an error. */
int share_serve(int stream_fd, int root_fd, bool with_system, struct error *err);

/* No request is longer, and no reply has more data after its header. */
#define SHARE_MOST_REQUEST 16384
#define SHARE_MOST_DATA (256 * 1024)

/* What `with_system` shows. It ends with NULL. */
extern const char *const share_system_names[];
