/* Reads an output as text. The syntax of markup is all ASCII, so any other wide character becomes
 * one meaningless byte. Browsers and XML parsers take UTF-16 that has no byte order mark, so a job
 * could hide a script that way. A file that may be such is inspected both ways. */
#pragma once

#include "helpers/inspect/inspect.h"

#define BLANKS " \t\n\r\f"

struct encoding {
    unsigned width; /* bytes to a character: 1, 2 or 4 */
    bool big_endian;
    unsigned mark; /* the size of the byte order mark */
};

extern const struct encoding plain_bytes;

struct encoding encoding_of(const struct subject *subject);
/* Changes it to the encoding that a simpler program would assume: one that needs a byte order mark
 * and does not know UTF-32. False if that is the same one. */
bool has_other_reading(struct encoding *encoding);

/* Calls `receive` with each piece until it answers false. False, with a finding, on failure. */
typedef bool text_receiver(void *context, const char *text, size_t size);
bool read_text(struct inspection *inspection, const struct subject *subject,
               struct encoding encoding, text_receiver *receive, void *context);

/* The head from its first character that is not blank. It holds until the next call. */
const char *text_opening(const struct subject *subject);
/* The same, after any XML declaration and comments. */
const char *markup_opening(const struct subject *subject);
/* Whether `text` starts with `<` and a tag of the list. */
bool opens_tag(const char *text, const char *list);
