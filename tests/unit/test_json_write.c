#include <string.h>

#include "base/formats/json_text.h"
#include "unit.h"

static void assert_as_jansson_writes(const json_t *value)
{
    AUTO_BUFFER struct buffer line = { 0 };
    AUTO_FREE char *wanted = json_dumps(value, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    json_write_line(value, &line);
    assert_non_null(wanted);
    assert_int_equal(line.size, strlen(wanted) + 1);
    assert_memory_equal(line.data, wanted, line.size - 1);
    assert_int_equal(line.data[line.size - 1], '\n');
}

TEST(every_kind_of_value_is_written_as_jansson_writes_it)
{
    json_auto_t *value =
        json_loads("{\"z\": [], \"a\\n\\u00e9\": {}, \"\": [true, false, null, \"\", "
                   "[0, -9223372036854775808, 1.0, 0.1, -1e300, {\"b\": 1e-7}]]}",
                   0, NULL);
    assert_as_jansson_writes(value);
}

TEST(so_is_every_character)
{
    AUTO_BUFFER struct buffer text = { 0 };
    buffer_add_text(&text, "[\"");
    for (unsigned unit = 0; unit < 0x10000; unit++)
        if (unit < 0xd800 || unit > 0xdfff)
            buffer_format(&text, "\\u%04x", unit);
    for (unsigned bits = 0; bits < 0x400; bits++)
        buffer_format(&text, "\\u%04x\\u%04x", 0xd800 + bits, 0xdfff - bits);
    buffer_add_text(&text, "\"]");
    json_auto_t *value = json_loads(text.data, JSON_ALLOW_NUL, NULL);
    assert_as_jansson_writes(value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_value_is_written_as_jansson_writes_it),
        cmocka_unit_test(so_is_every_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
