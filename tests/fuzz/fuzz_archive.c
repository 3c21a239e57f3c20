/* The parts of archives that cordon parses itself: magic, declared sizes and a zip's directory. */
#include <string.h>
#include <sys/param.h>

#include "fuzz.h"
#include "helpers/archive/declared.h"
#include "helpers/archive/zip_directory.h"

struct input {
    const uint8_t *data;
    size_t size;
};

static ssize_t read_input(void *context, uint64_t offset, void *data, size_t size)
{
    const struct input *input = context;
    REQUIRE(offset <= input->size && size <= input->size - offset);
    memcpy(data, input->data + offset, size);
    return (ssize_t)size;
}

static void count_name(void *context, const char *name)
{
    REQUIRE(strlen(name) <= UINT16_MAX);
    ++*(uint64_t *)context;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    const struct archive_source source = { read_input, &input, 0, size };
    archive_kinds((const char *)data, size);
    archive_foreign_kind((const char *)data, size);
    for (enum archive_kind kind = 0; kind < ARCHIVE_KIND_COUNT; kind++)
        archive_declared_size(&source, kind);
    uint64_t names = 0;
    struct zip_directory directory;
    struct zip_survey survey = { .see_name = count_name, .context = &names };
    if (zip_directory_find(&source, &directory) &&
        zip_directory_check(&directory, &survey) == ZIP_SOUND)
        REQUIRE(names == directory.entries);
    return 0;
}
