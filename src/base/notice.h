/* What cordon tells its user that is not an error: one line, with the cause and the next step.
 * The receiver decides where it goes, and escapes it. */
#pragma once

#include "base/memory.h"

struct notifier {
    void (*receive)(void *context, const char *text);
    void *context;
};

void notify(const struct notifier *notifier, const char *format, ...) PRINTF_LIKE(2, 3);
