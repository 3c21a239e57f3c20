#include "base/job_id.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"

struct job_id job_id_new(uint64_t wall_ms)
{
    unsigned long long random = 0;
    if (getrandom(&random, sizeof(random), 0) != sizeof(random))
        abort();
    struct timestamp stamp = clock_timestamp(wall_ms);
    const char *at = stamp.text;
    struct job_id id;
    snprintf(id.text, sizeof(id.text), "%.4s%.2s%.2s-%.2s%.2s%.2s-%010llx", at, at + 5, at + 8,
             at + 11, at + 14, at + 17, random & 0xffffffffff);
    return id;
}

bool job_id_valid(const char *text)
{
    return strlen(text) == 26 && strspn(text, "0123456789abcdef-") == 26;
}
