/* How an image is named: NAME, or NAME@sha256:HEX. A name may hold a registry, a path and a tag. */
#pragma once

#include "base/error.h"
#include "base/formats/digest.h"

/* This machine's own system, which no stored image may be called. */
#define IMAGE_HOST "host"
#define IMAGE_MOST_NAME 255

struct reference {
    char name[IMAGE_MOST_NAME + 1];
    bool has_digest;
    struct digest digest;
};

int reference_parse(const char *text, struct reference *reference, struct error *err);
/* "NAME@sha256:HEX". The caller frees. */
RETURNS_MEMORY char *reference_format(const char *name, struct digest digest);
