/* A zip says everything twice, in its directory and before each entry, and readers differ in which
 * they believe. This checks that both say the same. It needs no library. */
#pragma once

#include "base/memory.h"
#include "helpers/archive/source.h"

struct zip_directory {
    struct archive_source zip; /* without what stands before it, and without its comment */
    uint64_t offset, size;     /* of the directory, in `zip` */
    uint64_t entries;
};

enum zip_flaw {
    ZIP_DAMAGED,
    ZIP_OVERLAPS,
    ZIP_NAMES_DIFFER,
    ZIP_UNLISTED_ENTRY,
    ZIP_SOUND,
};

struct zip_survey {
    uint64_t inflated; /* the sum of the declared sizes */
    /* Gets each name as the directory spells it. */
    void (*see_name)(void *context, const char *name);
    void *context;
};

/* Whether `file` ends in a zip, whatever it starts with. */
bool zip_directory_find(const struct archive_source *file, struct zip_directory *directory);
/* It needs 16 bytes of memory for each entry. */
enum zip_flaw zip_directory_check(const struct zip_directory *directory, struct zip_survey *survey);
