/* The little that a guest's builder needs of 64-bit ELF files. Each copes with any bytes. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Cuts off what a loader does not read: symbols, debugging data and the table of sections. */
void elf_strip(struct buffer *file);
/* Whether this is a kernel that QEMU can enter directly. */
bool elf_has_pvh_entry(const struct buffer *file);
/* A field of a kernel module's description, such as "depends". It lies in `file`; NULL if there is
 * none. */
const char *elf_module_field(const struct buffer *file, const char *name);
