/* cordon-assess. Decides from evidence whether an action may go on. */
#include "front/common/cli.h"
#include "front/common/program.h"

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "assess", command_assess, EXIT_USAGE },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
