#include "helpers/archive/gzip_size.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "helpers/archive/bits.h"

#define STREAM_MAGIC 0x088b1f
#define END_OF_BLOCK 256
#define LONGEST_MATCH 285
#define DISTANCES 32

/* Only the work depends on these: what is not counted here is counted as it is inflated. */
#define LEAST_INPUT ((size_t)64 << 10)
#define MOST_INPUT ((size_t)24 << 20)
#define PROBE_RUN_INPUT ((size_t)128 << 10)
#define LEAST_GAIN 32

enum {
    HAS_CHECKSUM = 2,
    HAS_EXTRA = 4,
    HAS_NAME = 8,
    HAS_COMMENT = 16
};
enum {
    BLOCK_STORED,
    BLOCK_FIXED,
    BLOCK_DYNAMIC
};

struct tally {
    struct bits bits;
    struct code lengths, distances;
    uint64_t total;
};

static void skip_bytes(struct bits *bits, uint64_t count)
{
    bits->at += count * 8;
}

static bool read_header(struct bits *bits)
{
    if (bits_take(bits, 24) != STREAM_MAGIC)
        return false;
    uint64_t flags = bits_take(bits, 8);
    skip_bytes(bits, 6);
    if (flags & HAS_EXTRA)
        skip_bytes(bits, bits_take(bits, 16));
    for (int texts = !!(flags & HAS_NAME) + !!(flags & HAS_COMMENT); texts;)
        texts -= !bits_take(bits, 8);
    skip_bytes(bits, flags & HAS_CHECKSUM ? 2 : 0);
    return true;
}

static void use_fixed_codes(struct tally *tally)
{
    unsigned char lengths[MOST_SYMBOLS];
    for (unsigned symbol = 0; symbol < MOST_SYMBOLS; symbol++)
        lengths[symbol] = symbol < 144 || symbol >= 280 ? 8 : symbol < 256 ? 9 : 7;
    code_build(&tally->lengths, lengths, MOST_SYMBOLS);
    memset(lengths, 5, DISTANCES);
    code_build(&tally->distances, lengths, DISTANCES);
}

/* Symbol 16 repeats the length before it, and 17 and 18 stand for runs of zeros. */
static bool read_lengths(struct bits *bits, const struct code *code, unsigned char *lengths,
                         unsigned count)
{
    static const struct {
        unsigned least, bits;
    } runs[] = { { 3, 2 }, { 3, 3 }, { 11, 7 } };
    for (unsigned at = 0, run; at < count; at += run) {
        unsigned symbol = bits_symbol(bits, code);
        if (symbol == MOST_SYMBOLS || (symbol == 16 && !at))
            return false;
        run = 1;
        if (symbol >= 16)
            run = runs[symbol - 16].least + (unsigned)bits_take(bits, runs[symbol - 16].bits);
        if (run > count - at)
            return false;
        memset(lengths + at, symbol < 16 ? (int)symbol : symbol == 16 ? lengths[at - 1] : 0, run);
    }
    return true;
}

static bool read_codes(struct tally *tally)
{
    static const unsigned char order[] = { 16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                           11, 4,  12, 3, 13, 2, 14, 1, 15 };
    unsigned char lengths[MOST_SYMBOLS + DISTANCES] = { 0 };
    unsigned length_count = 257 + (unsigned)bits_take(&tally->bits, 5);
    unsigned distance_count = 1 + (unsigned)bits_take(&tally->bits, 5);
    unsigned order_count = 4 + (unsigned)bits_take(&tally->bits, 4);
    for (unsigned i = 0; i < order_count; i++)
        lengths[order[i]] = (unsigned char)bits_take(&tally->bits, 3);
    struct code of_lengths;
    code_build(&of_lengths, lengths, ARRAY_LEN(order));
    if (!read_lengths(&tally->bits, &of_lengths, lengths, length_count + distance_count))
        return false;
    code_build(&tally->lengths, lengths, length_count);
    code_build(&tally->distances, lengths + length_count, distance_count);
    return true;
}

/* After the first eight, each four symbols take one more bit. */
static uint64_t match_length(struct bits *bits, unsigned symbol)
{
    unsigned rank = symbol - END_OF_BLOCK - 1;
    if (symbol == LONGEST_MATCH)
        return 258;
    if (rank < 8)
        return 3 + rank;
    return 3 + ((4 + rank % 4) << (rank / 4 - 1)) + bits_take(bits, rank / 4 - 1);
}

static bool is_worth_it(const struct tally *tally)
{
    return tally->bits.at < tally->bits.size &&
           tally->bits.at / 8 <= PROBE_RUN_INPUT + tally->total / LEAST_GAIN;
}

static bool count_symbols(struct tally *tally)
{
    while (is_worth_it(tally)) {
        unsigned symbol = bits_symbol(&tally->bits, &tally->lengths);
        if (symbol == END_OF_BLOCK || symbol > LONGEST_MATCH)
            return symbol == END_OF_BLOCK;
        if (symbol < END_OF_BLOCK) {
            tally->total++;
            continue;
        }
        tally->total += match_length(&tally->bits, symbol);
        unsigned distance = bits_symbol(&tally->bits, &tally->distances);
        if (distance == MOST_SYMBOLS)
            return false;
        tally->bits.at += distance < 4 ? 0 : distance / 2 - 1;
    }
    return false;
}

static bool count_block(struct tally *tally)
{
    uint64_t type = bits_take(&tally->bits, 2);
    if (type == BLOCK_STORED) {
        bits_align(&tally->bits);
        uint64_t size = bits_take(&tally->bits, 16);
        skip_bytes(&tally->bits, 2 + size);
        tally->total += size;
        return is_worth_it(tally);
    }
    if (type == BLOCK_FIXED)
        use_fixed_codes(tally);
    else if (type != BLOCK_DYNAMIC || !read_codes(tally))
        return false;
    return count_symbols(tally);
}

static bool count_stream(struct tally *tally)
{
    if (!read_header(&tally->bits))
        return false;
    for (bool is_last = false; !is_last;) {
        is_last = bits_take(&tally->bits, 1);
        if (!count_block(tally))
            return false;
    }
    bits_align(&tally->bits);
    skip_bytes(&tally->bits, 8);
    return true;
}

/* `*gave_up` says that it stopped before the end of those bytes. */
static uint64_t count_start(const struct archive_source *source, size_t size, bool *gave_up)
{
    AUTO_FREE unsigned char *bytes = xrealloc(NULL, size, 1);
    struct tally tally = { .bits = { bytes, size * 8, 0, .lowest_first = true } };
    for (bool goes_on = source_get(source, 0, bytes, size); goes_on;)
        goes_on = count_stream(&tally);
    *gave_up = tally.bits.at < tally.bits.size;
    return tally.total;
}

/* An ordinary file gives up within its first bytes, and the rest is then not even read. */
uint64_t gzip_size(const struct archive_source *source)
{
    bool gave_up;
    if (source->size < LEAST_INPUT)
        return 0;
    uint64_t total = count_start(source, MIN(source->size, 2 * PROBE_RUN_INPUT), &gave_up);
    if (gave_up || source->size <= 2 * PROBE_RUN_INPUT)
        return total;
    return count_start(source, MIN(source->size, MOST_INPUT), &gave_up);
}
