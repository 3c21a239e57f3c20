/* The ten limits: their names, units and ranges. */
#pragma once

#include "base/units.h"

enum limit {
    LIMIT_TIMEOUT,
    LIMIT_CPU_TIME,
    LIMIT_CPUS,
    LIMIT_MEMORY,
    LIMIT_PIDS,
    LIMIT_DISK,
    LIMIT_INODES,
    LIMIT_FILE_SIZE,
    LIMIT_OUTPUT,
    LIMIT_CONCURRENCY,
    LIMIT_COUNT,
};

#define DEFAULT_TIMEOUT_MS ((uint64_t)5 * 60 * 1000)

struct limit_kind {
    const char *key;  /* in a profile and a record */
    const char *flag; /* with its dashes */
    enum unit unit;
    uint64_t least, most;
};

extern const struct limit_kind limit_kinds[LIMIT_COUNT];

/* As a remedy's detail has it. */
static inline const char *limit_name(enum limit limit)
{
    return limit_kinds[limit].flag + 2;
}

/* Each in its kind's unit. Before a plan is made, 0 is "not set". */
struct limits {
    uint64_t of[LIMIT_COUNT];
};

/* Parses a value and checks its range. */
int limit_parse(enum limit limit, const char *text, uint64_t *value, struct error *err);
struct amount_text limit_format(enum limit limit, uint64_t value);
