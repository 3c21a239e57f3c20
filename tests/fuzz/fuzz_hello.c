/* A job's TLS hello: what is read from it does not change with the bytes that follow. */
#include <string.h>

#include "fuzz.h"
#include "helpers/egress/hello.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char early[HOST_SIZE], late[HOST_SIZE];
    enum hello_result part = hello_server_name(data, size - size / 4, early);
    enum hello_result whole = hello_server_name(data, size, late);
    REQUIRE(part == HELLO_INCOMPLETE || part == whole);
    REQUIRE(part != HELLO_READ || strcmp(early, late) == 0);
    return 0;
}
