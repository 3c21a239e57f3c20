/* Any bytes get a whole decision or an error, and a secret after them is never let by. */
#include <string.h>

#include "base/formats/json_text.h"
#include "fuzz.h"
#include "judges/assess/assess.h"

#define NOW_MS 1799143200000 /* half an hour after the seeds' evidence */

static void check_decision(const json_t *result)
{
    static const char *const lists[] = { "reasons", "unknowns", "alternatives" };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        REQUIRE(json_array_size(json_object_get(result, lists[i])) > 0);
    REQUIRE(json_field_is(result, "decision", "proceed") ==
            (json_array_size(json_object_get(result, "rules")) == 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = { 0 };
    json_auto_t *result = assess((const char *)data, size, NOW_MS, &err);
    if (result)
        check_decision(result);
    else
        REQUIRE(*err.text);

    AUTO_BUFFER struct buffer tainted = { 0 };
    buffer_add(&tainted, data, size);
    buffer_format(&tainted, "\n# gh%s_%s\n", "p", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    json_auto_t *refusal = assess(tainted.data, tainted.size, NOW_MS, &err);
    /* In UTF-16 those bytes are other characters. */
    bool is_wide = size >= 1 && (data[0] >= 0xfe || !data[0] || !tainted.data[1]);
    REQUIRE(is_wide || json_field_is(refusal, "decision", "refuse"));
    return 0;
}
