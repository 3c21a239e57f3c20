/* Names from Linux 5.15 that the C library has only since glibc 2.36. */
#pragma once

#include <sys/mount.h>
#include <sys/wait.h>

#if !__GLIBC_PREREQ(2, 36)
#include <linux/mount.h>
#define P_PIDFD ((idtype_t)3)
#endif

/* The header with these clashes with those of some C libraries. */
#define PICK_ITSELF 0x9       /* FSPICK_CLOEXEC | FSPICK_EMPTY_PATH */
#define RECONFIGURE_COMMAND 7 /* FSCONFIG_CMD_RECONFIGURE */
