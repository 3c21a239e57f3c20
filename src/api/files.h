/* Inputs that a caller holds in memory: a batch line's files, or a tool call's code. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

struct job_file {
    char *path; /* under /workspace, normal */
    struct buffer content;
    bool was_absolute;
};

struct job_files {
    struct job_file *items;
    size_t count, capacity;
};

/* Copies the path and the content. A path that names no file in /workspace is refused. */
int job_files_add(struct job_files *files, const char *path, const char *content, size_t size,
                  struct error *err);
/* Puts those that were given by relative paths beneath `folder`, which may be empty. */
void job_files_move(struct job_files *files, const char *folder);
void job_files_free(struct job_files *files);
