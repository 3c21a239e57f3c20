#include "supervisor/boundary/boundary.h"

#include <string.h>

#include "supervisor/boundary/guest/guest.h"
#include "supervisor/boundary/native/native.h"

const struct boundary_kind *boundary_kind_named(const char *name)
{
    static const struct boundary_kind *const kinds[] = { &native_boundary, &gvisor_boundary,
                                                         &vm_boundary };
    for (size_t i = 0; name && i < ARRAY_LEN(kinds); i++)
        if (strcmp(name, kinds[i]->name) == 0)
            return kinds[i];
    return NULL;
}
