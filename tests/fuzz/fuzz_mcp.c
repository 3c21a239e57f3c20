/* Whatever a client sends, each request gets exactly one of a reply and a call; and whatever a job
 * prints, a model sees a bounded piece of plain text. */
#include <string.h>

#include "base/formats/json_text.h"
#include "front/mcp/excerpt.h"
#include "front/mcp/lines.h"
#include "front/mcp/protocol.h"
#include "front/mcp/tools.h"
#include "fuzz.h"

#define MOST_SHOWN 64

static void check_reply(const json_t *reply)
{
    AUTO_BUFFER struct buffer line = { 0 };
    REQUIRE(!json_object_get(reply, "result") != !json_object_get(reply, "error"));
    json_write_line(reply, &line);
    REQUIRE(strchr(line.data, '\n') == line.data + line.size - 1);
}

static void check_message(struct peer *peer, json_t *value)
{
    struct message message = protocol_read(peer, value);
    struct error err = { 0 };
    uint64_t timeout = 1000;
    REQUIRE(!(message.reply && message.tool));
    if (message.id && !json_object_get(value, "result") && !json_object_get(value, "error"))
        REQUIRE(message.reply || message.tool);
    if (message.tool && arguments_check(message.tool, message.arguments, &err) == 0)
        arguments_timeout(message.arguments, 1000, &timeout, &err);
    REQUIRE(timeout >= 1 && timeout <= 1000);
    if (message.tool)
        message.reply = protocol_answer(&message, reply_of_error(&err));
    if (message.reply)
        check_reply(message.reply);
    message_free(&message);
}

static void take(void *peer, json_t *value, const struct error *err)
{
    json_auto_t *refusal = value ? NULL : protocol_unreadable(peer, err);
    if (!value)
        check_reply(refusal);
    else if (!protocol_is_batch(peer, value))
        check_message(peer, value);
    for (size_t i = 0; protocol_is_batch(peer, value) && i < json_array_size(value); i++)
        check_message(peer, json_array_get(value, i));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct peer peer = { .instructions = "" };
    struct lines lines = { 0 };
    lines_add(&lines, (const char *)data, size / 2, take, &peer);
    lines_add(&lines, (const char *)data + size / 2, size - size / 2, take, &peer);
    lines_add(&lines, "\n", 1, take, &peer);
    buffer_free(&lines.line);

    bool cut;
    AUTO_FREE char *shown = excerpt((const char *)data, size, MOST_SHOWN, &cut);
    REQUIRE(strlen(shown) < MOST_SHOWN + 64 && is_plain_text(shown, strlen(shown)));
    return 0;
}
