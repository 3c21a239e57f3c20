/* The confined reader of an image's archives. */
#include "image/unpacker/unpacker.h"

int main(void)
{
    return unpacker_main();
}
