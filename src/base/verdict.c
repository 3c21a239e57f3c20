#include "base/verdict.h"

#include <stdio.h>
#include <string.h>

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = { "unknown", "fail", "waived", "pass" };
    return names[verdict];
}

enum verdict verdict_named(const char *name)
{
    for (enum verdict verdict = VERDICT_FAIL; name && verdict <= VERDICT_PASS; verdict++)
        if (strcmp(name, verdict_name(verdict)) == 0)
            return verdict;
    return VERDICT_UNKNOWN;
}

enum verdict verdict_worst(enum verdict first, enum verdict second)
{
    if (first == VERDICT_FAIL || second == VERDICT_FAIL)
        return VERDICT_FAIL;
    return first < second ? first : second;
}

struct observation observe(enum verdict verdict, const char *format, ...)
{
    struct observation observation = { .verdict = verdict };
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(observation.seen, sizeof(observation.seen), format, arguments);
    va_end(arguments);
    return observation;
}
