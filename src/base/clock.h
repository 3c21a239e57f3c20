/* Time, in milliseconds. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

/* For deadlines: it never jumps. */
uint64_t clock_steady_ms(void);
/* The CPU time that this thread has used. */
uint64_t clock_thread_ms(void);
/* Since 1970. */
uint64_t clock_wall_ms(void);

/* "2027-01-05T10:00:00.123Z" */
struct timestamp {
    char text[80];
};
struct timestamp clock_timestamp(uint64_t wall_ms);
void sleep_ms(unsigned duration);

/* A time before 1970 counts as 1970. */
static inline uint64_t time_ns(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t modified_ns(const struct stat *status)
{
    return time_ns(status->st_mtim);
}
