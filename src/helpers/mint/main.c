/* The holder: mints one secret, and revokes it whatever becomes of the supervisor. */
#include "supervisor/network/mint/protocol.h"

int main(int argc, char **argv)
{
    return holder_main(argc, argv);
}
