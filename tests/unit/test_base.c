#include <string.h>

#include "base/clock.h"
#include "base/formats/base64.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "base/verdict.h"
#include "unit.h"

TEST(amounts_read_as_people_write_them)
{
    static const struct {
        const char *text;
        enum unit unit;
        uint64_t value;
    } cases[] = {
        { "512M", UNIT_BYTES, 512 * MIB },   { "512m", UNIT_BYTES, 512 * MIB },
        { "512MB", UNIT_BYTES, 512 * MIB },  { "512 MiB", UNIT_BYTES, 512 * MIB },
        { "512Mi", UNIT_BYTES, 512 * MIB },  { "1.5G", UNIT_BYTES, 1536 * MIB },
        { "4097", UNIT_BYTES, 4097 },        { "500ms", UNIT_MILLISECONDS, 500 },
        { "30", UNIT_MILLISECONDS, 30000 },  { "1h30m", UNIT_MILLISECONDS, 5400000 },
        { "1.5s", UNIT_MILLISECONDS, 1500 }, { ".5", UNIT_MILLICPUS, 500 },
        { "200000", UNIT_COUNT, 200000 },
    };
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        uint64_t value = 0, again = 0;
        assert_int_equal(amount_parse(cases[i].text, cases[i].unit, &value, &err), 0);
        assert_int_equal(value, cases[i].value);
        amount_parse(amount_format(value, cases[i].unit).text, cases[i].unit, &again, &err);
        assert_int_equal(again, value);
    }
}

TEST(unclear_amounts_are_errors)
{
    static const char *const sizes[] = { "", "M", "-1", "1,5G", "1G1M", "1e3", "99999999999999T" };
    static const char *const times[] = { "1h30", "5 5", "5x", "forever" };
    struct error err;
    uint64_t value;
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
        assert_int_equal(amount_parse(sizes[i], UNIT_BYTES, &value, &err), -1);
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        assert_int_equal(amount_parse(times[i], UNIT_MILLISECONDS, &value, &err), -1);
    assert_int_equal(amount_parse("1.5", UNIT_COUNT, &value, &err), -1);
}

TEST(globs_match_as_gitignore_does)
{
    static const struct {
        const char *pattern, *path;
        bool matches;
    } cases[] = {
        { "*.csv", "a/b/c.csv", true },   { "*.csv", "c.csv.gz", false },
        { "/*.csv", "a/c.csv", false },   { "./a.txt", "a.txt", true },
        { "./a.txt", "b/a.txt", false },  { "dist", "web/dist/app.js", true },
        { "dist/", "dist/app.js", true }, { "a/*.js", "a/b/c.js", false },
        { "a/**", "a/b/c.js", true },     { "a/**", "ab/c.js", false },
        { "a/**/c.js", "a/c.js", true },  { "**/b/c", "b/b/b/c", true },
        { "a/b", "x/a/b", false },        { "*", ".hidden", true },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (glob_matches(cases[i].pattern, cases[i].path) != cases[i].matches)
            fail_msg("%s against %s", cases[i].pattern, cases[i].path);
}

TEST(normal_paths_cannot_lead_above_their_start)
{
    AUTO_FREE char *inside = path_normal("a//b/./../c/"), *root = path_normal("/a/..");
    assert_string_equal(inside, "a/c");
    assert_string_equal(root, "/");
    assert_null(path_normal("a/../../b"));
    assert_true(path_within("/a/b", "/a"));
    assert_false(path_within("/ab", "/a"));
}

TEST(escaped_text_holds_no_control)
{
    AUTO_FREE char *text = text_escape("r\xc3\xa9\033[2J\n\xff\xc2\x9b");
    assert_string_equal(text, "r\xc3\xa9\\x1b[2J\\x0a\\xff\\u009b");
    AUTO_FREE char *word = shell_quote("it's *");
    assert_string_equal(word, "'it'\\''s *'");
}

TEST(timestamps_know_leap_years)
{
    assert_string_equal(clock_timestamp(0).text, "1970-01-01T00:00:00.000Z");
    assert_string_equal(clock_timestamp(1709251199123).text, "2024-02-29T23:59:59.123Z");
    assert_string_equal(clock_timestamp(4107542400000).text, "2100-03-01T00:00:00.000Z");
}

TEST(the_whole_is_the_worst_of_its_parts)
{
    assert_int_equal(verdict_worst(VERDICT_UNKNOWN, VERDICT_FAIL), VERDICT_FAIL);
    assert_int_equal(verdict_worst(VERDICT_WAIVED, VERDICT_UNKNOWN), VERDICT_UNKNOWN);
    assert_int_equal(verdict_worst(VERDICT_PASS, VERDICT_WAIVED), VERDICT_WAIVED);
}

TEST(base64_is_read_wherever_its_lines_break_and_refused_wherever_it_is_damaged)
{
    static const char plain[] = "any bytes \xff\xfe at all";
    for (size_t size = 0; size < sizeof(plain); size++) {
        AUTO_FREE char *coded = base64_text(plain, size);
        for (int cut = 0; cut <= (int)strlen(coded); cut++) {
            AUTO_FREE char *wrapped = xformat("%.*s\n%s", cut, coded, coded + cut);
            AUTO_BUFFER struct buffer read = { 0 };
            assert_true(base64_read_whole(wrapped, strlen(wrapped), &read));
            assert_int_equal(read.size, size);
            assert_true(memcmp(buffer_text(&read), plain, size) == 0);
            wrapped[cut] = '!';
            assert_false(base64_read(wrapped, strlen(wrapped), &read));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_read_as_people_write_them),
        cmocka_unit_test(unclear_amounts_are_errors),
        cmocka_unit_test(globs_match_as_gitignore_does),
        cmocka_unit_test(normal_paths_cannot_lead_above_their_start),
        cmocka_unit_test(escaped_text_holds_no_control),
        cmocka_unit_test(
            base64_is_read_wherever_its_lines_break_and_refused_wherever_it_is_damaged),
        cmocka_unit_test(timestamps_know_leap_years),
        cmocka_unit_test(the_whole_is_the_worst_of_its_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
