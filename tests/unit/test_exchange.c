#include <string.h>

#include "helpers/egress/exchange.h"
#include "unit.h"

static size_t passed_at_once(const char *reflected)
{
    struct swaps swaps = { 0 };
    AUTO_BUFFER struct buffer out = { 0 };
    swaps_add(&swaps, "s3cret-value", "shown");
    swap_back(&swaps, reflected, strlen(reflected), false, false, &out);
    swaps_free(&swaps);
    return out.size;
}

TEST(what_is_held_back_says_nothing_about_a_guess)
{
    assert_int_equal(passed_at_once("you said s3c"), passed_at_once("you said xyz"));
    assert_int_equal(passed_at_once("data: s3c\n\n"), strlen("data: s3c\n\n"));
}

static enum refusal send_to_port(struct rule rule, const char *data, size_t size,
                                 struct buffer *out)
{
    struct rule both[] = { rule, { .grant = { .host = (char *)"a.test", .port = 8443 } } };
    struct rules rules = { .all = { both, 2, 2 } };
    struct route route = { &rules, "a.test", 8443, rules_treatment(&rules, "a.test", 8443),
                           rule.authorization };
    struct exchange exchange = { .route = &route };
    AUTO_BUFFER struct buffer in = { 0 };
    buffer_add(&in, data, size);
    exchange_from_job(&exchange, &in, out);
    exchange_free(&exchange);
    return exchange.objection.refusal;
}

TEST(nothing_ahead_of_a_hello_or_a_request_hides_its_name)
{
    static char blanks[HTTP_LONGEST_HEAD + 2];
    struct rule plain = { .grant = { .host = (char *)"a.test", .port = 8443 } };
    AUTO_BUFFER struct buffer out = { 0 };
    memset(blanks, '\n', sizeof(blanks));
    assert_int_equal(send_to_port(plain, "\x15\3\1\0\2\1\x5a", 7, &out), REFUSAL_PROTOCOL);
    assert_int_equal(send_to_port(plain, blanks, sizeof(blanks), &out), REFUSAL_PROTOCOL);
    assert_int_equal(out.size, 0);
    assert_int_equal(send_to_port(plain, "\x16\1\0\0\0\0", 6, &out), REFUSAL_NONE);
    assert_int_equal(out.size, 6);
}

TEST(a_registrys_token_carries_no_write_beside_an_open_grant)
{
    static const char request[] = "GET /p HTTP/1.1\r\nX-HTTP-Method-Override: PUT\r\n\r\n";
    struct rule registry = { { (char *)"a.test", (char *)"npm", 8443 }, (char *)"Bearer token" };
    AUTO_BUFFER struct buffer out = { 0 };
    assert_int_equal(send_to_port(registry, request, strlen(request), &out), REFUSAL_NONE);
    assert_non_null(strstr(buffer_text(&out), "Bearer token"));
    assert_null(strstr(buffer_text(&out), "PUT"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_held_back_says_nothing_about_a_guess),
        cmocka_unit_test(nothing_ahead_of_a_hello_or_a_request_hides_its_name),
        cmocka_unit_test(a_registrys_token_carries_no_write_beside_an_open_grant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
