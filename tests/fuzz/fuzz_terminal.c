/* Whatever a job writes, and wherever it is cut, only text and drawing sequences come out. */
#include <string.h>

#include "base/formats/terminal_filter.h"
#include "base/text.h"
#include "fuzz.h"

static void filter(enum filter_mode mode, const char *data, size_t size, size_t cut,
                   struct buffer *out)
{
    AUTO_BUFFER struct buffer answers = { 0 };
    struct terminal_filter state = { .mode = mode, .answers = &answers };
    const struct screen *screen = &state.screen;
    screen_resize(&state.screen, (int)(size % 7), (int)(size % 11));
    terminal_filter_add(&state, data, cut, out);
    terminal_filter_add(&state, data + cut, size - cut, out);
    terminal_filter_finish(&state, out);
    REQUIRE(screen->row >= 0 && screen->row < screen->rows);
    REQUIRE(screen->column >= 0 && screen->column <= screen->columns);
    REQUIRE(answers.size < FILTER_MOST_ANSWERS + 64);
    REQUIRE(strspn(buffer_text(&answers), "\033[?>0123456789;$Rncty") == answers.size);
}

static void check_escape(const char *at)
{
    REQUIRE(at[1] && strchr("[(78DEM=>", at[1]));
    if (at[1] == '[') {
        const char *final = at + 2 + strspn(at + 2, "0123456789;:? ");
        REQUIRE(*final >= '@' && !strchr("cintxpy", *final));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int mode = FILTER_PLAIN; size && mode <= FILTER_TERMINAL; mode++) {
        AUTO_BUFFER struct buffer whole = { 0 }, parts = { 0 };
        filter(mode, (const char *)data, size, 0, &whole);
        filter(mode, (const char *)data, size, data[0] % size, &parts);
        const char *text = buffer_text(&whole);
        REQUIRE(strlen(text) == whole.size && strcmp(text, buffer_text(&parts)) == 0);
        REQUIRE(utf8_valid(text, whole.size));
        for (const char *at = text; *at; at++) {
            if (*at == '\033' && mode == FILTER_TERMINAL)
                check_escape(at);
            else if ((unsigned char)*at < ' ')
                REQUIRE(strchr(mode == FILTER_PLAIN ? "\t\n" : "\a\b\t\n\v\f\r", *at));
            REQUIRE(*at != '\xc2' || (unsigned char)at[1] > 0x9f);
        }
    }
    return 0;
}
