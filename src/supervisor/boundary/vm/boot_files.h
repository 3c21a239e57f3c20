/* The two files that QEMU boots, which helpers/boot_files/build.sh makes and the cache keeps. The
 * initramfs holds cordon-guest as /init, cordon-init, and the kernel's modules. */
#pragma once

#include "supervisor/boundary/vm/kernel.h"

/* This folder holds NAME.ko for each module, and for each purpose a list of names in the order to
 * load. */
#define INITRAMFS_MODULES "/modules"
#define MODULES_FOR_BOOT "boot"
#define MODULES_FOR_SHARE "share"
#define MODULES_FOR_DISK "disk"
#define MODULES_FOR_NETWORK "network"

/* Fails, naming the package, if a program that builds them is missing. */
int boot_files_find_tools(struct error *err);
/* Each gives the path of the cached file. The caller frees. */
char *initramfs_provide(const struct kernel *kernel, const struct state *state, struct error *err);
char *kernel_provide(const struct kernel *kernel, const struct state *state, struct error *err);
