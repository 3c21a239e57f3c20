/* No rule but a private key's crosses a line's end, so whole lines can go out at once. A line too
 * long to wait for goes out in parts that overlap by more than any rule needs. */
#include <string.h>

#include "base/secrets/secrets.h"
#include "base/secrets/spans.h"

#define PIECE 32768
#define LONGEST_WAIT 16384
#define OVERLAP 4096
#define CONTEXT 512

struct secret_masker {
    struct buffer pending;
    size_t done;              /* of `pending`: already written, and kept as context for the rest */
    struct secret_span begun; /* what that context still has of a credential, if it has a rule */
    bool failed; /* a part could not be searched, and a private key may have begun in it */
};

struct secret_masker *secret_masker_new(void)
{
    return xcalloc(1, sizeof(struct secret_masker));
}

/* A lone CR ends no line here, since a value is judged by the text around it up to a newline. */
static size_t line_start(const char *text, size_t size)
{
    while (size && text[size - 1] != '\n')
        size--;
    return size;
}

/* How far the pending text can be written, whatever follows it. */
static size_t settled_size(const struct buffer *pending, const struct secret_spans *spans)
{
    size_t cut = line_start(pending->data, pending->size);
    if (pending->size - cut > LONGEST_WAIT)
        cut = pending->size - OVERLAP;
    if (spans->unsettled < cut)
        cut = spans->unsettled;
    VECTOR_EACH (span, &spans->found)
        if (span->start < cut && span->end > cut)
            return span->start;
    return cut;
}

static void write_up_to(struct secret_masker *masker, const struct secret_spans *spans, size_t cut,
                        struct buffer *out)
{
    const char *text = buffer_text(&masker->pending);
    VECTOR_EACH (span, &spans->found) {
        if (span->end <= masker->done || span->start >= cut)
            continue;
        if (span->start > masker->done)
            buffer_add(out, text + masker->done, span->start - masker->done);
        secret_add_mask(out, span->rule->kind);
        masker->done = span->end;
    }
    if (cut > masker->done) {
        buffer_add(out, text + masker->done, cut - masker->done);
        masker->done = cut;
    }
}

/* Drops the middle of a very long credential, to bound the memory held. It would be masked anyway,
 * and the rules need only its two ends. */
static void shorten_long_span(struct secret_masker *masker, const struct secret_spans *spans)
{
    struct buffer *pending = &masker->pending;
    VECTOR_EACH (span, &spans->found) {
        if (span->end <= masker->done || span->end - span->start <= LONGEST_WAIT)
            continue;
        size_t from = span->start + OVERLAP, to = span->end - OVERLAP;
        memmove(pending->data + from, pending->data + to, pending->size - to + 1);
        pending->size -= to - from;
        return;
    }
}

/* Drops written text but for some context. If that cuts a credential, `begun` remembers it, since
 * its second half alone could be mistaken for something else. */
static void forget_written(struct secret_masker *masker, const struct secret_spans *spans)
{
    size_t forgotten = line_start(masker->pending.data, masker->done);
    if (masker->done - forgotten > CONTEXT)
        forgotten = masker->done - CONTEXT;
    if (!forgotten)
        return;
    masker->begun = (struct secret_span){ 0 };
    VECTOR_EACH (span, &spans->found)
        if (span->start < forgotten && span->end > forgotten && span->end <= masker->done)
            masker->begun = (struct secret_span){ span->rule, 0, span->end - forgotten };
    buffer_drop(&masker->pending, forgotten);
    masker->done -= forgotten;
}

static void write_settled(struct secret_masker *masker, bool is_last, struct buffer *out)
{
    const struct buffer *pending = &masker->pending;
    struct secret_spans spans =
        secret_spans_resume(buffer_text(pending), pending->size, masker->begun);
    masker->failed = secret_spans_unchecked(&spans);
    if (masker->failed) {
        secret_add_mask(out, secret_unchecked.kind);
    } else if (is_last) {
        write_up_to(masker, &spans, pending->size, out);
    } else {
        write_up_to(masker, &spans, settled_size(pending, &spans), out);
        shorten_long_span(masker, &spans);
        forget_written(masker, &spans);
    }
    free(spans.found.items);
}

void secret_masker_add(struct secret_masker *masker, const char *data, size_t size,
                       struct buffer *out)
{
    for (size_t piece; size && !masker->failed; data += piece, size -= piece) {
        piece = size < PIECE ? size : PIECE;
        buffer_add(&masker->pending, data, piece);
        if (line_start(data, piece) || masker->pending.size > PIECE)
            write_settled(masker, false, out);
    }
}

void secret_masker_finish(struct secret_masker *masker, struct buffer *out)
{
    if (!masker->failed)
        write_settled(masker, true, out);
    buffer_free(&masker->pending);
    free(masker);
}
