/* What a job could print in a cell's place. Only known events come of it, each of which can be
 * written as JSON, and they are the same however the bytes are cut into reads. */
#include <string.h>
#include <sys/param.h>

#include "api/interpreter.h"
#include "base/cell.h"
#include "base/formats/json_text.h"
#include "base/frame.h"
#include "fuzz.h"

static void check_event(json_t *event)
{
    AUTO_BUFFER struct buffer line = { 0 };
    json_write_line(event, &line);
    if (json_field_is(event, "type", "error"))
        REQUIRE(json_object_size(event) == 4 && json_field(event, "name") &&
                json_field(event, "value") && json_field(event, "traceback"));
    else if (json_field_is(event, "type", "result"))
        REQUIRE(json_is_boolean(json_object_get(event, "is_main_result")));
    else if (json_field_is(event, "type", "number_of_executions"))
        REQUIRE(json_is_integer(json_object_get(event, "execution_count")));
    else
        REQUIRE(
            (json_field_is(event, "type", "stdout") || json_field_is(event, "type", "stderr")) &&
            json_field(event, "text") && json_object_del(event, "timestamp") == 0);
}

static json_t *read_in_pieces(const char *data, size_t size, size_t piece)
{
    struct interpreter_reader reader = { 0 };
    json_t *events = json_array(), *event;
    for (size_t at = 0; at < size; at += piece) {
        if (!interpreter_read(&reader, data + at, MIN(piece, size - at), events))
            break;
        REQUIRE(reader.unread.size < FRAME_HEADER + CELL_MOST_FRAME);
        REQUIRE(reader.cut[0].size < 4 && reader.cut[1].size < 4);
    }
    interpreter_reader_free(&reader);
    size_t index;
    json_array_foreach (events, index, event)
        check_event(event);
    return events;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *whole = read_in_pieces((const char *)data, size, size);
    json_auto_t *cut = read_in_pieces((const char *)data, size, 1 + size % 7);
    REQUIRE(json_equal(whole, cut));
    return 0;
}
