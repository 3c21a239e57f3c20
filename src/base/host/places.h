/* Places on this machine that no job is given, and paths that an attacker may have prepared. */
#pragma once

#include "base/error.h"

/* The canonical form of a path that the user gave, for the caller to free; NULL on error. The
 * current folder may be the attacker's, so a relative path that a symlink leads out of it is
 * refused. The last parts need not exist. */
char *place_resolve(const char *given, struct error *err);

/* Refuses a canonical path that is too broad for an input or a mount: /, a home folder, control
 * sockets, credentials, cordon's own state. The error gives the reason and a narrower way. */
int place_vet(const char *canonical, const char *state_folder, struct error *err);
/* The same for a mount, which also must not hold the state folder: only a copy can leave it out. */
int place_vet_mount(const char *canonical, const char *state_folder, struct error *err);

/* The same tables for a normal path of any machine, by its text alone. Each gives NULL if the path
 * is not one. "holds every home folder" */
const char *place_system_reason(const char *path);
/* What the credential store holds that the path lies in: "SSH keys" */
const char *place_store(const char *path);

#define STATE_OTHER_PLACE "set CORDON_STATE to a folder of your own"

/* $CORDON_STATE, else under $XDG_STATE_HOME or ~/.local/state. The caller frees; NULL on error. */
char *state_path(struct error *err);

/* Makes the destination if it is missing, and opens it. The caller closes it. */
int place_open_destination(const char *canonical, struct error *err);
