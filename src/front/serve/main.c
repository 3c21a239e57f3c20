/* cordon-serve. The half of the server that has the caller's rights. */
#include "api/result.h"
#include "front/common/cli.h"

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "serve", command_serve, STATUS_FAILED },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
