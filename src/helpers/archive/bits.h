/* Bits and Huffman codes, for counting what a stream inflates to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LONGEST_CODE 20
#define MOST_SYMBOLS 288

struct bits {
    const unsigned char *bytes;
    size_t size, at; /* in bits; past the end there are zeros */
    bool lowest_first;
};

/* A canonical Huffman code. */
struct code {
    unsigned counts[LONGEST_CODE + 1]; /* of the symbols of each length */
    uint16_t symbols[MOST_SYMBOLS];
};

uint64_t bits_take(struct bits *bits, unsigned count);
/* Goes on to the start of a byte. */
void bits_align(struct bits *bits);
/* MOST_SYMBOLS if the bits are none of the code's. */
unsigned bits_symbol(struct bits *bits, const struct code *code);
/* A symbol of length 0 is not in use. */
void code_build(struct code *code, const unsigned char *lengths, unsigned count);
