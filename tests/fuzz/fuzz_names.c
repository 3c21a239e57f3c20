/* The names and link targets that a job chooses: a path, a NUL, and a target or a glob. */
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "fuzz.h"
#include "supervisor/gate/structure.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *given = xstrndup((const char *)data, size);
    size_t used = strlen(given) + (strlen(given) < size);
    AUTO_FREE char *target = xstrndup((const char *)data + used, size - used);
    AUTO_FREE char *shown = text_escape(given), *path = path_normal(given);
    REQUIRE(utf8_valid(shown, strlen(shown)) && !name_deceit(shown));
    if (!path || *path == '/')
        return 0;
    glob_matches(target, path);
    if (!link_may_escape(path, target)) {
        AUTO_FREE char *folder = path_parent(path), *joined = path_join(folder, target);
        AUTO_FREE char *reached = path_normal(joined);
        REQUIRE(reached && *reached != '/');
    }
    return 0;
}
