#include "base/formats/terminal_filter.h"

#include <string.h>

#include "base/text.h"

#define ESCAPE '\033'
#define CANCEL '\030'
#define SUBSTITUTE '\032'
#define SHIFT_OUT '\016'
#define SHIFT_IN '\017'
#define REPLACEMENT "\xef\xbf\xbd"
/* A string that never ends must not swallow all later output. */
#define LONGEST_STRING ((size_t)1 << 20)

/* Bell, backspace, tab, newline, vertical tab, form feed and return. ENQ would be answered. */
static const char drawing_controls[] = "\a\b\t\n\v\f\r";
/* Save and restore the cursor, index, next line, reverse index, keypad modes. */
static const char drawing_escapes[] = "78DEM=>";
/* Move, erase, insert, delete, scroll, repeat, colour. Left out: c, n, t, x and the like, which
 * ask the terminal something, and i, which prints. */
static const char drawing_finals[] = "@ABCDEFGHIJKLMPSTXZ`abdefmrsu";

/* Left out: focus, resize and theme reports, which some terminals send as soon as they are on. */
static const struct {
    unsigned number;
    bool on_by_default;
} private_modes[] = {
    { 1, false },    { 7, true },     { 12, false },   { 25, true },    { 47, false },
    { 1000, false }, { 1002, false }, { 1006, false }, { 1047, false }, { 1049, false },
    { 2004, false }, { 2026, false }, { 1003, false }, { 1048, false },
};

static void hold(struct terminal_filter *filter, char c)
{
    if (filter->held_size < sizeof(filter->held) - 1) {
        filter->held[filter->held_size] = c;
        filter->held[filter->held_size + 1] = '\0';
    }
    filter->held_size++;
}

static void begin(struct terminal_filter *filter, int state)
{
    filter->state = state;
    filter->held_size = 0;
    filter->held[0] = '\0';
}

static void set_private_modes(struct terminal_filter *filter, bool on, struct buffer *out)
{
    for (char *at = filter->held; *at == '?' || *at == ';';) {
        unsigned long number = strtoul(at + 1, &at, 10);
        for (size_t i = 0; i < ARRAY_LEN(private_modes); i++) {
            if (private_modes[i].number != number)
                continue;
            buffer_format(out, "\033[?%lu%c", number, on ? 'h' : 'l');
            if (number == 1048 || number == 1049)
                screen_control(&filter->screen, on ? '7' : '8');
            if (number == 7)
                filter->screen.no_wrap = !on;
            filter->changed_modes &= ~(1U << i);
            filter->changed_modes |= (unsigned)(on != private_modes[i].on_by_default) << i;
        }
    }
}

/* 1 if the mode is on, 2 if it is off, and 0 if it does not pass. */
static int mode_standing(const struct terminal_filter *filter, unsigned long number)
{
    for (size_t i = 0; i < ARRAY_LEN(private_modes); i++)
        if (private_modes[i].number == number)
            return private_modes[i].on_by_default == !(filter->changed_modes & 1U << i) ? 1 : 2;
    return 0;
}

/* As a plain VT100 would. A program sends any rarer query with one of these behind it, and so
 * learns that no other answer is coming. */
static void answer_query(const struct terminal_filter *filter, char final)
{
    const struct screen *screen = &filter->screen;
    const char *body = filter->held;
    struct buffer *answers = filter->answers;
    char *rest = NULL;
    unsigned long mode = *body == '?' ? strtoul(body + 1, &rest, 10) : 0;
    if (!answers || answers->size >= FILTER_MOST_ANSWERS)
        return;
    if (final == 'n' && (strcmp(body, "6") == 0 || strcmp(body, "?6") == 0))
        buffer_format(answers, "\033[%s%d;%dR", rest ? "?" : "", screen->row + 1,
                      screen->column + (screen->column < screen->columns));
    else if (final == 'n' && strcmp(body, "5") == 0)
        buffer_add_text(answers, "\033[0n");
    else if (final == 'c' && !body[strspn(body, "0")])
        buffer_add_text(answers, "\033[?1;2c");
    else if (final == 'c' && *body == '>' && !body[1 + strspn(body + 1, "0")])
        buffer_add_text(answers, "\033[>0;10;1c");
    else if (final == 't' && strcmp(body, "18") == 0)
        buffer_format(answers, "\033[8;%d;%dt", screen->rows, screen->columns);
    else if (final == 'p' && rest && strcmp(rest, "$") == 0)
        buffer_format(answers, "\033[?%lu;%d$y", mode, mode_standing(filter, mode));
}

