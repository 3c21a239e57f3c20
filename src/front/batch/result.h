/* A line's result, as schemas/result.schema.json describes it. */
#pragma once

#include <jansson.h>

#include "base/formats/digest.h"
#include "front/batch/reader.h"

/* The key, in a result's record, of the terms of its batch. */
#define RESULT_TERMS "batch_terms"

enum ending {
    ENDING_ERROR, /* the line was bad, or cordon could not do all of its part */
    ENDING_SUCCEEDED,
    ENDING_FAILED,
    ENDING_LIMIT,
    ENDING_COUNT,
};

/* Which line a result answers, and how. */
struct answered_line {
    uint64_t number;
    struct digest digest; /* of the line's text */
    enum ending ending;
};

/* For a line that has no job's result. `id` may be NULL. The caller owns it. */
json_t *result_without_job(json_t *id);
void result_set_error(json_t *result, const struct batch_line *line, const struct error *why);
/* Ties the result to its line, gives it that line's metadata, and appends it to `text`. */
struct answered_line result_write(json_t *result, const struct batch_line *line,
                                  struct buffer *text);
/* NULL if the text is no result. The caller owns it. */
json_t *result_read(const char *text, size_t size, struct answered_line *answer);
/* Whether the text could be the start of a result whose writing was cut short. */
bool result_is_torn(const char *text, size_t size);
