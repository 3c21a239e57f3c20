#include "base/formats/screen.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define LARGEST_NUMBER 65535

/* The main blocks whose characters do not take one cell. wcwidth() would need a locale. */
static const struct {
    uint32_t first, last;
    int width;
} widths[] = {
    { 0x300, 0x36f, 0 },     { 0x1100, 0x115f, 2 },   { 0x200b, 0x200f, 0 },
    { 0x20d0, 0x20ff, 0 },   { 0x2e80, 0xa4cf, 2 },   { 0xac00, 0xd7a3, 2 },
    { 0xf900, 0xfaff, 2 },   { 0xfe00, 0xfe0f, 0 },   { 0xff01, 0xff60, 2 },
    { 0x1f300, 0x1f64f, 2 }, { 0x1f680, 0x1f6ff, 2 }, { 0x1f900, 0x1faff, 2 },
    { 0x20000, 0x3fffd, 2 },
};

static void move_to(struct screen *screen, int row, int column)
{
    screen->row = MAX(0, MIN(row, screen->rows - 1));
    screen->column = MAX(0, MIN(column, screen->columns - 1));
}

void screen_resize(struct screen *screen, int rows, int columns)
{
    int row = screen->rows ? screen->row : LARGEST_NUMBER;
    screen->rows = rows ? rows : 24;
    screen->columns = columns ? columns : 80;
    screen->top = 0;
    screen->bottom = screen->rows - 1;
    move_to(screen, row, screen->column);
}

static void feed_line(struct screen *screen, int column)
{
    move_to(screen, screen->row + (screen->row != screen->bottom), column);
}

static void advance(struct screen *screen, int width)
{
    if (screen->column + width > screen->columns && !screen->no_wrap)
        feed_line(screen, 0);
    screen->column = MIN(screen->column + width, screen->columns);
}

void screen_print(struct screen *screen, size_t narrow_characters)
{
    while (screen->rows && narrow_characters--)
        advance(screen, 1);
}

void screen_print_character(struct screen *screen, uint32_t character)
{
    int width = 1;
    for (size_t i = 0; i < ARRAY_LEN(widths); i++)
        if (character >= widths[i].first && character <= widths[i].last)
            width = widths[i].width;
    advance(screen, width);
}

void screen_control(struct screen *screen, char c)
{
    int row = screen->row, column = MIN(screen->column, screen->columns - 1);
    if (c == '\r' || c == '\b' || c == '\t') {
        move_to(screen, row, c == '\r' ? 0 : c == '\b' ? column - 1 : (column | 7) + 1);
    } else if (c && strchr("\n\v\fDE", c)) {
        feed_line(screen, c == 'E' ? 0 : column);
    } else if (c == 'M') {
        move_to(screen, row - (row != screen->top), column);
    } else if (c == '7') {
        screen->saved_row = row;
        screen->saved_column = column;
    } else if (c == '8') {
        move_to(screen, screen->saved_row, screen->saved_column);
    }
}

static int number_at(const char *text, int otherwise)
{
    unsigned long number = text ? strtoul(text, NULL, 10) : 0;
    return number ? (int)MIN(number, LARGEST_NUMBER) : otherwise;
}

void screen_sequence(struct screen *screen, const char *numbers, char final)
{
    const char *semicolon = strchr(numbers, ';'), *second = semicolon ? semicolon + 1 : NULL;
    int count = number_at(numbers, 1), row = screen->row;
    int column = MIN(screen->column, screen->columns - 1);
    int up = MAX(row - count, row >= screen->top ? screen->top : 0);
    int down = MIN(row + count, row <= screen->bottom ? screen->bottom : screen->rows);
    const struct {
        const char *finals;
        int row, column;
    } moves[] = {
        { "A", up, column },
        { "Be", down, column },
        { "Ca", row, column + count },
        { "D", row, column - count },
        { "E", down, 0 },
        { "F", up, 0 },
        { "G`", row, count - 1 },
        { "Hf", count - 1, number_at(second, 1) - 1 },
        { "I", row, (column / 8 + count) * 8 },
        { "Z", row, ((column + 7) / 8 - count) * 8 },
        { "LM", row, 0 },
        { "d", count - 1, column },
    };
    for (size_t i = 0; i < ARRAY_LEN(moves); i++)
        if (strchr(moves[i].finals, final))
            move_to(screen, moves[i].row, moves[i].column);
    int bottom = MIN(number_at(second, screen->rows), screen->rows);
    if (final == 'b') {
        screen_print(screen, (size_t)MIN(count, screen->columns));
    } else if (final == 's' || final == 'u') {
        screen_control(screen, final == 's' ? '7' : '8');
    } else if (final == 'r' && count < bottom) {
        screen->top = count - 1;
        screen->bottom = bottom - 1;
        move_to(screen, 0, 0);
    }
}
