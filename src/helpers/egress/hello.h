/* The server name in a TLS ClientHello, which may come in several records. No side effects. */
#pragma once

#include "base/host/address.h"

#define TLS_HANDSHAKE 0x16
#define HELLO_LONGEST ((size_t)64 << 10)

enum hello_result {
    HELLO_MALFORMED,
    HELLO_INCOMPLETE,
    HELLO_READ,
};

/* `host` is "" if the hello names none. */
enum hello_result hello_server_name(const void *data, size_t size, char host[HOST_SIZE]);
