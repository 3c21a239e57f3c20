#include "front/mcp/protocol.h"

#include <string.h>

#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "front/mcp/tools.h"

#define META "io.modelcontextprotocol/"

/* A revision is a date, so they compare as text. */
#define FIRST_WITHOUT_BATCHES "2025-06-18"
#define FIRST_STRUCTURED "2025-06-18"
#define FIRST_WITHOUT_NULL_ID "2025-11-25"
#define LAST_WITH_HANDSHAKE "2025-11-25"

static const char *const revisions[] = { "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
                                         "2024-11-05" };

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    UNSUPPORTED_REVISION = -32022,
};

static bool is_since(const char *revision, const char *first)
{
    return revision && strcmp(revision, first) >= 0;
}

static bool has_handshake(const char *revision)
{
    return !revision || strcmp(revision, LAST_WITH_HANDSHAKE) <= 0;
}

/* The string, unless a NUL in it would make it read as another. */
static const char *word_at(const json_t *object, const char *key)
{
    const char *word = json_field(object, key);
    return word && strlen(word) == json_string_length(json_object_get(object, key)) ? word : NULL;
}

static const char *revision_named(const char *name)
{
    for (size_t i = 0; name && i < ARRAY_LEN(revisions); i++)
        if (strcmp(name, revisions[i]) == 0)
            return revisions[i];
    return NULL;
}

static json_t *all_revisions(void)
{
    json_t *all = json_array();
    for (size_t i = 0; i < ARRAY_LEN(revisions); i++)
        json_array_append_new(all, json_string(revisions[i]));
    return all;
}

static json_t *server_info(void)
{
    return json_pack("{ss ss}", "name", "cordon", "version", CORDON_VERSION);
}

static json_t *failure(const struct peer *peer, json_t *id, int code, const char *text)
{
    AUTO_FREE char *masked = secret_mask(text);
    if (!id && !is_since(peer->latest, FIRST_WITHOUT_NULL_ID))
        id = json_null();
    return json_pack("{ss sO* s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", json_text(masked));
}

static void refuse(const struct peer *peer, struct message *message, int code, const char *text)
{
    message->reply = failure(peer, message->id, code, text);
}

static json_t *success(const struct message *request, json_t *result)
{
    if (!has_handshake(request->revision)) {
        json_auto_t *additions = json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                           META "serverInfo", server_info());
        json_object_update_recursive(result, additions);
    }
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", request->id, "result", result);
}

/* Marks a result as not cacheable: it describes this operator's grants to this server. */
static json_t *uncached(const struct message *request, json_t *result)
{
    if (!has_handshake(request->revision))
        json_object_update_new(result, json_pack("{si ss}", "ttlMs", 0, "cacheScope", "private"));
    return success(request, result);
}

static json_t *introduction(const struct peer *peer)
{
    return json_pack("{s{s{}} so}", "capabilities", "tools", "instructions",
                     json_text(peer->instructions));
}

static void initialize(struct peer *peer, struct message *message, json_t *params)
{
    const char *wanted = word_at(params, "protocolVersion"), *known = revision_named(wanted);
    if (!wanted) {
        refuse(peer, message, INVALID_PARAMS, "initialize needs a protocolVersion");
        return;
    }
    peer->agreed = known && has_handshake(known) ? known : LAST_WITH_HANDSHAKE;
    peer->latest = message->revision = peer->agreed;
    json_t *result = introduction(peer);
    json_object_update_new(
        result, json_pack("{ss so}", "protocolVersion", peer->agreed, "serverInfo", server_info()));
    message->reply = success(message, result);
}

static void ping(struct peer *peer, struct message *message, json_t *params)
{
    (void)peer;
    (void)params;
    message->reply = success(message, json_object());
}

static void discover(struct peer *peer, struct message *message, json_t *params)
{
    (void)params;
    json_t *result = introduction(peer);
    json_object_set_new(result, "supportedVersions", all_revisions());
    message->reply = uncached(message, result);
}

/* Nothing here ever changes, so a subscription is to nothing, and is over at once. */
static void listen_to_nothing(struct peer *peer, struct message *message, json_t *params)
{
    (void)peer;
    (void)params;
    message->preface = json_pack("{ss ss s{s{sO} s{}}}", "jsonrpc", "2.0", "method",
                                 "notifications/subscriptions/acknowledged", "params", "_meta",
                                 META "subscriptionId", message->id, "notifications");
    message->reply =
        success(message, json_pack("{s{sO}}", "_meta", META "subscriptionId", message->id));
}

static void list_tools(struct peer *peer, struct message *message, json_t *params)
{
    if (json_field(params, "cursor"))
        refuse(peer, message, INVALID_PARAMS, "there is one page of tools, and no cursor");
    else
        message->reply = uncached(message, json_pack("{sO}", "tools", tools_described()));
}

static bool is_id(const json_t *value)
{
    return json_is_string(value) || json_is_integer(value);
}