static void undo_modes(struct terminal_filter *filter, struct buffer *out)
{
    for (size_t i = 0; i < ARRAY_LEN(private_modes); i++)
        if (filter->changed_modes & 1U << i)
            buffer_format(out, "\033[?%u%c", private_modes[i].number,
                          private_modes[i].on_by_default ? 'h' : 'l');
    /* Resetting the region moves the cursor, so that is saved around it. */
    buffer_add_text(out, filter->scrolls_region ? "\0337\033[r\0338" : "");
    buffer_add_text(out, filter->styled ? "\033[m" : "");
    buffer_add_text(out, filter->drawing_lines ? "\033(B" : "");
    buffer_add_text(out, filter->keypad ? "\033>" : "");
    buffer_add_text(out, filter->inserts ? "\033[4l" : "");
    *filter = (struct terminal_filter){ .mode = filter->mode,
                                        .screen = filter->screen,
                                        .answers = filter->answers };
    filter->screen.no_wrap = false;
}

/* The terminal's own reset would also undo the user's settings. */
static void reset(struct terminal_filter *filter, struct buffer *out)
{
    undo_modes(filter, out);
    buffer_add_text(out, "\033[H\033[2J");
    screen_sequence(&filter->screen, "", 'r');
}

static void end_sequence(struct terminal_filter *filter, char final, struct buffer *out)
{
    const char *body = filter->held;
    filter->state = IN_TEXT;
    if (filter->mode != FILTER_TERMINAL || filter->held_size >= sizeof(filter->held))
        return;
    if (*body == '?' && char_in(final, "hl") && !body[1 + strspn(body + 1, "0123456789;")]) {
        set_private_modes(filter, final == 'h', out);
        return;
    }
    const char *rest = body + strspn(body, "0123456789;:");
    /* With more than one number, T starts a kind of mouse tracking that waits for an answer. */
    bool draws = !*rest && char_in(final, drawing_finals) && !(final == 'T' && strchr(body, ';'));
    bool shapes_cursor = final == 'q' && strcmp(rest, " ") == 0;
    bool sets_insert = char_in(final, "hl") && strcmp(body, "4") == 0;
    if (!draws && !shapes_cursor && !sets_insert) {
        answer_query(filter, final);
        return;
    }
    screen_sequence(&filter->screen, body, final);
    if (sets_insert)
        filter->inserts = final == 'h';
    buffer_format(out, "\033[%s%c", body, final);
    if (final == 'm')
        filter->styled = body[strspn(body, "0;")] != '\0';
    if (final == 'r')
        filter->scrolls_region = *body != '\0';
}

static void end_escape(struct terminal_filter *filter, char final, struct buffer *out)
{
    bool plain = !filter->held_size, terminal = filter->mode == FILTER_TERMINAL;
    filter->state = IN_TEXT;
    if (plain && final == '[') {
        begin(filter, IN_SEQUENCE);
    } else if (plain && char_in(final, "]PX^_k")) {
        begin(filter, IN_STRING);
    } else if (terminal && plain && char_in(final, drawing_escapes)) {
        buffer_format(out, "\033%c", final);
        screen_control(&filter->screen, final);
        filter->keypad = final == '=' || (filter->keypad && final != '>');
    } else if (terminal && strcmp(filter->held, "(") == 0 && char_in(final, "0B")) {
        buffer_format(out, "\033(%c", final);
        filter->drawing_lines = final == '0';
    } else if (terminal && strcmp(filter->held, ")") == 0 && char_in(final, "0B")) {
        filter->second_set_draws = final == '0';
    } else if (terminal && plain && final == 'c') {
        reset(filter, out);
    }
}

/* The second set is shown through the first, so that there is one mode to undo. */
static void shift(struct terminal_filter *filter, bool out_of_first, struct buffer *out)
{
    bool draws = out_of_first && filter->second_set_draws;
    if (draws == filter->shifted)
        return;
    filter->shifted = filter->drawing_lines = draws;
    buffer_add_text(out, draws ? "\033(0" : "\033(B");
}

