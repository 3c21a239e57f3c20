/* Runs beside runsc or QEMU, in the outer sandbox. */
#include "inside/bridge/bridge.h"

int main(int argc, char **argv)
{
    return bridge_main(argc, argv);
}
