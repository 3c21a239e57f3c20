/* The job in `verify`: static, so that it runs in any sandbox. */
#include "inside/probe/probe.h"

int main(int argc, char **argv)
{
    return probe_main(argc, argv);
}
