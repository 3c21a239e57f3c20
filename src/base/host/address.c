#include "base/host/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define METADATA ADDRESS_FORBIDDEN, "a cloud's metadata address"
#define SPECIAL ADDRESS_PRIVATE, "a special-purpose address"
#define PRIVATE ADDRESS_PRIVATE, "a private address"

static const uint8_t v4_prefix[12] = { [10] = 0xff, [11] = 0xff };

/* IANA's two special-purpose registries, and metadata services. The first match decides. */
static const struct {
    const char *range;
    struct address_verdict verdict;
} ranges[] = {
    { "168.63.129.16", { METADATA } },   /* Azure */
    { "100.100.100.200", { METADATA } }, /* Alibaba */
    { "192.0.0.192", { METADATA } },     /* Oracle */
    { "fd00:ec2::/32", { METADATA } },   /* AWS */
    { "fd20:ce::254", { METADATA } },    /* Google */
    { "fd00:c1::a9fe:a9fe", { METADATA } },
    { "fd00:a9fe:a9fe::1", { METADATA } },
    { "fd00:42::42", { METADATA } },
    { "169.254.0.0/16", { ADDRESS_FORBIDDEN, "a link-local address" } },
    { "fe80::/10", { ADDRESS_FORBIDDEN, "a link-local address" } },
    { "0.0.0.0/8", { ADDRESS_FORBIDDEN, "an unspecified address" } },
    { "::", { ADDRESS_FORBIDDEN, "an unspecified address" } },
    { "224.0.0.0/4", { ADDRESS_FORBIDDEN, "a multicast address" } },
    { "ff00::/8", { ADDRESS_FORBIDDEN, "a multicast address" } },
    { "255.255.255.255", { ADDRESS_FORBIDDEN, "the broadcast address" } },
    { "127.0.0.0/8", { ADDRESS_PRIVATE, "a loopback address" } },
    { "::1", { ADDRESS_PRIVATE, "a loopback address" } },
    { "10.0.0.0/8", { PRIVATE } },
    { "172.16.0.0/12", { PRIVATE } },
    { "192.168.0.0/16", { PRIVATE } },
    { "100.64.0.0/10", { PRIVATE } },
    { "fc00::/7", { PRIVATE } },
    { "192.0.0.0/24", { SPECIAL } },
    { "192.0.2.0/24", { SPECIAL } },
    { "192.31.196.0/24", { SPECIAL } },
    { "192.52.193.0/24", { SPECIAL } },
    { "192.88.99.0/24", { SPECIAL } },
    { "192.175.48.0/24", { SPECIAL } },
    { "198.18.0.0/15", { SPECIAL } },
    { "198.51.100.0/24", { SPECIAL } },
    { "203.0.113.0/24", { SPECIAL } },
    { "240.0.0.0/4", { SPECIAL } },
    { "2001::/23", { SPECIAL } },
    { "2001:db8::/32", { SPECIAL } },
    { "2002::/16", { SPECIAL } },
    { "2620:4f:8000::/48", { SPECIAL } },
    { "3fff::/20", { SPECIAL } },
    { "0.0.0.0/0", { ADDRESS_PUBLIC, "a public address" } },
    { "2000::/3", { ADDRESS_PUBLIC, "a public address" } },
    { "64:ff9b::/96", { ADDRESS_PUBLIC, "a public address" } }, /* as public as what it carries */
    { "::/0", { SPECIAL } },
};

/* Where the four bytes of an IPv4 address stand in an IPv6 one. */
static const struct {
    const char *range;
    uint8_t at[4], flip;
} carriers[] = {
    { "64:ff9b::/96", { 12, 13, 14, 15 } },    { "64:ff9b:1::/48", { 12, 13, 14, 15 } },
    { "::ffff:0:0:0/96", { 12, 13, 14, 15 } }, { "2002::/16", { 2, 3, 4, 5 } },
    { "2001::/32", { 12, 13, 14, 15 }, 0xff },
};

static struct address from_v4(const void *four_bytes)
{
    struct address address;
    memcpy(mempcpy(address.bytes, v4_prefix, sizeof(v4_prefix)), four_bytes, 4);
    return address;
}

bool address_is_v4(const struct address *address)
{
    return memcmp(address->bytes, v4_prefix, sizeof(v4_prefix)) == 0;
}

bool address_is_loopback(const struct address *address)
{
    return address_within(address, "127.0.0.0/8") || address_within(address, "::1");
}

bool address_parse(const char *text, struct address *address)
{
    char bare[64] = "";
    size_t length = strlen(text), bracket = *text == '[' && length > 2 && text[length - 1] == ']';
    if (length >= sizeof(bare) || !length || text[strcspn(text, " \t\n\v\f\r")])
        return false;
    memcpy(bare, text + bracket, length - 2 * bracket);
    struct in_addr four;
    if (bracket || !inet_aton(bare, &four))
        return inet_pton(AF_INET6, bare, address->bytes) == 1;
    *address = from_v4(&four);
    return true;
}

bool address_from_socket(const struct sockaddr *socket_address, struct address *address,
                         uint16_t *port)
{
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    if (socket_address && socket_address->sa_family == AF_INET) {
        memcpy(&four, socket_address, sizeof(four));
        *address = from_v4(&four.sin_addr);
        *port = ntohs(four.sin_port);
        return true;
    }
    if (!socket_address || socket_address->sa_family != AF_INET6)
        return false;
    memcpy(&six, socket_address, sizeof(six));
    memcpy(address->bytes, &six.sin6_addr, sizeof(address->bytes));
    *port = ntohs(six.sin6_port);
    return true;
}