static void call_tool(struct peer *peer, struct message *message, json_t *params)
{
    const char *name = word_at(params, "name");
    json_t *arguments = json_object_get(params, "arguments");
    json_t *token = json_object_get(json_object_get(params, "_meta"), "progressToken");
    if (arguments && !json_is_object(arguments) && !json_is_null(arguments)) {
        refuse(peer, message, INVALID_PARAMS, "the arguments must be an object");
    } else if (!name || !(message->tool = tool_named(name))) {
        AUTO_FREE char *text =
            xformat("there is no tool \"%.200s\"; see tools/list", name ? name : "");
        refuse(peer, message, INVALID_PARAMS, text);
    } else {
        message->arguments = json_is_object(arguments) ? json_incref(arguments) : json_object();
        message->progress_token = is_id(token) ? json_incref(token) : NULL;
    }
}

static const struct method {
    const char *name;
    void (*serve)(struct peer *peer, struct message *message, json_t *params);
    bool before_handshake, after_handshake, without_handshake;
} methods[] = {
    { "initialize", initialize, true, true, false },
    { "ping", ping, true, true, false },
    { "server/discover", discover, false, false, true },
    { "subscriptions/listen", listen_to_nothing, false, false, true },
    { "tools/list", list_tools, false, true, true },
    { "tools/call", call_tool, false, true, true },
};

static bool take_revision(struct peer *peer, struct message *message, const json_t *meta)
{
    const char *wanted = word_at(meta, META "protocolVersion");
    message->revision = wanted ? revision_named(wanted) : peer->agreed;
    if (wanted && !message->revision) {
        refuse(peer, message, UNSUPPORTED_REVISION, "this protocol version is not supported");
        json_object_set_new(
            json_object_get(message->reply, "error"), "data",
            json_pack("{so ss}", "supported", all_revisions(), "requested", wanted));
    } else if (!has_handshake(message->revision) &&
               !json_is_object(json_object_get(meta, META "clientCapabilities"))) {
        refuse(peer, message, INVALID_PARAMS, "_meta lacks " META "clientCapabilities");
    } else if (message->revision) {
        peer->latest = message->revision;
    }
    return !message->reply;
}

static void serve(struct peer *peer, struct message *message, const char *name, json_t *params)
{
    static const struct method unknown = { 0 };
    const struct method *method = &unknown;
    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (strcmp(name, methods[i].name) == 0)
            method = &methods[i];
    if (!take_revision(peer, message, json_object_get(params, "_meta")))
        return;
    if (!message->revision                 ? method->before_handshake
        : has_handshake(message->revision) ? method->after_handshake
                                           : method->without_handshake)
        method->serve(peer, message, params);
    else if (!message->revision && method->serve)
        refuse(peer, message, INVALID_PARAMS,
               "send initialize first, or name " META "protocolVersion in _meta");
    else
        refuse(peer, message, METHOD_NOT_FOUND, "there is no such method in this protocol version");
}

struct message protocol_read(struct peer *peer, json_t *value)
{
    json_t *id = json_object_get(value, "id"), *params = json_object_get(value, "params");
    const char *method = word_at(value, "method");
    struct message message = { .id = is_id(id) ? json_incref(id) : NULL };
    /* A response is ignored. This server sends no requests, and replying to it could loop. */
    if (!method && (json_object_get(value, "result") || json_object_get(value, "error")))
        return message;
    if (!method || !json_field_is(value, "jsonrpc", "2.0") || id != message.id)
        refuse(peer, &message, INVALID_REQUEST,
               "a request is an object with \"jsonrpc\": \"2.0\", a method, and an id that is a "
               "string or a whole number");
    else if (id && params && !json_is_object(params) && !json_is_null(params))
        refuse(peer, &message, INVALID_PARAMS, "params must be an object");
    else if (id)
        serve(peer, &message, method, params);
    else if (strcmp(method, "notifications/cancelled") == 0)
        message.cancelled = json_incref(json_object_get(params, "requestId"));
    return message;
}

void message_free(struct message *message)
{
    json_t *values[] = { message->preface, message->reply,     message->cancelled,
                         message->id,      message->arguments, message->progress_token };
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        json_decref(values[i]);
    *message = (struct message){ 0 };
}

bool protocol_is_batch(const struct peer *peer, const json_t *value)
{
    return json_array_size(value) && peer->agreed && !is_since(peer->agreed, FIRST_WITHOUT_BATCHES);
}

json_t *protocol_unreadable(const struct peer *peer, const struct error *err)
{
    return failure(peer, NULL, PARSE_ERROR, err->text);
}

json_t *protocol_answer(const struct message *call, json_t *result)
{
    if (!is_since(call->revision, FIRST_STRUCTURED))
        json_object_del(result, "structuredContent");
    return success(call, result);
}

json_t *protocol_progress(const struct message *call, json_int_t seconds)
{
    return json_pack("{ss ss s{sO sI}}", "jsonrpc", "2.0", "method", "notifications/progress",
                     "params", "progressToken", call->progress_token, "progress", seconds);
}
