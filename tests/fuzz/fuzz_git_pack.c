/* A git pack that a job wrote: the size of its index in two bytes, the index, and the pack. */
#include <sys/param.h>

#include "base/units.h"
#include "fuzz.h"
#include "helpers/inspect/inspect.h"

static void inspect(struct inspection *inspection, const char *name, const uint8_t *data,
                    size_t size)
{
    inspect_git_object(
        inspection, &(struct subject){ .name = name, .size = size, .bytes = (const char *)data });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    size_t index_size = MIN((size_t)data[0] << 8 | data[1], size - 2);
    struct inspection inspection = { .budget.bytes = MIB, .original_fd = -1 };
    inspect(&inspection, ".git/objects/pack/a.idx", data + 2, index_size);
    inspect(&inspection, ".git/objects/pack/a.pack", data + 2 + index_size, size - 2 - index_size);
    REQUIRE(inspection.budget.bytes <= MIB);
    return 0;
}
