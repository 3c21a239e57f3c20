/* Where the credentials in a text are. Masking and finding are both built on this, and so can any
 * reader be that feeds it windows of a stream or decoded text. */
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

struct secret_spans secret_spans_find(const char *text, size_t size);
/* The same for a text that starts inside a known credential, if `begun` has a rule. */
struct secret_spans secret_spans_resume(const char *text, size_t size, struct secret_span begun);
/* Appends what stands for a credential. */
void secret_add_mask(struct buffer *out, const char *kind);
