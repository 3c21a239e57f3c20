/* PID 1 on gVisor's kernel, or in a VM. */
#include "inside/guest/agent.h"

int main(int argc, char **argv)
{
    return agent_main(argc, argv);
}
