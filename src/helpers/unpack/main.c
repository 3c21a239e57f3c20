/* The confined reader of an image's archives. */
#include "helpers/unpack/unpacker.h"

int main(void)
{
    return unpacker_main();
}
