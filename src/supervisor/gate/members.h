/* Reads the members that an inspector unpacks. The stream is hostile, and so are the names in it.
 */
#pragma once

#include "supervisor/gate/output.h"

struct member_stream {
    /* Fills all of `data`; returns less only at the end, or -1. */
    ssize_t (*read)(void *context, void *data, size_t size);
    void *context;
    int pack_fd; /* gets the members' bytes, end to end */
    const struct output_rules *rules;
};

/* Whether Windows could find a separator in the name, where this machine finds none. */
bool member_has_backslash(const char *name);
/* Appends each member, sorted by path, with the findings that only an archive can have. Every path
 * without a final finding is normal, relative and unique. Returns why it stopped early, or NULL. */
const char *members_read(const struct member_stream *stream, struct outputs *outputs);
