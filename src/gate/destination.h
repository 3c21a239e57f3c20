/* The folder that outputs go to. No symlink in it is followed, so none can redirect a write. */
#pragma once

#include "gate/ledger.h"
#include "gate/links.h"
#include "gate/manifest.h"
#include "gate/output.h"
#include "gate/staging.h"

struct destination {
    int fd; /* not owned */
    const struct output_rules *rules;
    const struct manifest *inputs;
    struct ledger ledger;
    struct links links;
};

/* The deepest folder of the output's path that exists, to stage it in. The caller closes it. */
int destination_nearest(const struct destination *destination, const struct output *output);
/* Judges what the hashed output would replace, and if nothing holds it, puts it in place. A
 * link is staged here. */
void destination_place(struct destination *destination, struct output *output,
                       struct staged *staged);
void destination_make_folder(const struct destination *destination, struct output *output);
