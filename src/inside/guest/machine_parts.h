/* What the files of the guest's machine share. */
#pragma once

#include "base/error.h"

/* Loads the modules of one of the initramfs's lists. */
int machine_load_modules(const char *list, struct error *err);
/* Mounts the share at `path`, and starts the threads that carry it. They take `stream_fd`. */
int machine_mount_share(const char *path, int stream_fd, struct error *err);
