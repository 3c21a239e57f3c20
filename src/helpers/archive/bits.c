#include "helpers/archive/bits.h"

static unsigned take_bit(struct bits *bits)
{
    size_t at = bits->at++;
    unsigned shift = bits->lowest_first ? at % 8 : 7 - at % 8;
    return at < bits->size ? bits->bytes[at / 8] >> shift & 1 : 0;
}

uint64_t bits_take(struct bits *bits, unsigned count)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < count; i++)
        value |= (uint64_t)take_bit(bits) << (bits->lowest_first ? i : count - 1 - i);
    return value;
}

void bits_align(struct bits *bits)
{
    bits->at = (bits->at + 7) / 8 * 8;
}

unsigned bits_symbol(struct bits *bits, const struct code *code)
{
    for (unsigned length = 1, rank = 0, shorter = 0; length <= LONGEST_CODE; length++) {
        rank = rank << 1 | take_bit(bits);
        if (rank < code->counts[length])
            return code->symbols[shorter + rank];
        rank -= code->counts[length];
        shorter += code->counts[length];
    }
    return MOST_SYMBOLS;
}

void code_build(struct code *code, const unsigned char *lengths, unsigned count)
{
    unsigned places[LONGEST_CODE + 1] = { 0 };
    *code = (struct code){ 0 };
    for (unsigned symbol = 0; symbol < count; symbol++)
        code->counts[lengths[symbol]]++;
    for (unsigned length = 1; length < LONGEST_CODE; length++)
        places[length + 1] = places[length] + code->counts[length];
    for (unsigned symbol = 0; symbol < count; symbol++)
        if (lengths[symbol])
            code->symbols[places[lengths[symbol]]++] = (uint16_t)symbol;
}
