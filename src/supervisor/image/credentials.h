/* Finds the credential files in an image's root, as those of a mount are found. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* Adds each by its path in a job, but for those that installed software brings. The list is kept in
 * the image's folder of the store, so that an image is searched once. */
int image_list_credentials(int folder_fd, struct strings *paths, struct error *err);
