/* Runs in a session's sandbox, as its job. */
#include "job/steward/steward.h"

int main(int argc, char **argv)
{
    return steward_main(argc, argv);
}
