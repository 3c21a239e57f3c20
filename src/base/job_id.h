/* The name of a job, a session or a change set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "20270105-100000-3fa9c2d17b", which sorts by time. */
struct job_id {
    char text[32];
};

struct job_id job_id_new(uint64_t wall_ms);
bool job_id_valid(const char *text);
