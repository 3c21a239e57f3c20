#include "base/clock.h"

#include <poll.h>
#include <stdio.h>
#include <time.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t clock_steady_ms(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_thread_ms(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t clock_wall_ms(void)
{
    return read_clock(CLOCK_REALTIME);
}

static unsigned days_in(unsigned year, unsigned month)
{
    static const unsigned days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* gmtime() would load the machine's time zone first, on every job's start. */
struct timestamp clock_timestamp(uint64_t wall_ms)
{
    unsigned year = 1970, month = 0, second = (unsigned)(wall_ms / 1000 % 86400);
    uint64_t day = wall_ms / 1000 / 86400;
    for (; day >= days_in(year, month) && year < 9999; year += month == 0) {
        day -= days_in(year, month);
        month = (month + 1) % 12;
    }
    struct timestamp stamp;
    snprintf(stamp.text, sizeof(stamp.text), "%04u-%02u-%02uT%02u:%02u:%02u.%03uZ", year, month + 1,
             (unsigned)day + 1, second / 3600, second / 60 % 60, second % 60,
             (unsigned)(wall_ms % 1000));
    return stamp;
}

void sleep_ms(unsigned duration)
{
    poll(NULL, 0, (int)duration);
}
