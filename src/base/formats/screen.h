/* Follows the cursor through what is drawn, so that a job can be told where it is without asking
 * the real terminal. Nobody knows where it starts, so it starts on the last row: a program that
 * draws from there covers nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All count from 0. A `column` of `columns` means that the next character wraps. */
struct screen {
    int rows, columns;
    int row, column, saved_row, saved_column;
    int top, bottom; /* the rows that scroll */
    bool no_wrap;
};

/* Call it first. A size of 0 stands for the usual one. */
void screen_resize(struct screen *screen, int rows, int columns);
void screen_print(struct screen *screen, size_t narrow_characters);
void screen_print_character(struct screen *screen, uint32_t character);
/* A control character, or the one character after ESC. */
void screen_control(struct screen *screen, char c);
/* ESC [ `numbers` `final` */
void screen_sequence(struct screen *screen, const char *numbers, char final);
