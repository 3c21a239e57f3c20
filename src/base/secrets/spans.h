/* Where the credentials in a text are. secret_spans_resume() has two definitions, and a program
 * links one: helpers/scan/spans.c runs the rules, and helper.c has cordon-scan run them. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/secrets/rules.h"

struct secret_span {
    const struct secret_rule *rule;
    size_t start, end;
};

struct secret_spans {
    VECTOR(struct secret_span) found; /* in order, and apart; the caller frees `items` */
    /* Where a private key starts that more text could begin or lengthen, else the text's size. */
    size_t unsettled;
};

/* The rule of a span that covers the whole text because it could not be searched. */
extern const struct secret_rule secret_unchecked;

static inline bool secret_spans_unchecked(const struct secret_spans *spans)
{
    return spans->found.count && spans->found.items->rule == &secret_unchecked;
}

struct secret_spans secret_spans_find(const char *text, size_t size);
/* The same for a text that starts inside a known credential, if `begun` has a rule. */
struct secret_spans secret_spans_resume(const char *text, size_t size, struct secret_span begun);
/* Appends what stands for a credential. */
void secret_add_mask(struct buffer *out, const char *kind);
