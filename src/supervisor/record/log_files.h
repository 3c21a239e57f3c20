/* The log's files, for its writer and its reader. Failure is -1 with errno set. */
#pragma once

#include "base/buffer.h"
#include "supervisor/record/log.h"

#define LOG_REBUILT "log-rebuilt"

/* Where the chain starts and ends. It is written after the entry, so a crash leaves it behind. */
struct log_head {
    uint64_t first;   /* the oldest entry that is kept; a segment is named for its first */
    uint64_t segment; /* the one being written */
    uint64_t size;    /* of that, after the last entry */
    uint64_t last;
    struct digest hash; /* of the last entry's line */
};

struct log_files {
    int folder_fd, head_fd; /* the second is locked */
    bool head_is_sound;
    struct log_head head;
};

struct log_segments {
    uint64_t *items;
    size_t count, capacity;
};

#define AUTO_LOG_FILES __attribute__((cleanup(log_files_close)))

/* Waits for the lock. Close the files after a failure too. */
int log_files_open(const struct state *state, struct log_files *files, struct error *err);
void log_files_close(struct log_files *files);
int log_head_write(const struct log_files *files);

struct segment_name {
    char text[32];
};

struct segment_name log_segment_name(uint64_t first);
/* Oldest first. The caller frees the items. */
struct log_segments log_list_segments(const struct log_files *files);
