/* cordon-verify. Proves that a profile holds. */
#include "front/common/cli.h"
#include "front/common/program.h"

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "verify", command_verify, EXIT_USAGE },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
