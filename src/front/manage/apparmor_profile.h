/* The AppArmor profile of this copy of cordon. Loading and removing it need root. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct apparmor_profile {
    char *program; /* its real path, to which the profile attaches */
    char *name, *file, *text;
    bool needs_mark;
};

#define AUTO_APPARMOR_PROFILE __attribute__((cleanup(apparmor_profile_free)))

/* It refuses a program that any user could replace. Free it after a failure too. */
int apparmor_profile_make(struct apparmor_profile *profile, struct error *err);
int apparmor_profile_load(const struct apparmor_profile *profile, struct error *err);
int apparmor_profile_remove(const struct apparmor_profile *profile, struct error *err);
void apparmor_profile_free(struct apparmor_profile *profile);
