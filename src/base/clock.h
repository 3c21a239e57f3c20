/* Time, in milliseconds. */
#pragma once

#include <stdint.h>

/* For deadlines: it never jumps. */
uint64_t clock_steady_ms(void);
/* Since 1970. */
uint64_t clock_wall_ms(void);

/* "2027-01-05T10:00:00.123Z" */
struct timestamp {
    char text[80];
};
struct timestamp clock_timestamp(uint64_t wall_ms);
void sleep_ms(unsigned duration);
