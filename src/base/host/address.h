/* IP addresses and host names: reading them, and deciding which may be reached. No side effects. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* IPv4 is held as ::ffff:a.b.c.d. */
struct address {
    uint8_t bytes[16];
};

enum address_class {
    ADDRESS_FORBIDDEN, /* link-local, metadata, multicast: no grant opens it */
    ADDRESS_PRIVATE,   /* only a private grant opens it */
    ADDRESS_PUBLIC,
};

struct address_verdict {
    enum address_class class;
    const char *what; /* "a loopback address" */
};

/* Reads every spelling that a client would: 127.1, 0x7f000001, [::1]. */
bool address_parse(const char *text, struct address *address);
bool address_from_socket(const struct sockaddr *socket_address, struct address *address,
                         uint16_t *port);
/* Where an accepted connection was aimed, before any redirect. Unchanged if that is not known. */
void address_meant_by(int connection_fd, struct address *address, uint16_t *port);
socklen_t address_to_socket(const struct address *address, uint16_t port,
                            struct sockaddr_storage *out);
bool address_is_v4(const struct address *address);
bool address_is_loopback(const struct address *address);
/* `range` is "10.0.0.0/8", or one address. */
bool address_within(const struct address *address, const char *range);

struct address_text {
    char text[46];
};
struct address_text address_format(const struct address *address);

/* An IPv4 address inside an IPv6 one is judged too. `own` are this machine's addresses. */
struct address_verdict address_judge(const struct address *address, const struct address *own,
                                     size_t own_count);

#define HOST_SIZE 254
/* The one spelling of a name or an address: lower case, with no last dot or brackets. False if it
 * is neither. */
bool host_normalize(const char *text, size_t size, char host[HOST_SIZE]);
/* Splits HOST, HOST:PORT, [V6]:PORT or a bare V6. `*port` is left alone where there is none. */
bool host_and_port(const char *text, size_t size, char host[HOST_SIZE], uint16_t *port);
/* "host:443" or "[::1]:443"; without the port if it is 0. */
struct endpoint_text {
    char text[HOST_SIZE + 16];
};
struct endpoint_text endpoint_format(const char *host, uint16_t port);
