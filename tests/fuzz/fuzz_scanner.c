/* The scanner answers the same however a stream is cut, and finds a token after any bytes. */
#include <string.h>
#include <sys/param.h>

#include "base/secrets/scanner.h"
#include "fuzz.h"

static struct secret_sighting scan(const uint8_t *data, size_t size, size_t step, const char *end)
{
    struct secret_scanner *scanner = secret_scanner_new("a.txt");
    for (size_t at = 0; at < size; at += step)
        secret_scanner_add(scanner, (const char *)data + at, MIN(step, size - at));
    secret_scanner_add(scanner, end, strlen(end));
    return secret_scanner_finish(scanner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct secret_sighting whole = scan(data, size, size, "");
    struct secret_sighting pieces = scan(data, size, (size_t)data[0] + 1, "");
    REQUIRE(whole.kind == pieces.kind && whole.line == pieces.line && whole.line <= size + 1);
    /* A made-up GitHub token after a space, in base64. */
    AUTO_FREE char *encoded =
        xformat("IGdo%s%s", "cF9h", "QjNjRDRlRjVnSDZhQjNjRDRlRjVnSDZhQjNjRDRl");
    REQUIRE(scan(data, size, size, encoded).kind);
    return 0;
}
