/* What credentials look like. Only helpers/scan runs the patterns, which are compiled when cordon
 * is built. A supervisor uses this table to name a match. A new rule needs a hint in prefilter.c.
 */
#pragma once

#include <stddef.h>

/* A pattern only finds an item, within one line. The shape says what lies around that item. */
enum secret_shape {
    SHAPE_TOKEN,      /* the item is inside a token whose format is proof enough */
    SHAPE_KEY_BLOCK,  /* the body of a private key may follow */
    SHAPE_ASSIGNMENT, /* a value follows a name that hints at a credential */
    SHAPE_HEADER,     /* a value follows an HTTP authentication scheme */
    SHAPE_URL,        /* the item is the @ after a URL's user and password */
    SHAPE_LOGIN,      /* a password follows a user's name on a command line */
};

struct secret_rule {
    const char *kind;
    const char *pattern;
    enum secret_shape shape;
    const char *punctuation; /* what a token may hold besides letters, digits, - and _ */
};

/* No token is shorter. */
#define SECRET_SHORTEST_TOKEN 20
/* No value of an assignment is shorter. */
#define SECRET_SHORTEST_VALUE 6

extern const struct secret_rule secret_rules[];
extern const size_t secret_rule_count;
