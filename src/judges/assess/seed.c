#include "judges/assess/seed.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/formats/digest.h"
#include "base/word_list.h"

#define FEWEST_WORDS 12
#define MOST_WORDS 24
#define WORD_BITS 11
#define FEWEST_DISTINCT 9
#define MOST_GRAMMAR 2

/* The list lacks "the", "a", "of", "to", "and" and "is", so prose seldom stays on it for long.
 * Where it does, it leans on these. */
static const char grammar[] =
    " about again all also always any because before between can either have into just more much"
    " must never now off only other over same such that then there they this under until very what"
    " when where will you ";

/* The last words that were all on the list, oldest first. */
struct run {
    unsigned words[MOST_WORDS];
    size_t starts[MOST_WORDS];
    size_t count;
};

static int compare_words(const void *word, const void *row)
{
    return strcmp(word, row);
}

static int word_value(const char *text, size_t size)
{
    char word[SEED_LONGEST_WORD + 1] = "";
    if (size > SEED_LONGEST_WORD)
        return -1;
    for (size_t i = 0; i < size; i++)
        word[i] = (char)tolower((unsigned char)text[i]);
    const char *found =
        bsearch(word, seed_words, SEED_WORD_COUNT, sizeof(seed_words[0]), compare_words);
    return found ? (int)((size_t)(found - (const char *)seed_words) / sizeof(seed_words[0])) : -1;
}

/* Every three words hold four bytes of entropy, and one bit of its SHA-256. */
static bool checksum_holds(const unsigned *words, size_t count)
{
    uint8_t bytes[MOST_WORDS * WORD_BITS / 8] = { 0 };
    uint32_t pending = 0;
    size_t bits = 0, size = 0, sum_bits = count / 3;
    for (size_t i = 0; i < count; i++) {
        pending = pending << WORD_BITS | words[i];
        for (bits += WORD_BITS; bits >= 8; bits -= 8)
            bytes[size++] = (uint8_t)(pending >> (bits - 8));
    }
    unsigned sum = (unsigned)digest_of(bytes, sum_bits * 4).bytes[0] >> (8 - sum_bits);
    return sum == (words[count - 1] & ((1U << sum_bits) - 1));
}

/* Logs and tables repeat a few words, and one such stretch in 16 has a right checksum. */
static bool is_varied(const unsigned *words)
{
    size_t distinct = 0;
    for (size_t i = 0; i < FEWEST_WORDS; i++) {
        size_t first = 0;
        while (words[first] != words[i])
            first++;
        distinct += first == i;
    }
    return distinct >= FEWEST_DISTINCT;
}

/* The phrases of test wallets: one word throughout, and another for the checksum. */
static bool is_monotone(const unsigned *words)
{
    for (size_t i = 1; i < FEWEST_WORDS - 1; i++)
        if (words[i] != words[0])
            return false;
    return words[FEWEST_WORDS - 1] != words[0];
}

static bool reads_as_sentence(const unsigned *words)
{
    size_t joiners = 0;
    for (size_t i = 0; i < FEWEST_WORDS; i++)
        joiners += list_has(grammar, seed_words[words[i]]);
    return joiners > MOST_GRAMMAR;
}

static bool ends_in_phrase(const struct run *run, enum seed_proof proof)
{
    if (run->count < FEWEST_WORDS)
        return false;
    const unsigned *end = run->words + run->count, *last = end - FEWEST_WORDS;
    bool varied = is_varied(last);
    if (!varied && !is_monotone(last))
        return false;
    for (size_t count = FEWEST_WORDS; count <= run->count; count += 3)
        if (checksum_holds(end - count, count))
            return true;
    return proof == SEED_BY_LOOKS && varied && !reads_as_sentence(last);
}

static void run_add(struct run *run, unsigned word, size_t start)
{
    if (run->count == MOST_WORDS) {
        run->count--;
        memmove(run->words, run->words + 1, run->count * sizeof(*run->words));
        memmove(run->starts, run->starts + 1, run->count * sizeof(*run->starts));
    }
    run->words[run->count] = word;
    run->starts[run->count++] = start;
}

bool seed_locate(const char *text, size_t size, enum seed_proof proof, size_t *offset)
{
    struct run run = { 0 };
    for (size_t at = 0; at < size; at++) {
        size_t start = at;
        while (at < size && isalpha((unsigned char)text[at]))
            at++;
        if (at == start)
            continue;
        int word = word_value(text + start, at - start);
        if (word < 0) {
            run.count = 0;
            continue;
        }
        run_add(&run, (unsigned)word, start);
        if (ends_in_phrase(&run, proof)) {
            *offset = run.starts[run.count - FEWEST_WORDS];
            return true;
        }
    }
    return false;
}
