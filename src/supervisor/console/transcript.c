#include "supervisor/console/transcript.h"

#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/secrets/secrets.h"

/* Far more than the tail, so that a key whose end lies in the tail is seen from its start. */
#define RECENT ((size_t)16 << 10)

/* The limits are not watched while a log that is a pipe is full. */
#define LOG_PATIENCE_MS 1000

void transcript_start(struct transcript *transcript, int log_fd)
{
    *transcript = (struct transcript){ .log_fd = log_fd, .log_filter = { .mode = FILTER_PLAIN } };
    hasher_start(&transcript->hasher);
}

static void write_log(struct transcript *transcript, const struct buffer *text)
{
    if (!transcript->log_failure &&
        write_patiently(transcript->log_fd, text->data, text->size, LOG_PATIENCE_MS) < 0)
        transcript->log_failure = errno;
}

/* Control codes go first: one in the middle of a credential would hide it from the masker. */
static void add_to_log(struct transcript *transcript, const char *data, size_t size)
{
    AUTO_BUFFER struct buffer plain = { 0 }, masked = { 0 };
    if (!transcript->log_masker)
        transcript->log_masker = secret_masker_new();
    terminal_filter_add(&transcript->log_filter, data, size, &plain);
    secret_masker_add(transcript->log_masker, buffer_text(&plain), plain.size, &masked);
    write_log(transcript, &masked);
}

void transcript_add(struct transcript *transcript, const char *data, size_t size)
{
    transcript->bytes += size;
    hasher_add(&transcript->hasher, data, size);
    size_t kept = size > RECENT ? RECENT : size;
    if (kept < size || transcript->recent.size > 2 * RECENT)
        buffer_drop(&transcript->recent, transcript->recent.size - (kept < size ? 0 : RECENT));
    buffer_add(&transcript->recent, data + size - kept, kept);
    transcript->keeps_whole &= transcript->bytes <= TRANSCRIPT_LONGEST_WHOLE;
    if (transcript->keeps_whole)
        buffer_add(&transcript->whole, data, size);
    else
        buffer_free(&transcript->whole);
    if (transcript->log_fd >= 0)
        add_to_log(transcript, data, size);
}

void transcript_finish(struct transcript *transcript)
{
    if (!transcript->log_masker)
        return;
    AUTO_BUFFER struct buffer rest = { 0 };
    secret_masker_finish(transcript->log_masker, &rest);
    transcript->log_masker = NULL;
    write_log(transcript, &rest);
}

char *transcript_tail(const struct transcript *transcript)
{
    AUTO_BUFFER struct buffer plain = { 0 };
    struct terminal_filter filter = { .mode = FILTER_PLAIN };
    terminal_filter_add(&filter, transcript->recent.data, transcript->recent.size, &plain);
    terminal_filter_finish(&filter, &plain);
    AUTO_FREE char *masked = secret_mask(buffer_text(&plain));
    size_t length = strlen(masked);
    const char *tail = masked + (length > TRANSCRIPT_TAIL ? length - TRANSCRIPT_TAIL : 0);
    while ((*tail & 0xc0) == 0x80)
        tail++;
    return xstrdup(tail);
}

/* Returns whether that changed anything. */
static bool mask(const struct buffer *text, struct buffer *masked)
{
    struct secret_masker *masker = secret_masker_new();
    secret_masker_add(masker, buffer_text(text), text->size, masked);
    secret_masker_finish(masker, masked);
    return masked->size != text->size ||
           memcmp(buffer_text(masked), buffer_text(text), text->size) != 0;
}

/* A credential may lie inside a control code, or have one in its middle. */
void transcript_take_whole(struct transcript *transcript, struct buffer *whole)
{
    AUTO_BUFFER struct buffer lines = { 0 }, plain = { 0 }, masked = { 0 };
    struct terminal_filter filter = { .mode = FILTER_PLAIN };
    buffer_add(&lines, transcript->whole.data, transcript->whole.size);
    for (size_t i = 0; i < lines.size; i++)
        if (!lines.data[i])
            lines.data[i] = '\n';
    bool has_credential = mask(&lines, &masked);
    buffer_free(&masked);
    terminal_filter_add(&filter, lines.data, lines.size, &plain);
    terminal_filter_finish(&filter, &plain);
    buffer_free(&lines);
    has_credential |= mask(&plain, &masked);
    struct buffer *chosen = has_credential ? &masked : &transcript->whole;
    *whole = *chosen;
    *chosen = (struct buffer){ 0 };
}

void transcript_free(struct transcript *transcript)
{
    buffer_free(&transcript->whole);
    transcript_finish(transcript);
    buffer_free(&transcript->recent);
}
