#include "helpers/archive/bzip2_size.h"

#include <string.h>

#include "base/memory.h"
#include "helpers/archive/bits.h"

#define STREAM_MAGIC 0x425a68
#define BLOCK_MAGIC 0x314159265359
#define END_MAGIC 0x177245385090
#define LARGEST_BLOCK 900000
#define MOST_TABLES 6
#define SYMBOLS_PER_SELECTOR 50

/* Only the work depends on these: what is not counted here is counted as it is inflated. Blocks are
 * sorted back while their runs make that pay, and for about a second at most. */
#define LEAST_RUN_GAIN 8
#define MOST_SORTED ((uint64_t)128 << 20)
#define LEAST_GAIN 32
#define PROBE_RUN_INPUT ((size_t)128 << 10)
#define MOST_INPUT ((size_t)8 << 20)

struct block {
    unsigned char recent[256]; /* the bytes in use, the latest first */
    unsigned byte_count, selector_count;
    unsigned char selectors[1 << 15];
    struct code tables[MOST_TABLES];
    uint32_t size, origin;
    bool has_cells;
    uint32_t cells[LARGEST_BLOCK]; /* a byte of the sorted block, and above it the next cell */
};

static unsigned char move_to_front(unsigned char *list, unsigned index)
{
    unsigned char moved = list[index];
    memmove(list + 1, list, index);
    return list[0] = moved;
}

static void read_bytes_in_use(struct bits *bits, struct block *block)
{
    uint64_t rows = bits_take(bits, 16);
    block->byte_count = 0;
    for (unsigned byte = 0; byte < 256; byte++)
        if (rows & 0x8000U >> byte / 16 && bits_take(bits, 1))
            block->recent[block->byte_count++] = (unsigned char)byte;
}

static bool read_table(struct bits *bits, unsigned symbol_count, struct code *table)
{
    unsigned char lengths[MOST_SYMBOLS] = { 0 };
    unsigned length = (unsigned)bits_take(bits, 5);
    for (unsigned symbol = 0; symbol < symbol_count; symbol++) {
        while (bits_take(bits, 1))
            length = bits_take(bits, 1) ? length - 1 : length + 1;
        if (length < 1 || length > LONGEST_CODE)
            return false;
        lengths[symbol] = (unsigned char)length;
    }
    code_build(table, lengths, symbol_count);
    return true;
}

static bool read_codes(struct bits *bits, struct block *block)
{
    unsigned char recent[MOST_TABLES] = { 0, 1, 2, 3, 4, 5 };
    unsigned table_count = (unsigned)bits_take(bits, 3);
    block->selector_count = (unsigned)bits_take(bits, 15);
    if (!table_count || table_count > MOST_TABLES)
        return false;
    for (unsigned i = 0; i < block->selector_count; i++) {
        unsigned index = 0;
        while (bits_take(bits, 1))
            if (++index == table_count)
                return false;
        block->selectors[i] = move_to_front(recent, index);
    }
    for (unsigned i = 0; i < table_count; i++)
        if (!read_table(bits, block->byte_count + 2, &block->tables[i]))
            return false;
    return true;
}

/* Symbols 0 and 1 are the digits of a run of the latest byte, and the last symbol is the end. */
static bool read_cells(struct bits *bits, struct block *block)
{
    block->size = 0;
    for (unsigned i = 0, digit = 0; i / SYMBOLS_PER_SELECTOR < block->selector_count; i++) {
        unsigned symbol =
            bits_symbol(bits, &block->tables[block->selectors[i / SYMBOLS_PER_SELECTOR]]);
        if (symbol > block->byte_count)
            return symbol != MOST_SYMBOLS;
        uint32_t count = symbol < 2 ? (symbol + 1) << digit : 1;
        digit = symbol < 2 ? digit + 1 : 0;
        if (count > LARGEST_BLOCK - block->size)
            return false;
        unsigned char byte = move_to_front(block->recent, symbol < 2 ? 0 : symbol - 1);
        for (uint32_t done = 0; block->has_cells && done < count; done++)
            block->cells[block->size + done] = byte;
        block->size += count;
    }
    return false;
}

static bool read_block(struct bits *bits, struct block *block)
{
    bits_take(bits, 32); /* its checksum */
    bool is_randomized = bits_take(bits, 1);
    block->origin = (uint32_t)bits_take(bits, 24);
    read_bytes_in_use(bits, block);
    return !is_randomized && block->byte_count && read_codes(bits, block) &&
           read_cells(bits, block) && block->origin < block->size && bits->at <= bits->size;
}

/* Undoes the Burrows-Wheeler sort. */
static void link_cells(struct block *block)
{
    uint32_t starts[257] = { 0 };
    for (uint32_t i = 0; i < block->size; i++)
        starts[block->cells[i] + 1]++;
    for (unsigned byte = 1; byte < 256; byte++)
        starts[byte] += starts[byte - 1];
    for (uint32_t i = 0; i < block->size; i++)
        block->cells[starts[block->cells[i] & 0xff]++] |= i << 8;
}

/* After four equal bytes, the next says how many more there are. */
static uint64_t count_inflated(const struct block *block)
{
    uint64_t total = 0;
    uint32_t cell = block->cells[block->origin];
    for (uint32_t i = 0, run = 0, last = 0; i < block->size; i++) {
        cell = block->cells[cell >> 8];
        uint32_t byte = cell & 0xff;
        total += run == 4 ? byte : 1;
        run = run == 4 ? 0 : byte == last ? run + 1 : 1;
        last = byte;
    }
    return total;
}

/* Goes past the ends and starts of streams. */
static bool next_block(struct bits *bits)
{
    uint64_t magic;
    while ((magic = bits_take(bits, 48)) == END_MAGIC) {
        bits_take(bits, 32); /* its checksum */
        bits_align(bits);
        if (bits_take(bits, 32) >> 8 != STREAM_MAGIC)
            return false;
    }
    return magic == BLOCK_MAGIC;
}

uint64_t bzip2_size(const struct archive_source *source)
{
    size_t size = source->size < MOST_INPUT ? (size_t)source->size : MOST_INPUT;
    AUTO_FREE unsigned char *bytes = xrealloc(NULL, size + 1, 1);
    struct bits bits = { bytes, size * 8, 0 };
    if (!source_get(source, 0, bytes, size) || bits_take(&bits, 32) >> 8 != STREAM_MAGIC)
        return 0;
    AUTO_FREE struct block *block = xrealloc(NULL, 1, sizeof(*block));
    uint64_t total = 0, sorted = 0;
    while (bits.at / 8 <= PROBE_RUN_INPUT + total / LEAST_GAIN && next_block(&bits)) {
        block->has_cells = sorted < MOST_SORTED && sorted <= total / LEAST_RUN_GAIN + LARGEST_BLOCK;
        if (!read_block(&bits, block))
            break;
        if (block->has_cells)
            link_cells(block);
        /* At worst, every fifth byte of a block counts no repeats. */
        total += block->has_cells ? count_inflated(block) : (uint64_t)block->size / 5 * 4;
        sorted += block->size;
    }
    return total;
}
