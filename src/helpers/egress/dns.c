#include "helpers/egress/dns.h"

#include <string.h>

#include "base/cursor.h"

#define HEADER 12
#define NO_SUCH_NAME 3

bool dns_read_query(const uint8_t *packet, size_t size, struct dns_query *query)
{
    struct cursor cursor = { packet, size, false };
    cursor_take(&cursor, 2);
    bool is_plain_query = !(cursor_number(&cursor, 2) & 0xf800) && cursor_number(&cursor, 2) == 1;
    cursor_take(&cursor, 6);
    char name[HOST_SIZE + 1];
    size_t length = 0;
    bool dotted = false;
    for (struct cursor label; (label = cursor_counted(&cursor, 1)).left; length += label.left + 1) {
        /* A question has no need of compression, which makes a length above 63. */
        if (label.left > 63 || length + label.left >= sizeof(name) - 1)
            return false;
        dotted |= memchr(label.at, '.', label.left) != NULL;
        *(char *)mempcpy(name + length, label.at, label.left) = '.';
    }
    query->type = (uint16_t)cursor_number(&cursor, 2);
    bool internet = cursor_number(&cursor, 2) == 1;
    query->size = size - cursor.left;
    struct address literal;
    if (dotted || !host_normalize(name, length, query->host) ||
        address_parse(query->host, &literal))
        *query->host = '\0';
    return is_plain_query && internet && !cursor.failed;
}

size_t dns_write_answer(uint8_t packet[DNS_LONGEST], const struct dns_query *query,
                        uint32_t stand_in)
{
    bool answers = stand_in && query->type == DNS_TYPE_A;
    /* An authoritative answer, from a server that recurses. */
    packet[2] = 0x84 | (packet[2] & 1);
    packet[3] = 0x80 | (stand_in ? 0 : NO_SUCH_NAME);
    memset(packet + 6, 0, 6);
    packet[7] = answers;
    /* The question's name, type A, class IN, for a minute, and four bytes. */
    const uint8_t record[] = { 0xc0,
                               HEADER,
                               0,
                               1,
                               0,
                               1,
                               0,
                               0,
                               0,
                               60,
                               0,
                               4,
                               (uint8_t)(stand_in >> 24),
                               (uint8_t)(stand_in >> 16),
                               (uint8_t)(stand_in >> 8),
                               (uint8_t)stand_in };
    if (answers)
        memcpy(packet + query->size, record, sizeof(record));
    return query->size + (answers ? sizeof(record) : 0);
}
