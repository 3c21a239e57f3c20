/* What is kept of one of the job's output streams: its size, its hash, a tail, and the log. */
#pragma once

#include <stdint.h>

#include "base/formats/digest.h"
#include "base/formats/terminal_filter.h"

#define TRANSCRIPT_TAIL 2048
#define TRANSCRIPT_LONGEST_WHOLE ((size_t)64 << 20)

struct transcript {
    uint64_t bytes;
    struct hasher hasher;
    struct buffer recent;
    struct buffer whole;
    bool keeps_whole; /* until it is too long */
    int log_fd;       /* not owned; -1 for no log */
    int log_failure;
    struct terminal_filter log_filter;
    struct secret_masker *log_masker;
};

void transcript_start(struct transcript *transcript, int log_fd);
void transcript_add(struct transcript *transcript, const char *data, size_t size);
/* Writes the rest of the log. */
void transcript_finish(struct transcript *transcript);
/* The end of the stream, with control codes removed and credentials masked. The caller frees. */
RETURNS_MEMORY char *transcript_tail(const struct transcript *transcript);
/* For one that `keeps_whole`: the stream as it was, unless it has a credential; then as the log has
 * it. */
void transcript_take_whole(struct transcript *transcript, struct buffer *whole);
void transcript_free(struct transcript *transcript);
