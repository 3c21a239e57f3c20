/* What readers and judges do to the audit that their source belongs to. */
#pragma once

#include "judges/audit/audit.h"

/* Ends the audit: the source cannot be read. */
void source_refuse(const struct source *source, unsigned line, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Charges `work` to the audit's budget, since references between values could otherwise cause
 * unbounded work. False once the audit has failed. */
bool source_spend(const struct source *source, size_t work);
/* Text that lives as long as the audit. */
const char *source_text(const struct source *source, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for a value of the file that is to be shown: masked, and cut short. */
const char *source_quote(const struct source *source, const char *text);

/* Whether `word` is one of a list that is parted by spaces, in any case of letters. */
bool is_one_of(const char *word, const char *list);
