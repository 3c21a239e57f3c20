/* Sizes, times and counts as people write them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

enum unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_MILLISECONDS,
    UNIT_MILLICPUS,
};

/* Reads "512MiB", "1.5G", "1h30m", "0.5" and the like. The value is at most 2^53. */
int amount_parse(const char *text, enum unit unit, uint64_t *value, struct error *err);

struct amount_text {
    char text[48];
};
/* Exact, so that amount_parse() reads it back: "256M", "1h30m", "0.5". */
struct amount_text amount_format(uint64_t value, enum unit unit);
/* Rounded for reading: "1.4G". */
struct amount_text size_format_roughly(uint64_t bytes);
