/* cordon-batch. Batches, here and on a cluster. */
#include "api/result.h"
#include "front/common/cli.h"

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "batch", command_batch, STATUS_FAILED },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
