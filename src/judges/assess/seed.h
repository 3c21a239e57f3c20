/* Spotting a wallet's seed phrase: twelve or more words in a row from BIP-39's English list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SEED_WORD_COUNT 2048
#define SEED_LONGEST_WORD 8

/* Sorted. Written when cordon is built. */
extern const char seed_words[SEED_WORD_COUNT][SEED_LONGEST_WORD + 1];

enum seed_proof {
    SEED_BY_LOOKS,    /* also a mistyped phrase, or another wallet's, if it is unlike a sentence */
    SEED_BY_CHECKSUM, /* for text in which unrelated words stand side by side */
};

/* Case does not matter, and whatever is not a letter only parts words. `*offset` is in the phrase.
 */
bool seed_locate(const char *text, size_t size, enum seed_proof proof, size_t *offset);
