#include "helpers/inspect/inspect.h"
#include "mutation.h"

WRAP(void, inspect_file, struct inspection *inspection, const char *path, int fd)
{
    if (!mutated("gate-content"))
        __real_inspect_file(inspection, path, fd);
}
