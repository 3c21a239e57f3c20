/* cordon-image. Imports, pulls and removes images. */
#include "front/common/cli.h"

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "image", command_image, EXIT_USAGE },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
