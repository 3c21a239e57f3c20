/* What one line asks for. It can name no grant but variables, and its limits only go down. */
#pragma once

#include <jansson.h>

#include "api/files.h"
#include "front/batch/reader.h"
#include "supervisor/plan/limit.h"

struct task {
    json_t *id; /* a string or a number; or NULL */
    struct strings command;
    struct job_files files;
    struct buffer input;
    json_t *variables;    /* an object of strings, not yet vetted; or NULL */
    struct limits limits; /* all are set */
};

#define AUTO_TASK __attribute__((cleanup(task_free)))

/* Fills a zeroed task. After a failure it still has the id, if that could be read. */
int task_read(const struct batch_line *line, const struct limits *ceiling, struct task *task,
              struct error *err);
void task_free(struct task *task);