/* In a log a return ends the line, so that no line can be written over. */
static void add_control(struct terminal_filter *filter, char c, bool after_return,
                        struct buffer *out)
{
    screen_control(&filter->screen, c);
    if (filter->mode == FILTER_TERMINAL ? char_in(c, drawing_controls) : c == '\t')
        buffer_add(out, &c, 1);
    else if (filter->mode == FILTER_TERMINAL && (c == SHIFT_OUT || c == SHIFT_IN))
        shift(filter, c == SHIFT_OUT, out);
    else if (filter->mode == FILTER_PLAIN && (c == '\r' || c == '\n') && !after_return)
        buffer_add(out, "\n", 1);
    filter->after_return = c == '\r';
}

static void add_in_text(struct terminal_filter *filter, char c, struct buffer *out)
{
    bool after_return = filter->after_return;
    filter->after_return = false;
    if (c == ESCAPE) {
        begin(filter, IN_ESCAPE);
    } else if ((unsigned char)c >= 0xc2 && (unsigned char)c <= 0xf4) {
        begin(filter, IN_CHARACTER);
        hold(filter, c);
    } else if ((unsigned char)c >= 0x80) {
        screen_print(&filter->screen, 1);
        buffer_add_text(out, REPLACEMENT);
    } else if (c >= ' ' && c <= '~') {
        screen_print(&filter->screen, 1);
        buffer_add(out, &c, 1);
    } else {
        add_control(filter, c, after_return, out);
    }
}

/* U+0080 to U+009F are one-character forms of the escapes. */
static void add_in_character(struct terminal_filter *filter, char c, struct buffer *out)
{
    uint32_t character;
    hold(filter, c);
    int length = utf8_decode(filter->held, filter->held_size, &character);
    if (length < 0)
        return;
    filter->state = IN_TEXT;
    if (length == 0) {
        screen_print(&filter->screen, 1);
        buffer_add_text(out, REPLACEMENT);
        add_in_text(filter, c, out);
    } else if (filter->mode == FILTER_PLAIN ? !character_hides(character) : character > 0x9f) {
        screen_print_character(&filter->screen, character);
        buffer_add(out, filter->held, filter->held_size);
    }
}

static void add_byte(struct terminal_filter *filter, char c, struct buffer *out)
{
    if (filter->state == IN_CHARACTER) {
        add_in_character(filter, c, out);
    } else if (filter->state == IN_STRING && c != ESCAPE) {
        /* A log is not a terminal: no sequence may hide the lines after it. */
        if (c == '\n' && filter->mode == FILTER_PLAIN)
            buffer_add(out, &c, 1);
        if (c == '\a' || c == CANCEL || c == SUBSTITUTE || ++filter->held_size > LONGEST_STRING ||
            (c == '\n' && filter->mode == FILTER_PLAIN))
            filter->state = IN_TEXT;
    } else if (filter->state == IN_TEXT || (unsigned char)c < ' ' || (unsigned char)c > '~') {
        filter->state = IN_TEXT;
        add_in_text(filter, c, out);
    } else if (filter->state == IN_ESCAPE && c >= '0') {
        end_escape(filter, c, out);
    } else if (filter->state == IN_SEQUENCE && c >= '@') {
        end_sequence(filter, c, out);
    } else {
        hold(filter, c);
    }
}

void terminal_filter_add(struct terminal_filter *filter, const char *data, size_t size,
                         struct buffer *out)
{
    for (size_t at = 0; at < size;) {
        size_t end = at;
        while (filter->state == IN_TEXT && end < size && data[end] >= ' ' && data[end] <= '~')
            end++;
        if (end == at) {
            add_byte(filter, data[at++], out);
            continue;
        }
        buffer_add(out, data + at, end - at);
        screen_print(&filter->screen, end - at);
        filter->after_return = false;
        at = end;
    }
}

void terminal_filter_resume(const struct terminal_filter *filter, struct buffer *out)
{
    for (size_t i = 0; i < ARRAY_LEN(private_modes); i++)
        if (filter->changed_modes & 1U << i)
            buffer_format(out, "\033[?%u%c", private_modes[i].number,
                          private_modes[i].on_by_default ? 'l' : 'h');
    buffer_add_text(out, filter->drawing_lines ? "\033(0" : "");
    buffer_add_text(out, filter->keypad ? "\033=" : "");
    buffer_add_text(out, filter->inserts ? "\033[4h" : "");
}

void terminal_filter_finish(struct terminal_filter *filter, struct buffer *out)
{
    if (filter->state == IN_CHARACTER)
        buffer_add_text(out, REPLACEMENT);
    undo_modes(filter, out);
}
