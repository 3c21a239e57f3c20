/* cordon-audit. Judges other people's container configurations. */
#include "front/common/cli.h"
#include "front/common/program.h"

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "audit", command_audit, EXIT_USAGE },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
