/* Landlock restricts a process to some folders, even if it finds a way to reach others. */
#pragma once

#include "base/error.h"

/* From this version on, a socket that another process made cannot be reached without WRITE. */
#define LANDLOCK_GUARDS_SOCKETS 9

enum landlock_use {
    LANDLOCK_READ,    /* read and run */
    LANDLOCK_DEVICES, /* and write to what is there */
    LANDLOCK_WRITE,   /* and make, move and remove anything but devices */
};

/* The kernel's ABI version, or 0 where it has none that is usable: the first one forbids moving a
 * file to another folder. */
int landlock_version(void);

/* A ruleset that allows no file at all. The caller closes it. */
int landlock_start(int version, struct error *err);
int landlock_allow(int ruleset, int version, const char *folder, enum landlock_use use,
                   struct error *err);
/* Needs no_new_privs. */
int landlock_enforce(int ruleset, struct error *err);
