#include "judges/assess/moment.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

/* Reads exactly `digits` digits, then one of `after` if that is not empty. -1 if they are not
 * there, and then `*text` stays. */
static int take_number(const char **text, size_t digits, const char *after)
{
    const char *next = *text;
    int value = 0;
    for (; digits; digits--, next++) {
        if (!isdigit((unsigned char)*next))
            return -1;
        value = value * 10 + (*next - '0');
    }
    if (*after && (!*next || !strchr(after, *next++)))
        return -1;
    *text = next;
    return value;
}

static int take_milliseconds(const char **text)
{
    int value = 0;
    if (**text != '.')
        return 0;
    ++*text;
    for (int scale = 100; isdigit((unsigned char)**text); ++*text, scale /= 10)
        value += (**text - '0') * scale;
    return value;
}

static bool read_zone(const char *text, int64_t *minutes)
{
    *minutes = 0;
    if (strcasecmp(text, "Z") == 0)
        return true;
    if (*text != '+' && *text != '-')
        return false;
    int sign = *text++ == '-' ? -1 : 1, hours = take_number(&text, 2, "");
    text += *text == ':';
    int rest = take_number(&text, 2, "");
    *minutes = (int64_t)sign * (hours * 60 + rest);
    return hours >= 0 && hours < 24 && rest >= 0 && rest < 60 && !*text;
}

bool moment_parse(const char *text, int64_t *ms)
{
    if (!text)
        return false;
    struct tm date = { 0 };
    date.tm_year = take_number(&text, 4, "-") - 1900;
    date.tm_mon = take_number(&text, 2, "-") - 1;
    date.tm_mday = take_number(&text, 2, "Tt ");
    date.tm_hour = take_number(&text, 2, ":");
    date.tm_min = take_number(&text, 2, ":");
    int second = take_number(&text, 2, ""), fraction = take_milliseconds(&text);
    /* timegm() moves what is out of range, such as 30 February. */
    struct tm moved = date;
    int64_t minute = timegm(&moved), zone;
    if (date.tm_year < 70 || moved.tm_mon != date.tm_mon || moved.tm_mday != date.tm_mday ||
        moved.tm_hour != date.tm_hour || moved.tm_min != date.tm_min || second < 0 || second > 60 ||
        !read_zone(text, &zone))
        return false;
    *ms = (minute + second - zone * 60) * 1000 + fraction;
    return true;
}
