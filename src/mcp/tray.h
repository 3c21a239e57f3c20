/* A private folder of the state folder, where the gate puts one call's files until they are read.
 */
#pragma once

#include "base/units.h"
#include "record/state.h"

#define TRAY_BYTES (64 * MIB)

struct tray {
    const struct state *state;
    char *path; /* canonical */
    int fd, shelf_fd;
};

#define AUTO_TRAY __attribute__((cleanup(tray_close)))
#define NO_TRAY ((struct tray){ .fd = -1, .shelf_fd = -1 })

int tray_open(const struct state *state, struct tray *tray, struct error *err);
/* Removes it, after a failure too. */
void tray_close(struct tray *tray);
/* Removes the trays of processes that died, unless some tray is in use. */
void trays_sweep(const struct state *state);
