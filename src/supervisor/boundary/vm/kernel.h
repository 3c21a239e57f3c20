/* Finds a kernel for the guest. */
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
void kernel_free(struct kernel *kernel);
