/* Programs and libraries for a real processor, whatever they are called. */
#include <string.h>

#include "helpers/inspect/numbers.h"

/* Text can start with "MZ" too; a program's header holds NULs. */
static const char *windows_kind(const struct subject *subject)
{
    if (!subject_has(subject, 0, "MZ", 2) || subject->head_size < 64 ||
        !memchr(subject->head, 0, 64))
        return NULL;
    uint64_t header = little_at(subject, 60, 4);
    if (subject_has(subject, header, "PE\0\0", 4))
        return "a Windows program";
    bool out_of_sight = header >= SUBJECT_HEAD - 4 && subject->head_size == SUBJECT_HEAD;
    return out_of_sight || subject_named(subject, ".exe .dll .com .sys .scr")
               ? "a DOS or Windows program"
               : NULL;
}

static const char *machine_code_kind(const struct subject *subject)
{
    uint64_t magic = big_at(subject, 0, 4), second = big_at(subject, 4, 4);
    if (magic == 0x7f454c46)
        return "ELF machine code";
    /* A Java class has the same magic as a fat binary, and then its version, 45 or more. */
    if ((magic | 1) == 0xfeedfacf || (little_at(subject, 0, 4) | 1) == 0xfeedfacf ||
        ((magic | 1) == 0xcafebabf && second && second < 45))
        return "Mach-O machine code";
    return windows_kind(subject);
}

static bool claims(const struct subject *subject)
{
    return machine_code_kind(subject) != NULL;
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    inspection_find(inspection, FINDING_EXECUTABLE, "%s", machine_code_kind(subject));
}

const struct format format_machine_code = { claims, inspect };
