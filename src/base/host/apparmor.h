/* Ubuntu's AppArmor lets a user namespace have capabilities only if the program that made it has a
 * profile which says so. cordon's profile must not pass to a program that its caller chooses. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Call it first. If this process has cordon's profile, whatever it or a child executes from now on
 * is unconfined, and so is restricted like any other program of the user's. */
int apparmor_start(struct error *err);
/* For a child on its way to execute one of cordon's own programs that makes namespaces: lets that
 * one keep the profile. It allocates nothing. */
int apparmor_keep_for_exec(void);

/* Whether the restriction is on, and this program lacks cordon's profile. */
bool apparmor_wants_profile(void);
