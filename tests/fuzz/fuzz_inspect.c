/* A file that a job leaves: its name, a line end, and its content. */
#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/units.h"
#include "fuzz.h"
#include "helpers/inspect/inspect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = memchr(data, '\n', size);
    if (!end)
        return 0;
    size_t used = (size_t)(end - data) + 1;
    AUTO_FREE char *name = xstrndup((const char *)data, used - 1);
    AUTO_CLOSE int fd = memfd_create("file", MFD_CLOEXEC);
    AUTO_CLOSE int spool_fd = memfd_create("spool", MFD_CLOEXEC);
    REQUIRE(spool_fd >= 0 && write_all(fd, data + used, size - used) == 0);
    struct inspection inspection = {
        .reply = { .kind = REPLY_DONE },
        .budget = { .bytes = 8 * MIB, .entries = 1000, .patience = 8 * MIB, .depth = 4 },
        .original_fd = -1,
        .spool_fd = spool_fd,
    };
    inspect_file(&inspection, name, fd);
    REQUIRE(inspection.reply.kind == REPLY_DONE && inspection.budget.bytes <= 8 * MIB);
    REQUIRE(!inspection.where.size);
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        REQUIRE(inspection_found(&inspection, kind) == !!*inspection.reply.details[kind]);
    buffer_free(&inspection.where);
    return 0;
}
