/* The output gate: finds what is new in a folder, judges it, and releases what may leave. */
#pragma once

#include "base/notice.h"
#include "gate/manifest.h"
#include "gate/output.h"
#include "record/state.h"

struct gate_order {
    int source_fd;           /* a stopped job's workspace: the gate may change modes in it */
    struct manifest *inputs; /* what has not changed is no output */
    const struct output_rules *rules;
    const char *destination; /* canonical; NULL only lists what would be discarded */
    int destination_fd;
    const struct state *state;
    int cancel_fd; /* once it is readable, the rest is held */
};

struct gate_result {
    struct outputs outputs;
    struct strings deleted; /* inputs; reported, never applied */
    struct strings missing; /* required patterns that no released output matches */
    struct strings discarded;
};

/* A held output is no error. Free the result after a failure too. */
int gate_run(const struct gate_order *order, struct gate_result *result, struct error *err);
bool gate_held_any(const struct gate_result *result);
/* Whether an output could have left, and was not written. */
bool gate_failed_any(const struct gate_result *result);
void gate_result_free(struct gate_result *result);

/* summary.c: one line for each kind of finding, with the flag that would release it. */
void gate_summarize(const struct gate_result *result, const struct notifier *notifier);

/* collect.c: lists the outputs, with the findings that their place in the tree gives. */
int gate_collect(const struct gate_order *order, struct gate_result *result, struct error *err);
