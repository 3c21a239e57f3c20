#include "supervisor/plan/limit.h"

#define YEAR_MS ((uint64_t)365 * 86400 * 1000)
#define PIB (MIB * GIB)

const struct limit_kind limit_kinds[LIMIT_COUNT] = {
    [LIMIT_TIMEOUT] = { "timeout", "--timeout", UNIT_MILLISECONDS, 1, YEAR_MS },
    [LIMIT_CPU_TIME] = { "cpu_time", "--cpu-time", UNIT_MILLISECONDS, 1, 4096 * YEAR_MS },
    [LIMIT_CPUS] = { "cpus", "--cpus", UNIT_MILLICPUS, 10, 4096000 },
    [LIMIT_MEMORY] = { "memory", "--memory", UNIT_BYTES, 4 * MIB, 2 * PIB },
    [LIMIT_PIDS] = { "pids", "--pids", UNIT_COUNT, 1, 4000000 },
    [LIMIT_DISK] = { "disk", "--disk", UNIT_BYTES, 16 * KIB, PIB },
    [LIMIT_INODES] = { "inodes", "--inodes", UNIT_COUNT, 1, 2000000000 },
    [LIMIT_FILE_SIZE] = { "file_size", "--file-size", UNIT_BYTES, 1, PIB },
    [LIMIT_OUTPUT] = { "output", "--output", UNIT_BYTES, 1, PIB },
    [LIMIT_CONCURRENCY] = { "concurrency", "--concurrency", UNIT_COUNT, 1, 65536 },
};

int limit_parse(enum limit limit, const char *text, uint64_t *value, struct error *err)
{
    const struct limit_kind *kind = &limit_kinds[limit];
    if (amount_parse(text, kind->unit, value, err) < 0)
        return -1;
    if (*value < kind->least || *value > kind->most)
        return error_set(err, "%.40s is out of range; use %s to %s", text,
                         limit_format(limit, kind->least).text,
                         limit_format(limit, kind->most).text);
    return 0;
}

struct amount_text limit_format(enum limit limit, uint64_t value)
{
    return amount_format(value, limit_kinds[limit].unit);
}