void address_meant_by(int connection_fd, struct address *address, uint16_t *port)
{
    /* SO_ORIGINAL_DST: linux/netfilter_ipv4.h does not mix with libc's headers. */
    const int original_destination = 80;
    struct sockaddr_storage meant = { 0 };
    socklen_t size = sizeof(meant);
    if (getsockopt(connection_fd, IPPROTO_IP, original_destination, &meant, &size) < 0)
        getsockname(connection_fd, (struct sockaddr *)&meant, &size);
    address_from_socket((struct sockaddr *)&meant, address, port);
}

socklen_t address_to_socket(const struct address *address, uint16_t port,
                            struct sockaddr_storage *out)
{
    struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = htons(port) };
    struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
    memcpy(&four.sin_addr, address->bytes + 12, 4);
    memcpy(&six.sin6_addr, address->bytes, 16);
    socklen_t size = address_is_v4(address) ? sizeof(four) : sizeof(six);
    memcpy(out, address_is_v4(address) ? (void *)&four : (void *)&six, size);
    return size;
}

bool address_within(const struct address *address, const char *range)
{
    char first[64] = "", *end = NULL;
    size_t length = strcspn(range, "/");
    struct address base;
    if (length >= sizeof(first) || !address_parse(memcpy(first, range, length), &base))
        return false;
    unsigned long bits = range[length] ? strtoul(range + length + 1, &end, 10) : 128;
    bits += end && !strchr(first, ':') ? 96 : 0;
    if (bits > 128 || (end && (*end || end == range + length + 1)))
        return false;
    size_t whole = bits / 8;
    return memcmp(address->bytes, base.bytes, whole) == 0 &&
           (bits % 8 == 0 || (address->bytes[whole] ^ base.bytes[whole]) >> (8 - bits % 8) == 0);
}

struct address_text address_format(const struct address *address)
{
    struct address_text out = { "" };
    bool four = address_is_v4(address);
    inet_ntop(four ? AF_INET : AF_INET6, address->bytes + (four ? 12 : 0), out.text,
              sizeof(out.text));
    return out;
}

static bool carried(const struct address *address, struct address *inner)
{
    static const uint8_t zeros[12];
    const uint8_t *bytes = address->bytes;
    for (size_t i = 0; !address_is_v4(address) && i < ARRAY_LEN(carriers); i++) {
        if (!address_within(address, carriers[i].range))
            continue;
        *inner = from_v4(zeros);
        for (int k = 0; k < 4; k++)
            inner->bytes[12 + k] = bytes[carriers[i].at[k]] ^ carriers[i].flip;
        return true;
    }
    bool compatible = memcmp(bytes, zeros, sizeof(zeros)) == 0 && bytes[12];
    bool isatap = !(bytes[8] & 0xfc) && !bytes[9] && bytes[10] == 0x5e && bytes[11] == 0xfe;
    *inner = from_v4(bytes + 12);
    return compatible || isatap;
}

static struct address_verdict judge_one(const struct address *address, const struct address *own,
                                        size_t own_count)
{
    size_t row = 0;
    while (row + 1 < ARRAY_LEN(ranges) && !address_within(address, ranges[row].range))
        row++;
    for (size_t i = 0; ranges[row].verdict.class == ADDRESS_PUBLIC && i < own_count; i++)
        if (memcmp(address, &own[i], sizeof(*address)) == 0)
            return (struct address_verdict){ ADDRESS_PRIVATE, "this machine's own address" };
    return ranges[row].verdict;
}

struct address_verdict address_judge(const struct address *address, const struct address *own,
                                     size_t own_count)
{
    struct address inner;
    struct address_verdict outer = judge_one(address, own, own_count);
    if (!carried(address, &inner))
        return outer;
    struct address_verdict within = judge_one(&inner, own, own_count);
    return within.class < outer.class ? within : outer;
}

bool host_normalize(const char *text, size_t size, char host[HOST_SIZE])
{
    size -= size > 1 && text[size - 1] == '.';
    if (!size || size >= HOST_SIZE || memchr(text, 0, size))
        return false;
    for (size_t i = 0; i < size; i++)
        host[i] = (char)tolower((unsigned char)text[i]);
    host[size] = '\0';
    struct address address;
    if (address_parse(host, &address)) {
        snprintf(host, HOST_SIZE, "%s", address_format(&address).text);
        return true;
    }
    for (const char *label = host;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (!length || length > 63 || (label[length] && label[length] != '.'))
            return false;
        /* A last label of digits is a mistyped address, which some resolvers would still read. */
        if (!label[length])
            return strspn(label, "0123456789") < length;
        label += length;
    }
}

bool host_and_port(const char *text, size_t size, char host[HOST_SIZE], uint16_t *port)
{
    const char *colon = memrchr(text, ':', size);
    bool has_port = colon && (*text == '[' ? colon[-1] == ']' : memchr(text, ':', size) == colon);
    if (!has_port)
        return host_normalize(text, size, host);
    unsigned long number = 0;
    for (const char *digit = colon + 1; digit < text + size; digit++)
        if (!isdigit((unsigned char)*digit) ||
            (number = number * 10 + (unsigned)(*digit - '0')) > UINT16_MAX)
            return false;
    *port = (uint16_t)number;
    return number && host_normalize(text, (size_t)(colon - text), host);
}

struct endpoint_text endpoint_format(const char *host, uint16_t port)
{
    struct endpoint_text out;
    snprintf(out.text, sizeof(out.text),
             !port               ? "%s"
             : strchr(host, ':') ? "[%s]:%u"
                                 : "%s:%u",
             host, port);
    return out;
}
