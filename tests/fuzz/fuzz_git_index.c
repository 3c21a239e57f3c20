/* A git index that a job wrote. */
#include <string.h>

#include "base/formats/git_index.h"
#include "base/memory.h"
#include "fuzz.h"

static void check_path(void *size, const char *path, struct cursor id)
{
    (void)id;
    REQUIRE(strlen(path) < *(const size_t *)size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct digest first, second;
    git_index_list(data, size, check_path, &size);
    if (!git_index_digest(data, size, &first) || size < 100 || !data[11])
        return 0;
    /* The first entry starts with the time of its file, which is no part of what is staged. */
    AUTO_FREE uint8_t *touched = memcpy(xcalloc(size, 1), data, size);
    touched[12]++;
    REQUIRE(git_index_digest(touched, size, &second) && digest_equal(&first, &second));
    return 0;
}
