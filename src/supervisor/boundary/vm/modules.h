/* Gathers a kernel's modules with those that they need. It reads the modules themselves, since a
 * package that is only unpacked has no modules.dep. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct module {
    char *name;
    struct buffer content; /* uncompressed */
};

/* Set `folder`, and zero the rest. */
struct modules {
    const char *folder;
    struct buffer loadable, built_in; /* the kernel's two lists */
    VECTOR(struct module) gathered;
};

#define AUTO_MODULES __attribute__((cleanup(modules_free)))

/* Gathers the module `name` unless the kernel has it built in, and adds to `order` the names that
 * it lacks, each after those that it needs. */
int modules_gather(struct modules *modules, const char *name, struct strings *order,
                   struct error *err);
void modules_free(struct modules *modules);
