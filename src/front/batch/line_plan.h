/* The plan of one line's job: the batch's, with the line's limits and variables. */
#pragma once

#include "front/batch/task.h"
#include "supervisor/plan/plan.h"

struct line_plan {
    struct plan plan; /* it borrows from the batch's and from `added`, but for two arrays */
    struct plan added;
};

#define AUTO_LINE_PLAN __attribute__((cleanup(line_plan_free)))

/* Fills a zeroed one. A variable is vetted as one of -e is, and may not replace the operator's. */
int line_plan_make(const struct plan *batch, const struct task *task, struct line_plan *line,
                   struct error *err);
void line_plan_free(struct line_plan *line);
