/* One thing that wants to leave, and what was found about it. It owns its strings. */
#pragma once

#include <jansson.h>
#include <sys/stat.h>

#include "profile/plan.h"

enum output_verdict {
    OUTPUT_HELD,
    OUTPUT_RELEASED,
};

struct finding {
    enum finding_kind kind;
    bool allowed; /* by a grant */
    bool final;   /* no grant can let this one through, whatever its kind */
    char *detail;
};

struct output {
    char *path;
    mode_t mode;
    uint64_t size;
    char *target;    /* of a symlink */
    uint64_t offset; /* in a pack, or in quarantine */
    bool quarantined;
    unsigned allowed_before; /* a bit for each kind that its job was allowed */
    bool hashed;
    struct digest digest;
    enum output_verdict verdict;
    int failure; /* errno, if it could have left and writing it failed */
    VECTOR(struct finding) findings;
};

struct outputs {
    struct output *items;
    size_t count, capacity;
};

/* Adds a finding, and marks it allowed if the rules say so. Returns it. */
struct finding *output_find(struct output *output, const struct output_rules *rules,
                            enum finding_kind kind, const char *format, ...) PRINTF_LIKE(4, 5);
bool output_has(const struct output *output, enum finding_kind kind);
/* The first finding that holds it back, one that cannot be allowed if there is any; or NULL. */
const struct finding *output_obstacle(const struct output *output);
/* The form that records and `release --json` use. Folders that left are not listed. */
json_t *outputs_json(const struct outputs *outputs);
void outputs_free(struct outputs *outputs);
