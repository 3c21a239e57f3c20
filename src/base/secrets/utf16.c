#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/secrets/encoded.h"

/* No credential with its name is shorter than 12 characters, so a probe falls inside each. */
#define PROBE_STEP 16
#define LOW_BYTES 0x00ff00ff00ff00ffULL

/* Adding 0x77 sets the top bit of every byte from a tab upwards. */
static bool is_four_characters(uint64_t units)
{
    const uint64_t tops = 0x0080008000800080ULL;
    return !(units & (~LOW_BYTES | tops)) && ((units + 0x0077007700770077ULL) & tops) == tops;
}

unsigned utf16_parities(const char *text, size_t size)
{
    unsigned parities = 0;
    if (!memchr(text, 0, size))
        return 0;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += PROBE_STEP) {
        uint64_t units;
        memcpy(&units, text + at, sizeof(units));
        units = le64toh(units);
        parities |= (unsigned)is_four_characters(units) |
                    (unsigned)is_four_characters(units >> 8 | units << 56) << 1;
    }
    return parities;
}

/* Big-endian text most often has its characters at odd offsets, with the zero before each. Read
 * with the other order, a stretch of ASCII loses no more than one character at its edge. */
void utf16_narrow(const char *text, size_t size, unsigned parity, struct buffer *out)
{
    char *narrow = buffer_reserve(out, size / 2 + 1);
    size_t count = 0;
    for (size_t at = parity; at < size; at += 2) {
        bool zero_after = at + 1 == size || !text[at + 1];
        bool is_ascii = zero_after || (parity && !text[at - 1]);
        narrow[count++] = (char)(is_ascii ? text[at] : NOT_ASCII);
    }
    buffer_commit(out, count);
}
