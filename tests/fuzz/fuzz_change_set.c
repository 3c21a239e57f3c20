/* The index of a change set, whose names a job chose, and which a full disk may have damaged. */
#include <string.h>

#include "fuzz.h"
#include "supervisor/gate/changes/change_set.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CHANGE_SET struct change_set first = NO_CHANGE_SET, second = NO_CHANGE_SET;
    AUTO_BUFFER struct buffer text = { 0 };
    if (!change_set_parse((const char *)data, size, &first))
        return 0;
    VECTOR_EACH (change, &first.changes) {
        AUTO_FREE char *parts = xformat("/%s/", change->path);
        REQUIRE(!strstr(parts, "/../") && !strstr(parts, "//"));
    }
    change_set_format(&first, &text);
    REQUIRE(change_set_parse(text.data, text.size, &second));
    REQUIRE(second.changes.count == first.changes.count);
    return 0;
}
