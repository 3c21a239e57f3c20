/* What a rescue must know of a job, as its supervisor notes it in the state folder. */
#pragma once

#include "supervisor/job/steps.h"

struct noted_order {
    uint32_t usual; /* of the output rules */
    uint8_t is_session, is_layered, in_place, own_input;
};

/* It owns all of this. */
struct rescue {
    struct change_set origin; /* as for the folder that the inputs came from */
    struct noted_order order;
    char *destination; /* or NULL */
    struct output_rules rules;
    struct inputs inputs;
};

/* 1 if the job has a whole note, and 0 if not. Free the rescue after a failure too. */
int rescue_read(const struct state *state, const char *id, struct rescue *rescue,
                struct error *err);
void rescue_free(struct rescue *rescue);
