#include <string.h>

#include "base/formats/terminal_filter.h"
#include "supervisor/console/allowance.h"
#include "unit.h"

/* Whole, and a byte at a time. */
static void expect(enum filter_mode mode, const char *input, const char *expected)
{
    size_t size = strlen(input), steps[] = { size, 1 };
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        AUTO_BUFFER struct buffer out = { 0 };
        struct terminal_filter filter = { .mode = mode };
        for (size_t at = 0; at < size; at += steps[i])
            terminal_filter_add(&filter, input + at, steps[i], &out);
        terminal_filter_finish(&filter, &out);
        assert_string_equal(buffer_text(&out), expected);
    }
}

TEST(what_draws_passes)
{
    const char *drawing = "\033[1;38:5:9mr\xc3\xa9\033[m\033[2J\033[3;4H\b\r\n\033[2 q";
    expect(FILTER_TERMINAL, drawing, drawing);
}

TEST(what_asks_or_writes_the_clipboard_is_dropped)
{
    static const char *const hostile[] = {
        "\033]52;c;aGk=\a", "\033]52;c;?\033\\", "\033[6n",        "\033[c",
        "\033[>0q",         "\033[21t",          "\033Z",          "\005",
        "\033[?1$p",        "\033[?u",           "\033P$qm\033\\", "\033_Gi=1\033\\",
        "\033]0;title\a",   "\033[?1004h",       "\033[5i",
    };
    for (size_t i = 0; i < ARRAY_LEN(hostile); i++) {
        AUTO_FREE char *input = xformat("a%sb", hostile[i]);
        expect(FILTER_TERMINAL, input, "ab");
    }
    expect(FILTER_TERMINAL, "\xc2\x9bn\x9bn", "n\xef\xbf\xbdn");
}

TEST(modes_that_the_job_left_on_are_undone)
{
    expect(FILTER_TERMINAL, "\033[?25;1004l\033[8m", "\033[?25l\033[8m\033[?25h\033[m");
}

TEST(a_log_keeps_every_line_and_no_control)
{
    expect(FILTER_PLAIN, "\033[31mbad\033[m\rgood\r\n\033]0;open\nnext\a\n", "bad\ngood\n\nnext\n");
}

TEST(line_drawing_insertion_and_a_reset_are_shown)
{
    expect(FILTER_TERMINAL, "\033)0\016q\017q\033[4hx", "\033(0q\033(Bq\033[4hx\033[4l");
    expect(FILTER_TERMINAL, "\033[?25l\033c", "\033[?25l\033[?25h\033[H\033[2J");
}

static void expect_answer(const char *input, const char *expected)
{
    AUTO_BUFFER struct buffer out = { 0 }, answers = { 0 };
    struct terminal_filter filter = { .mode = FILTER_TERMINAL, .answers = &answers };
    screen_resize(&filter.screen, 10, 5);
    terminal_filter_add(&filter, input, strlen(input), &out);
    assert_string_equal(buffer_text(&answers), expected);
}

TEST(queries_are_answered_from_what_was_drawn)
{
    expect_answer("ab\r\n\n\033[6n", "\033[10;1R");
    expect_answer("\033[Habcde\033[6nf\033[6n", "\033[1;5R\033[2;2R");
    expect_answer("\033[2;2H\0337\033[999;999H\033[6n\0338\033[6n", "\033[10;5R\033[2;2R");
    expect_answer("\033[2;3r\n\n\n\n\033[6n", "\033[3;1R");
    expect_answer("\033[18t\033[?25$p\033[?1004$p", "\033[8;10;5t\033[?25;1$y\033[?1004;0$y");
    /* An answer that is echoed asks nothing, and the title is nobody's business. */
    expect_answer("\033[>0;10;1c\033[?1;2c\033[0n\033[21t", "");
}

TEST(only_a_refilling_allowance_outlasts_its_limit)
{
    for (int refills = 0; refills < 2; refills++) {
        struct allowance allowance = { 1 << 30, .refills = refills };
        assert_int_equal(allowance_take(&allowance, SIZE_MAX), 1 << 30);
        allowance.refilled_ms -= 1000;
        size_t more = allowance_take(&allowance, SIZE_MAX);
        assert_true(refills ? more >= 1 << 20 && more < 1 << 30 : more == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_draws_passes),
        cmocka_unit_test(what_asks_or_writes_the_clipboard_is_dropped),
        cmocka_unit_test(modes_that_the_job_left_on_are_undone),
        cmocka_unit_test(a_log_keeps_every_line_and_no_control),
        cmocka_unit_test(line_drawing_insertion_and_a_reset_are_shown),
        cmocka_unit_test(queries_are_answered_from_what_was_drawn),
        cmocka_unit_test(only_a_refilling_allowance_outlasts_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
