/* The guest's kernel: finding one, and making the copy that QEMU boots. */
#pragma once

#include "base/host/state.h"

/* It owns its strings. */
struct kernel {
    char *path; /* a bzImage */
    char *release;
    char *modules; /* the folder that holds modules.order */
};

#define AUTO_KERNEL __attribute__((cleanup(kernel_free)))

/* $CORDON_VM_KERNEL; else the best in kernel/boot beside cordon; else the best in /boot. The error
 * says how to get one. */
int kernel_find(struct kernel *kernel, struct error *err);
/* The cached copy, uncompressed if it can be booted so. The caller frees. */
char *kernel_provide(const struct kernel *kernel, const struct state *state, struct error *err);
void kernel_free(struct kernel *kernel);
