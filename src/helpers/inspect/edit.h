/* Judges an edited file by what the job added: a script or a credential that its original had is no
 * finding. */
#pragma once

#include "helpers/inspect/inspect.h"

struct edit {
    const char *path, *original_path;
    int fd, original_fd;
    bool same_bytes;
};

void inspect_edit(struct inspection *inspection, const struct edit *edit);

/* While the original is read, both note what they are shown and answer true. */
bool construct_is_old(struct inspection *inspection, const char *detail);
bool credential_is_old(void *known, const char *value, size_t size);
