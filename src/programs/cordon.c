/* The supervisor, with the caller's privileges. */
#include "cli/commands.h"

int main(int argc, char **argv)
{
    (void)argc;
    return cli_main(argv);
}
