/* A stream is masked the same wherever it is cut, and skipping the matcher loses nothing. */
#include <string.h>

#include "base/secrets/prefilter.h"
#include "base/secrets/secrets.h"
#include "fuzz.h"

/* The blank lines make the text too long for the scanner to ask the prefilter. */
static bool matcher_finds_any(const struct buffer *text)
{
    AUTO_BUFFER struct buffer padded = { 0 };
    memset(buffer_reserve(&padded, LONGEST_PREFILTERED), '\n', LONGEST_PREFILTERED);
    buffer_commit(&padded, LONGEST_PREFILTERED);
    buffer_add(&padded, text->data, text->size);
    return secret_find(padded.data, padded.size);
}

static void mask(const struct buffer *text, size_t step, struct buffer *out)
{
    struct secret_masker *masker = secret_masker_new();
    for (size_t at = 0; at < text->size; at += step)
        secret_masker_add(masker, text->data + at, text->size - at < step ? text->size - at : step,
                          out);
    secret_masker_finish(masker, out);
}

/* The fuzzer cannot see into Vectorscan, so these bytes stand for the parts of credentials. */
static void expand(const uint8_t *data, size_t size, struct buffer *text)
{
    static const char *const parts[128] = {
        ['!'] = "aB3cD4eF5gH6iJ7kL8",
        ['('] = "-----BEGIN PRIVATE KEY-----",
        [')'] = "-----END PRIVATE KEY-----",
        ['^'] = "ghp_",
        ['|'] = "PASSWORD=",
    };
    for (size_t i = 0; i < size; i++) {
        if (data[i] < 128 && parts[data[i]])
            buffer_add_text(text, parts[data[i]]);
        else
            buffer_add(text, &data[i], 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || size > 500)
        return 0;
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_BUFFER struct buffer whole = { 0 };
    AUTO_BUFFER struct buffer pieces = { 0 };
    expand(data + 1, size - 1, &text);
    REQUIRE(prefilter_may_match(text.data, text.size) || !matcher_finds_any(&text));
    mask(&text, text.size, &whole);
    mask(&text, (size_t)data[0] + 1, &pieces);
    REQUIRE(whole.size == pieces.size && memcmp(whole.data, pieces.data, whole.size) == 0);
    if (!secret_find(text.data, text.size))
        REQUIRE(whole.size == text.size && memcmp(whole.data, text.data, text.size) == 0);
    secret_file_kind(".npmrc", text.data, text.size);
    secret_file_kind("a.key", text.data, text.size);
    return 0;
}
