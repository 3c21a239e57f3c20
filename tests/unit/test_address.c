#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/host/address.h"
#include "base/memory.h"

/* Checks each word of `texts`, on a machine whose own addresses are 11.0.1.1 and 2a00::1. */
static void expect(enum address_class class, const char *texts)
{
    struct address own[2], address;
    assert_true(address_parse("11.0.1.1", &own[0]) && address_parse("2a00::1", &own[1]));
    AUTO_FREE char *copy = xstrdup(texts);
    for (char *rest = copy, *text; (text = strsep(&rest, " "));)
        if (!address_parse(text, &address) || address_judge(&address, own, 2).class != class)
            fail_msg("%s is not of class %d", text, class);
}

TEST(no_grant_opens_metadata_or_link_local_addresses)
{
    expect(ADDRESS_FORBIDDEN, "169.254.0.0 169.254.169.254 169.254.170.2 169.254.255.255 "
                              "168.63.129.16 100.100.100.200 192.0.0.192 fd00:ec2::254 "
                              "fd00:ec2::23 fd20:ce::254 fe80:: febf:ffff::1");
}

TEST(no_grant_opens_an_address_that_is_not_one_host)
{
    expect(ADDRESS_FORBIDDEN, "0.0.0.0 0 0.255.255.255 :: 224.0.0.0 239.255.255.255 "
                              "255.255.255.255 ff02::1");
}

TEST(both_ends_of_each_special_ipv4_range_are_private)
{
    expect(ADDRESS_PRIVATE,
           "10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.0 127.255.255.255 "
           "172.16.0.0 172.31.255.255 192.0.0.0 192.0.0.8 192.0.0.9 192.0.0.10 192.0.0.170 "
           "192.0.0.255 192.0.2.0 192.0.2.255 192.31.196.0 192.31.196.255 192.52.193.0 "
           "192.52.193.255 192.88.99.0 192.88.99.255 192.168.0.0 192.168.255.255 192.175.48.0 "
           "192.175.48.255 198.18.0.0 198.19.255.255 198.51.100.0 198.51.100.255 203.0.113.0 "
           "203.0.113.255 240.0.0.0 255.255.255.254");
}

TEST(each_special_ipv6_range_is_private)
{
    expect(ADDRESS_PRIVATE,
           "::1 64:ff9b:1::b00:1 100:: 100::ffff:ffff:ffff:ffff 100:0:0:1::1 2001::f4ff:fffe "
           "2001:1::1 2001:1::2 2001:1::3 2001:2::1 2001:3::1 2001:4:112::1 2001:10::1 2001:20::1 "
           "2001:30::1 2001:1ff:ffff::1 2001:db8:: 2001:db8:ffff::1 2002:b00:1:: "
           "2620:4f:8000::1 3fff:: 3fff:fff::1 5f00::1 fc00:: fdff::1 fec0::1");
}

TEST(their_neighbours_are_public)
{
    expect(ADDRESS_PUBLIC,
           "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
           "168.63.129.17 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 "
           "192.0.3.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 "
           "2001:200:: 2001:db9:: 2003:: 2620:4f:8001:: 3fff:1000::");
}

TEST(the_spelling_makes_no_difference)
{
    expect(ADDRESS_FORBIDDEN, "2852039166 0xa9fea9fe 0251.0376.0251.0376 169.254.43518 "
                              "169.16689662 0xA9.254.0251.0xfe [FD00:0EC2:0:0:0:0:0:0254]");
    expect(ADDRESS_PRIVATE, "127.1 2130706433 0x7f.1 017700000001 012.0.0.1 [::1] 0:0:0:0:0:0:0:1");
}

TEST(an_embedded_ipv4_address_is_judged)
{
    expect(ADDRESS_FORBIDDEN,
           "::ffff:169.254.169.254 ::ffff:a9fe:a9fe ::169.254.169.254 ::ffff:0:a9fe:a9fe "
           "64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe:: 2001::5601:5601 "
           "2a00::5efe:a9fe:a9fe 64:ff9b::168.63.129.16");
    expect(ADDRESS_PRIVATE, "::ffff:127.0.0.1 64:ff9b::10.0.0.1 2a00::200:5efe:10.0.0.1");
    expect(ADDRESS_PUBLIC, "::ffff:11.0.0.1 64:ff9b::11.0.0.1");
}

TEST(the_machines_own_addresses_are_private)
{
    expect(ADDRESS_PRIVATE, "11.0.1.1 ::ffff:11.0.1.1 64:ff9b::11.0.1.1 2a00::1");
    expect(ADDRESS_PUBLIC, "11.0.1.2 2a00::2");
}

static unsigned below(unsigned *seed, unsigned count)
{
    return (unsigned)rand_r(seed) % count;
}

/* As inet_aton reads it: one to four numbers in any of three bases, the last for all that is left.
 */
