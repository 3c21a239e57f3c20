/* Why this machine may refuse namespaces, and what cures it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A setting that bars this user from making namespaces, in words; NULL if none is seen. */
const char *namespaces_obstacle(void);
/* Whether this user cannot make them until `cordon setup` has run. */
bool namespaces_need_profile(void);
/* Adds the likeliest cause and its fix to an error from making or using them. Returns -1. */
int namespaces_advise(struct error *err);
/* Fails, with that advice, if no sandbox could be made here. */
int namespaces_try(struct error *err);
/* Whether user 0 here is user 0 of the namespace above too, or that cannot be told. */
bool namespaces_root_is_real(void);

/* Enters a network namespace, and the user namespace that owns it, where the caller then has every
 * capability. The caller must have one thread. Failure is -1 with errno set. */
int namespaces_enter_network(int network_fd);
