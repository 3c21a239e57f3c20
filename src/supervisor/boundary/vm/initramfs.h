/* The guest's first file system: cordon-guest as /init, cordon-init, and the kernel's modules. */
#pragma once

#include "supervisor/boundary/vm/kernel.h"

/* It holds NAME.ko for each module, and for each purpose a list of names in the order to load. */
#define INITRAMFS_MODULES "/modules"
#define MODULES_FOR_BOOT "boot"
#define MODULES_FOR_SHARE "share"
#define MODULES_FOR_DISK "disk"
#define MODULES_FOR_NETWORK "network"

/* The cached archive. The caller frees. */
char *initramfs_provide(const struct kernel *kernel, const struct state *state, struct error *err);
