/* The state folder: where it is, and opening it so that only its owner can read it. */
#pragma once

#include "base/error.h"
#include "base/host/places.h"

struct state {
    char *path;
    int fd;
};

#define AUTO_STATE __attribute__((cleanup(state_close)))

/* Makes the folder if it is missing. Close it after a failure too. */
int state_open(struct state *state, struct error *err);
/* Opens one of its folders, making it if it is missing. The caller closes. */
int state_folder(const struct state *state, const char *name, struct error *err);
/* Adds advice to an error about writing in the state folder, and returns -1. */
int state_advise(const struct state *state, struct error *err);
void state_close(struct state *state);
