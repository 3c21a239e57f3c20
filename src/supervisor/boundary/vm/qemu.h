/* QEMU's command line: a microvm with one serial port to the outside, and at most one disk. */
#pragma once

#include "supervisor/boundary/guest/engine.h"

/* Where QEMU finds the guest's files. */
#define QEMU_KERNEL ENGINE_FOLDER "/kernel"
#define QEMU_INITRAMFS ENGINE_FOLDER "/initramfs"
#define QEMU_DISK ENGINE_FOLDER "/disk"

/* The most that QEMU keeps of the guest's code in translation. */
#define QEMU_TRANSLATIONS_MIB 128

struct qemu {
    char *program; /* the caller frees */
    bool uses_kvm;
    uint64_t cpus, memory;
    bool has_disk;
};

/* Sets the first two: KVM where this user may, unless CORDON_VM_ACCEL decides. */
int qemu_find(struct qemu *qemu, struct error *err);
void qemu_command(const struct qemu *qemu, struct strings *command);
