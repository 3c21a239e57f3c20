/* The start and the end of `cordon`, and of each program that it hands a command to. */
#pragma once

struct program_command {
    const char *name;
    int (*run)(char **argv);
    int failure; /* its exit status when it cannot start, or its report cannot be written */
};

/* Runs the one that argv[1] names, and sees that its output arrived. They end with a zeroed one. */
int program_run(const struct program_command *commands, char **argv);

/* What that does before a command and after it. */
void program_prepare(void);
int program_finish(int status, int failure);
