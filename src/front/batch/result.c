#include "front/batch/result.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "api/sandbox.h"
#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "front/batch/metadata.h"

#define MOST_LINES ((json_int_t)1 << 36)
#define END "}\n"

json_t *result_without_job(json_t *id)
{
    return json_pack("{ss sO?}", "schema", RESULT_SCHEMA, "id", id);
}

void result_set_error(json_t *result, const struct batch_line *line, const struct error *why)
{
    AUTO_FREE char *sentence = error_sentence(why);
    AUTO_FREE char *masked = secret_mask(sentence);
    AUTO_FREE char *text = xformat("line %" PRIu64 ": %s", line->number, masked);
    json_object_set_new(result, "error", json_text(text));
    json_object_set_new(result, "code", json_string(error_code_name(why->code)));
}

static enum ending ending_of(const json_t *result)
{
    const json_t *outcome = json_object_get(json_object_get(result, "record"), "outcome");
    const json_t *status = json_object_get(result, "status");
    if (json_object_get(result, "error") || !status)
        return ENDING_ERROR;
    if (json_field_is(outcome, "status", "limit"))
        return ENDING_LIMIT;
    return json_integer_value(status) ? ENDING_FAILED : ENDING_SUCCEEDED;
}

struct answered_line result_write(json_t *result, const struct batch_line *line,
                                  struct buffer *text)
{
    struct answered_line answer = { line->number, digest_of(line->text, line->size),
                                    ending_of(result) };
    json_object_set_new(result, "line", json_integer((json_int_t)line->number));
    json_object_set_new(result, "line_sha256", json_string(digest_hex(answer.digest).text));
    json_write_line(result, text);
    text->size -= strlen(END);
    metadata_copy(line->text, line->size, text);
    buffer_add_text(text, END);
    return answer;
}

json_t *result_read(const char *text, size_t size, struct answered_line *answer)
{
    json_auto_t *result = metadata_load_rest(text, size, JSON_ALLOW_NUL, NULL);
    json_int_t number = json_count(result, "line");
    const char *digest = json_field(result, "line_sha256");
    *answer = (struct answered_line){ .number = (uint64_t)number, .ending = ending_of(result) };
    bool is_result = json_field_is(result, "schema", RESULT_SCHEMA) && number > 0 &&
                     number < MOST_LINES && digest && digest_parse_hex(digest, &answer->digest);
    return is_result ? json_incref(result) : NULL;
}

/* After a power cut, what had not reached the disk may read as NULs. */
bool result_is_torn(const char *text, size_t size)
{
    static const char start[] = "{\"schema\": \"" RESULT_SCHEMA "\"";
    while (size && !text[size - 1])
        size--;
    return memcmp(text, start, MIN(size, strlen(start))) == 0;
}
