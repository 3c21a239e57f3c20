/* From the flags that `run` and `session start` share to a job's order. */
#pragma once

#include "api/sandbox.h"
#include "front/common/cli.h"

struct launch {
    const char *out, *record, *log;
    struct request *request;
    struct state state;
    struct plan plan;
    char *destination, *folder;
    struct sandbox_options options;
};

#define LAUNCH_FLAGS(launch)                                                                       \
    { "--out", "DIR", "Release to DIR what the job created or changed.", &(launch).out },          \
        { "--record", "FILE", "Write a copy of the record.", &(launch).record },                   \
    {                                                                                              \
        "--log", "FILE", "Write the job's output as plain text, masked.", &(launch).log            \
    }

struct launch launch_new(void);
/* Fills in the order's plan, state and files. With no plan, `err` is its refusal; it is that
 * already if `refused`. */
void launch_prepare(struct launch *launch, bool refused, struct error *err);
void launch_free(struct launch *launch);