static void spell_in_parts(struct buffer *out, uint32_t four, unsigned *seed)
{
    unsigned last = below(seed, 4);
    for (unsigned i = 0; i <= last; i++) {
        uint32_t part = i < last ? four >> (24 - 8 * i) & 0xff : four & UINT32_MAX >> 8 * i;
        unsigned base = below(seed, 4);
        int width = (int)below(seed, 12);
        if (base == 0)
            buffer_format(out, "%u", part);
        else if (base == 1)
            buffer_format(out, "0%0*o", width, part);
        else
            buffer_format(out, base == 2 ? "0x%0*x" : "0X%0*X", width, part);
        buffer_format(out, "%s", i < last || below(seed, 2) ? "." : "");
    }
}

/* Returns whether the IPv6 address around it is public. */
static bool spell_inside_ipv6(struct buffer *out, uint32_t four, unsigned *seed)
{
    static const struct {
        const char *before, *after;
        uint32_t flip;
        bool is_public;
    } forms[] = {
        { "::ffff:", "", 0, true },
        { "0:0000:0:0:0:FFFF:", "", 0, true },
        { "64:ff9b::", "", 0, true },
        { "2a00::5efe:", "", 0, true },
        { "2a00::200:5EFE:", "", 0, true },
        { "::ffff:0:", "" },
        { "64:ff9b:1::", "" },
        { "2002:", "::1" },
        { "2001:0:b00:1::", "", UINT32_MAX },
    };
    size_t form = below(seed, ARRAY_LEN(forms));
    bool brackets = below(seed, 2);
    four ^= forms[form].flip;
    buffer_format(out, "%s%s", brackets ? "[" : "", forms[form].before);
    if (!*forms[form].after && below(seed, 2))
        buffer_format(out, "%u.%u.%u.%u", four >> 24, four >> 16 & 0xff, four >> 8 & 0xff,
                      four & 0xff);
    else
        buffer_format(out, "%0*x:%X", (int)below(seed, 5), four >> 16, four & 0xffff);
    buffer_format(out, "%s%s", forms[form].after, brackets ? "]" : "");
    return forms[form].is_public;
}

/* The last row is the control: the same spellings of a public address stay public. */
TEST(no_random_spelling_of_a_refused_address_is_allowed)
{
    static const struct {
        uint32_t first, count;
        enum address_class class;
    } blocks[] = {
        { 0xa9fe0000, 1 << 16, ADDRESS_FORBIDDEN }, { 0xa83f8110, 1, ADDRESS_FORBIDDEN },
        { 0x646464c8, 1, ADDRESS_FORBIDDEN },       { 0x00000000, 1 << 24, ADDRESS_FORBIDDEN },
        { 0xe0000000, 1 << 28, ADDRESS_FORBIDDEN }, { 0x7f000000, 1 << 24, ADDRESS_PRIVATE },
        { 0x0a000000, 1 << 24, ADDRESS_PRIVATE },   { 0xac100000, 1 << 20, ADDRESS_PRIVATE },
        { 0xc0a80000, 1 << 16, ADDRESS_PRIVATE },   { 0x0b000000, 1 << 24, ADDRESS_PUBLIC },
    };
    unsigned seed = 9;
    for (int round = 0; round < 20000; round++) {
        size_t block = below(&seed, ARRAY_LEN(blocks));
        uint32_t four = blocks[block].first + below(&seed, blocks[block].count);
        enum address_class class = blocks[block].class;
        AUTO_BUFFER struct buffer text = { 0 };
        if (below(&seed, 2))
            spell_in_parts(&text, four, &seed);
        else if (!spell_inside_ipv6(&text, four, &seed) && class == ADDRESS_PUBLIC)
            class = ADDRESS_PRIVATE;
        char host[HOST_SIZE];
        uint16_t port = 0;
        struct address address;
        if (!host_and_port(text.data, text.size, host, &port) || port ||
            !address_parse(host, &address) || address_judge(&address, NULL, 0).class != class)
            fail_msg("%s is not of class %d", text.data, class);
    }
}

TEST(a_host_has_one_spelling_or_none)
{
    static const char *const rows[][2] = {
        { "API.Test.", "api.test" }, { "0x7f.1", "127.0.0.1" }, { "[::FFFF:7f00:1]", "127.0.0.1" },
        { "1.2.3.256", NULL },       { "127.0.0.1 x", NULL },   { "fe80::1%lo", NULL },
        { "a..test", NULL },         { "a.test/b", NULL },      { "me@a.test", NULL },
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        char host[HOST_SIZE];
        assert_int_equal(host_normalize(rows[i][0], strlen(rows[i][0]), host), rows[i][1] != NULL);
        if (rows[i][1])
            assert_string_equal(host, rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_grant_opens_metadata_or_link_local_addresses),
        cmocka_unit_test(no_grant_opens_an_address_that_is_not_one_host),
        cmocka_unit_test(both_ends_of_each_special_ipv4_range_are_private),
        cmocka_unit_test(each_special_ipv6_range_is_private),
        cmocka_unit_test(their_neighbours_are_public),
        cmocka_unit_test(the_spelling_makes_no_difference),
        cmocka_unit_test(an_embedded_ipv4_address_is_judged),
        cmocka_unit_test(the_machines_own_addresses_are_private),
        cmocka_unit_test(no_random_spelling_of_a_refused_address_is_allowed),
        cmocka_unit_test(a_host_has_one_spelling_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
