/* Images that declare more pixels than a viewer can hold. Only headers are read. */
#include <inttypes.h>
#include <sys/param.h>

#include "helpers/inspect/numbers.h"

/* A gibibyte at four bytes each, and more than any camera takes. */
#define MOST_PIXELS ((uint64_t)1 << 28)
/* Bounds the walk through segments, frames and pages. */
#define MOST_STEPS (1 << 20)

struct extent {
    uint64_t width, height;
};

static uint64_t pixels(struct extent extent)
{
    return MIN(extent.width, UINT32_MAX) * MIN(extent.height, UINT32_MAX);
}

static struct extent larger(struct extent first, struct extent second)
{
    return pixels(first) > pixels(second) ? first : second;
}

static struct extent measure_png(const struct subject *subject)
{
    /* Apple's variant has a chunk of its own before the header. */
    size_t at = subject_has(subject, 12, "CgBI", 4) ? 32 : 16;
    if (!subject_has(subject, at - 4, "IHDR", 4))
        return (struct extent){ 0 };
    return (struct extent){ big_at(subject, at, 4), big_at(subject, at + 4, 4) };
}

static uint64_t gif_palette_size(uint64_t flags)
{
    return flags & 0x80 ? (uint64_t)6 << (flags & 7) : 0;
}

/* Decoders grow the screen to fit a frame. */
static struct extent measure_gif(const struct subject *subject)
{
    struct extent most = { little_at(subject, 6, 2), little_at(subject, 8, 2) };
    uint64_t at = 13 + gif_palette_size(big_at(subject, 10, 1)), kind, length;
    for (int steps = 0;
         steps < MOST_STEPS && ((kind = big_at(subject, at, 1)) == '!' || kind == ',');
         steps++, at++) {
        if (kind == ',')
            most = larger(most, (struct extent){ little_at(subject, at + 5, 2),
                                                 little_at(subject, at + 7, 2) });
        at += kind == ',' ? 11 + gif_palette_size(big_at(subject, at + 9, 1)) : 2;
        for (; steps < MOST_STEPS && (length = big_at(subject, at, 1)); steps++)
            at += length + 1;
    }
    return most;
}

static struct extent measure_jpeg(const struct subject *subject)
{
    uint64_t at = 2;
    for (int steps = 0; steps < MOST_STEPS && at < subject->size; steps++) {
        uint64_t marker = big_at(subject, at, 2);
        if (marker == 0xffda)
            break;
        if (marker >> 4 == 0xffc && marker != 0xffc4 && marker != 0xffc8 && marker != 0xffcc)
            return (struct extent){ big_at(subject, at + 7, 2), big_at(subject, at + 5, 2) };
        bool has_length =
            marker >= 0xffc0 && marker < 0xffff && (marker < 0xffd0 || marker > 0xffd9);
        at += has_length ? 2 + big_at(subject, at + 2, 2) : 1;
    }
    return (struct extent){ 0 };
}

/* The size of the header tells a bitmap from text that starts with "BM". */
static struct extent measure_bmp(const struct subject *subject)
{
    uint64_t header = little_at(subject, 14, 4);
    if (header == 12)
        return (struct extent){ little_at(subject, 18, 2), little_at(subject, 20, 2) };
    if (header < 16 || header > 124)
        return (struct extent){ 0 };
    return (struct extent){ (uint64_t)llabs((int32_t)little_at(subject, 18, 4)),
                            (uint64_t)llabs((int32_t)little_at(subject, 22, 4)) };
}

/* Only the extended form has room for such a size; the others end at 16,384 a side. */
static struct extent measure_webp(const struct subject *subject)
{
    return (struct extent){ little_at(subject, 24, 3) + 1, little_at(subject, 27, 3) + 1 };
}

static struct extent measure_tiff(const struct subject *subject)
{
    bool big = *subject->head == 'M';
    size_t word = number_at(subject, 2, 2, big) == 43 ? 8 : 4, counter = word == 8 ? 8 : 2;
    struct extent most = { 0 };
    uint64_t at = number_at(subject, word, word, big);
    for (int steps = 0; at && steps < MOST_STEPS; steps++, at = number_at(subject, at, word, big)) {
        struct extent page = { 0 };
        uint64_t count = number_at(subject, at, counter, big);
        for (at += counter; count && steps < MOST_STEPS; count--, steps++, at += 4 + 2 * word) {
            uint64_t tag = number_at(subject, at, 2, big);
            if (tag != 256 && tag != 257)
                continue;
            uint64_t type = number_at(subject, at + 2, 2, big);
            uint64_t value = number_at(subject, at + 4 + word,
                                       type == 3    ? 2
                                       : type == 16 ? 8
                                                    : 4,
                                       big);
            uint64_t *side = tag == 256 ? &page.width : &page.height;
            *side = MAX(*side, value);
        }
        most = larger(most, page);
    }
    return most;
}

static const struct image_kind {
    size_t offset, size;
    const char *magic;
    struct extent (*measure)(const struct subject *subject);
} kinds[] = {
    { 0, 8, "\x89PNG\r\n\x1a\n", measure_png },
    { 0, 6, "GIF87a", measure_gif },
    { 0, 6, "GIF89a", measure_gif },
    { 0, 3, "\xff\xd8\xff", measure_jpeg },
    { 0, 2, "BM", measure_bmp },
    { 8, 8, "WEBPVP8X", measure_webp },
    { 0, 4, "II*\0", measure_tiff },
    { 0, 4, "MM\0*", measure_tiff },
    { 0, 4, "II+\0", measure_tiff },
    { 0, 4, "MM\0+", measure_tiff },
};

static const struct image_kind *kind_of(const struct subject *subject)
{
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (subject_has(subject, kinds[i].offset, kinds[i].magic, kinds[i].size))
            return &kinds[i];
    return NULL;
}

static bool claims(const struct subject *subject)
{
    return kind_of(subject) != NULL;
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    struct extent extent = kind_of(subject)->measure(subject);
    /* A file with a byte for every few pixels is large, and hides nothing. */
    if (pixels(extent) > MOST_PIXELS && pixels(extent) / 16 > subject->size)
        inspection_find(inspection, FINDING_BOMB, "an image of %" PRIu64 " by %" PRIu64 " pixels",
                        extent.width, extent.height);
}

const struct format format_image = { claims, inspect };
