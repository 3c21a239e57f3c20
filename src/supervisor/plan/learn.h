/* A profile from what a job was denied, for a person to review. The job chose the names in it. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

struct learned {
    /* Each item is {"what", "why"}. The first list has the job's plain grants of hosts. */
    json_t *kept, *registries, *proposed, *left_out;
};

#define AUTO_LEARNED __attribute__((cleanup(learned_free)))

/* Only a public host that lacked a grant is proposed. */
struct learned learn_from(const json_t *record);
/* As YAML. The caller frees. */
RETURNS_MEMORY char *learned_profile(const struct learned *learned, const char *id);
void learned_free(struct learned *learned);
