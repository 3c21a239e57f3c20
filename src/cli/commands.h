/* The program's entry: choose the command, run it, and see that its output arrived. */
#pragma once

int cli_main(char **argv);
