/* The keeper: mints one secret, and revokes it whatever becomes of the supervisor. */
#include "egress/mint/keeper.h"

int main(int argc, char **argv)
{
    return keeper_main(argc, argv);
}
