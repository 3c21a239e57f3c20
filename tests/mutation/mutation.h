/* Test-only programs with one control switched off. The linker's --wrap puts each function here in
 * the place of the real one, so the product's own source has no switch. */
#pragma once

#include <stdbool.h>

/* Whether the file "mutations", beside the program, names this control. */
bool mutated(const char *control);
extern char mutation_folder[];

/* Declares the real function, and starts its stand-in. */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)
