/* The result of a check, with what was seen. What was not observed is unknown. */
#pragma once

#include "base/memory.h"

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_FAIL,
    VERDICT_WAIVED,
    VERDICT_PASS,
};

struct observation {
    enum verdict verdict;
    char seen[256];
};

const char *verdict_name(enum verdict verdict);
/* Unknown for NULL, and for any other word. */
enum verdict verdict_named(const char *name);
/* Fail is worst, then unknown, waived and pass. */
enum verdict verdict_worst(enum verdict first, enum verdict second);
struct observation observe(enum verdict verdict, const char *format, ...) PRINTF_LIKE(2, 3);
