/* A kernel, a module or a program that is not what it should be. */
#include <string.h>

#include "fuzz.h"
#include "supervisor/boundary/vm/elf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer file = { 0 };
    buffer_add(&file, data, size);
    const char *field = elf_module_field(&file, "depends");
    REQUIRE(!field || (field > file.data && field + strlen(field) < file.data + size));
    elf_has_pvh_entry(&file);
    elf_strip(&file);
    REQUIRE(file.size <= size);
    return 0;
}
