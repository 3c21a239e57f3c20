/* The confined reader of an image's archives. */
#include <string.h>

#include "base/confine/helper.h"
#include "base/fd.h"
#include "base/units.h"
#include "helpers/unpack/unpacker.h"

/* Room for the largest window that xz and zstd choose by themselves. */
#define MOST_MEMORY (512 * MIB)

/* It stays in the C locale, where libarchive gives each name as its bytes and normalizes none. */
int main(void)
{
    struct error err;
    if (helper_confine(&filter_inspector, MOST_MEMORY, &err) == 0 &&
        unpacker_convert(STDIN_FILENO, STDOUT_FILENO, &err) == 0)
        return 0;
    write_all(STDERR_FILENO, err.text, strlen(err.text));
    return 1;
}
