/* Runs beside runsc or QEMU, in the outer sandbox. */
#include "boundary/bridge/bridge.h"

int main(int argc, char **argv)
{
    return bridge_main(argc, argv);
}
