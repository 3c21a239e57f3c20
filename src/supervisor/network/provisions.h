/* What a job is given so that its clients work: variables and files. No credential. A file is
 * read-only unless it is in the job's home folder. */
#pragma once

#include "base/buffer.h"

struct provided_file {
    char *path; /* absolute, and outside what is mounted */
    struct buffer content;
};

struct provisions {
    struct strings variables; /* NAME=VALUE */
    VECTOR(struct provided_file) files;
    struct buffer authorities; /* PEM, beside the machine's */
};

/* Adds an empty file, and returns its content, which holds until the next one is added. */
static inline struct buffer *provide_file(struct provisions *provisions, const char *path)
{
    struct provided_file *file = VECTOR_ADD(&provisions->files);
    file->path = xstrdup(path);
    return &file->content;
}

static inline void provisions_free(struct provisions *provisions)
{
    strings_free(&provisions->variables);
    VECTOR_EACH (file, &provisions->files) {
        free(file->path);
        buffer_free(&file->content);
    }
    free(provisions->files.items);
    buffer_free(&provisions->authorities);
}
