/* Runs in a session's sandbox, as its job. */
#include "inside/runner/runner.h"

int main(int argc, char **argv)
{
    return runner_main(argc, argv);
}
