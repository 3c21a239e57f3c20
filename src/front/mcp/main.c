/* cordon-mcp. The MCP server. */
#include "api/result.h"
#include "front/common/cli.h"

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "mcp", command_mcp, STATUS_FAILED },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
