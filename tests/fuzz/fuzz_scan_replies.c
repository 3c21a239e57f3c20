/* Whatever cordon-scan answers, the spans that are taken from it can be used on the text. */
#include "base/fd.h"
#include "base/secrets/protocol.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t text_size = 200;
    AUTO_CLOSE int fd = memory_file("reply", data, size);
    struct secret_spans spans = { 0 };
    REQUIRE(fd >= 0);
    if (scan_reply_read(fd, text_size, &spans)) {
        size_t at = 0;
        VECTOR_EACH (span, &spans.found) {
            REQUIRE(at <= span->start && span->start < span->end && *span->rule->kind);
            at = span->end;
        }
        REQUIRE(at <= text_size && spans.unsettled <= text_size);
    }
    free(spans.found.items);
    return 0;
}
