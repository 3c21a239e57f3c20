/* Finds the credential files in an image's root, as those of a mount are found. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* Adds each by its path in a job, but for those that installed software brings. */
int image_list_credentials(int root_fd, struct strings *paths, struct error *err);
