/* The files that go into a workspace: at its start, and by each put. */
#pragma once

#include "api/sandbox.h"
#include "supervisor/boundary/feed.h"
#include "supervisor/gate/manifest.h"

struct inputs {
    const struct plan *plan;       /* its inputs, and the limits that they must fit */
    const struct job_files *files; /* or NULL */
    const struct sandbox_options *options;
    struct manifest manifest;
    struct strings left_out; /* credential files, sockets */
};

/* Fills the manifest, and refuses inputs that do not fit or that clash. */
int inputs_list(struct inputs *inputs, struct error *err);
/* copy_in.c: sends what is listed, but for credential files. */
int inputs_copy(struct inputs *inputs, struct feed *feed, struct error *err);
void inputs_free(struct inputs *inputs);

/* The number of the input folder that is the destination too, so that work is in place; or -1. */
int input_in_place(const struct plan *plan, const char *destination);
/* Opens an input as O_PATH, and checks that it is what was vetted. The caller closes it. */
int input_open(const struct path_grant *input, struct stat *status, struct error *err);
/* For the gate: opens the host's file that an entry came from. The context is the plan. */
int input_open_original(const void *context, const struct manifest_entry *entry);
