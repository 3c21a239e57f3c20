/* Judges an edited file by what the job added: a script or a credential that its original had is no
 * finding. */
#pragma once

#include "base/formats/digest.h"
#include "helpers/inspect/inspect.h"

struct edit {
    const char *path, *original_path;
    int fd, original_fd;
    bool same_bytes;
};

void inspect_edit(struct inspection *inspection, const struct edit *edit);

/* While the original is read, these note what they are shown and answer true. */
bool construct_is_old(struct inspection *inspection, const char *detail);
bool value_is_old(struct inspection *inspection, struct digest value);
/* For the host of a URL, in whichever file is being compared. False if none is. */
bool host_is_old(const char *host, size_t size, unsigned use);
bool credential_is_old(void *known, const char *value, size_t size);
