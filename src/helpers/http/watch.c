/* Watching a folder: as a stream, or as a watcher that the client asks again and again. */
#include <errno.h>

#include "base/formats/json_text.h"
#include "helpers/http/calls.h"
#include "helpers/http/entries.h"

#define MOST_EVENTS_AT_ONCE 500

struct watcher {
    struct token id;
    struct call call;
    struct buffer output[2];
    json_t *events; /* those that nobody has taken yet */
    bool includes_entries;
};

static void watcher_close(void *state)
{
    struct watcher *watcher = state;
    call_close(&watcher->call);
    buffer_free(&watcher->output[0]);
    buffer_free(&watcher->output[1]);
    json_decref(watcher->events);
}

/* As call_step(). */
static int advance(struct watcher *watcher, struct call_wait wait)
{
    size_t known = json_array_size(watcher->events);
    int result = call_step(&watcher->call, wait, watcher->output);
    watcher->output[1].size = 0;
    if (!entries_take(&watcher->output[0], watcher->events))
        return -1;
    for (size_t i = known; !watcher->includes_entries && i < json_array_size(watcher->events); i++)
        json_object_del(json_array_get(watcher->events, i), "entry");
    return result;
}

static int start(struct exchange *exchange, struct watcher *watcher)
{
    const json_t *request = exchange->json;
    *watcher = (struct watcher){ token_new(), NO_CALL, .events = json_array(),
                                 .includes_entries =
                                     json_is_true(json_object_get(request, "includeEntry")) };
    if (need_type(exchange, request, "path", JSON_STRING) < 0)
        return -1;
    AUTO_FREE char *path = path_for(exchange, json_field(request, "path"));
    AUTO_STRINGS struct strings more = { 0 };
    strings_add(&more, json_is_true(json_object_get(request, "recursive")) ? "all" : "one");
    if (!path || file_start(exchange, "watch", path, &more, &watcher->call) < 0)
        return -1;
    while (!json_array_size(watcher->events) && !call_is_done(&watcher->call))
        if (advance(watcher, (struct call_wait){ exchange->client_fd, -1 }) < 0)
            return refuse(exchange, MHD_HTTP_BAD_REQUEST, CLIENT_LEFT);
    if (json_array_remove(watcher->events, 0) == 0)
        return 0;
    AUTO_FREE char *doing = xformat("watch %s", path);
    if (file_finish(exchange, &watcher->call, NULL, doing, watcher->events) < 0)
        return -1;
    return refuse(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "the watch ended as it began");
}

static const char *why_it_ended(const struct call *call)
{
    return call_lost_sandbox(call) ? "The sandbox was not found: it has ended"
           : call->answer.result.outcome.exit_code == EOVERFLOW
               ? "the watch has ended, since changes came faster than they were read"
               : "the watch was ended in the sandbox";
}

static int pass_events(struct exchange *exchange, struct buffer *piece)
{
    struct watcher *watcher = exchange->state;
    int result = json_array_size(watcher->events)
                     ? 1
                     : advance(watcher, (struct call_wait){ exchange->client_fd, KEEPALIVE_MS });
    size_t index;
    json_t *event;
    json_array_foreach (watcher->events, index, event)
        stream_add(piece, json_pack("{sO}", "filesystem", event));
    json_array_clear(watcher->events);
    if (!result)
        stream_add(piece, json_pack("{s{}}", "keepalive"));
    if (result < 0 || !call_is_done(&watcher->call))
        return result < 0 ? -1 : 1;
    stream_end(piece,
               call_lost_sandbox(&watcher->call) ? MHD_HTTP_BAD_GATEWAY
                                                 : MHD_HTTP_INTERNAL_SERVER_ERROR,
               why_it_ended(&watcher->call));
    return 0;
}

int answer_watch(struct exchange *exchange)
{
    if (start(exchange, exchange_keep(exchange, sizeof(struct watcher), watcher_close)) < 0)
        return -1;
    stream_add(&exchange->piece, json_pack("{s{}}", "start"));
    return reply_stream(exchange, MHD_HTTP_OK, STREAM_TYPE, MHD_SIZE_UNKNOWN, pass_events);
}

static void watcher_free(struct watcher *watcher)
{
    watcher_close(watcher);
    free(watcher);
}

int answer_watcher_create(struct exchange *exchange)
{
    struct watcher *watcher = xcalloc(1, sizeof(*watcher));
    if (start(exchange, watcher) < 0) {
        watcher_free(watcher);
        return -1;
    }
    HOLD(&server.lock);
    *VECTOR_ADD(&exchange->box->watchers) = watcher;
    return reply_json(exchange, MHD_HTTP_OK, json_pack("{ss}", "watcherId", watcher->id.text));
}

/* Takes it out of the list, so that no other request uses it meanwhile. */
static struct watcher *take_watcher(struct exchange *exchange)
{
    struct hosted *box = exchange->box;
    HOLD(&server.lock);
    VECTOR_EACH (each, &box->watchers) {
        struct watcher *watcher = *each;
        if (json_field_is(exchange->json, "watcherId", watcher->id.text)) {
            *each = box->watchers.items[--box->watchers.count];
            return watcher;
        }
    }
    reply_refusal(exchange, MHD_HTTP_NOT_FOUND,
                  "the sandbox has no such watcher, or another request is reading it");
    return NULL;
}

int answer_watcher_events(struct exchange *exchange)
{
    struct watcher *watcher = take_watcher(exchange);
    if (!watcher)
        return -1;
    while (json_array_size(watcher->events) < MOST_EVENTS_AT_ONCE &&
           advance(watcher, (struct call_wait){ -1, 0 }) > 0)
        continue;
    if (!json_array_size(watcher->events) && call_is_done(&watcher->call)) {
        reply_refusal(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", why_it_ended(&watcher->call));
        watcher_free(watcher);
        return -1;
    }
    reply_json(exchange, MHD_HTTP_OK, json_pack("{sO}", "events", watcher->events));
    json_array_clear(watcher->events);
    HOLD(&server.lock);
    *VECTOR_ADD(&exchange->box->watchers) = watcher;
    return 0;
}

int answer_watcher_remove(struct exchange *exchange)
{
    struct watcher *watcher = take_watcher(exchange);
    if (!watcher)
        return -1;
    watcher_free(watcher);
    return reply_json(exchange, MHD_HTTP_OK, json_object());
}

void watchers_free(struct hosted *box)
{
    VECTOR_EACH (watcher, &box->watchers)
        watcher_free(*watcher);
    free(box->watchers.items);
}
