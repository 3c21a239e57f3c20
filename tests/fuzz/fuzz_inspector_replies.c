/* What a subverted inspector could send: a reply, or the members of an archive. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/path.h"
#include "fuzz.h"
#include "supervisor/gate/inspector.h"
#include "supervisor/gate/members.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

static ssize_t take(void *context, void *data, size_t size)
{
    struct bytes *rest = context;
    size = MIN(size, rest->size);
    memcpy(data, rest->data, size);
    *rest = (struct bytes){ rest->data + size, rest->size - size };
    return (ssize_t)size;
}

static void try_reply(struct bytes bytes)
{
    struct inspect_reply reply = { 0 };
    struct budget before = { 1000, 1000, 1000, 0 };
    size_t size = (size_t)take(&bytes, &reply, sizeof(reply));
    if (inspector_reply_valid(&reply, size, &before) && reply.kind == REPLY_DONE)
        REQUIRE(reply.budget.bytes <= before.bytes && strlen(reply.details[0]) < FINDING_DETAIL);
}

static void try_members(struct bytes bytes)
{
    static int sink = -1;
    sink = sink < 0 ? open("/dev/null", O_WRONLY | O_CLOEXEC) : sink;
    struct output_rules rules = { .max_size = 4096, .max_entries = 32 };
    struct outputs outputs = { 0 };
    bool whole = !members_read(&(struct member_stream){ take, &bytes, sink, &rules }, &outputs);
    VECTOR_EACH (output, &outputs) {
        if (!whole || output_obstacle(output))
            continue;
        AUTO_FREE char *normal = path_normal(output->path);
        REQUIRE(normal && *normal != '/' && strcmp(normal, output->path) == 0);
        REQUIRE(output->offset + output->size <= rules.max_size);
        REQUIRE(S_ISLNK(output->mode) == (output->target != NULL));
    }
    outputs_free(&outputs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_reply((struct bytes){ data, size });
    try_members((struct bytes){ data, size });
    return 0;
}
