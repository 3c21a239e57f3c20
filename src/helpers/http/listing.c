/* Showing a key its own sandboxes. */
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "helpers/http/replicas.h"

#define PAGE_SIZE 100

struct listed {
    char place[64]; /* sorts by the start, and serves as a page's token */
    const struct hosted *box;
    json_t *info; /* in its place, for another replica's */
};

struct page {
    VECTOR(struct listed) all;
    bool has_more;
};

struct filter {
    uint32_t key;
    json_t *metadata;
    const char *template;
    bool running, paused;
    uint64_t started_after_ms;
};

/* Under the lock. The copy is deep, since jansson's values are written out by one thread at a time.
 */
static json_t *info_json(const struct hosted *box)
{
    const uint64_t *limits = box->limits.of;
    json_t *info = json_deep_copy(box->asked);
    json_object_del(info, "idempotencyKey");
    json_object_update_new(
        info, json_pack("{ss ss ss ss ss ss ss sI sI sI s[]}", "sandboxID", box->name.text, "alias",
                        json_field(box->asked, "templateID"), "clientID", "cordon", "envdVersion",
                        ENVD_VERSION, "startedAt", clock_timestamp(box->started_ms).text, "endAt",
                        clock_timestamp(box->ends_ms).text, "state",
                        box->state == HOSTED_PAUSED ? "paused" : "running", "cpuCount",
                        (json_int_t)howmany(limits[LIMIT_CPUS], 1000), "memoryMB",
                        (json_int_t)(limits[LIMIT_MEMORY] / MIB), "diskSizeMB",
                        (json_int_t)(limits[LIMIT_DISK] / MIB), "volumeMounts"));
    return info;
}

int answer_info(struct exchange *exchange)
{
    if (exchange_find_sandbox(exchange) < 0)
        return -1;
    HOLD(&server.lock);
    json_t *info = info_json(exchange->box);
    json_object_update_new(info, connection_json(exchange->box));
    return reply_json(exchange, MHD_HTTP_OK, info);
}

static bool parse_time(const char *text, uint64_t *wall_ms)
{
    struct tm parts = { 0 };
    char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;
    if (!rest || !(rest = strptime(rest, "%z", &parts)) || *rest || fraction >= 1)
        return false;
    long offset = parts.tm_gmtoff;
    time_t seconds = timegm(&parts) - offset;
    *wall_ms = seconds < 0 ? 0 : (uint64_t)seconds * 1000 + (uint64_t)(fraction * 1000 + 0.5);
    return true;
}

static int read_filter(struct exchange *exchange, struct filter *filter)
{
    const char *metadata = exchange_query(exchange, "metadata"),
               *state = exchange_query(exchange, "state");
    const char *after = exchange_query(exchange, "startedAfter");
    bool is_second = starts_with(exchange->path, "/v2/");
    *filter = (struct filter){ exchange->key, parse_metadata_filter(metadata ? metadata : ""),
                               exchange_query(exchange, "template"),
                               !state || !*state || strstr(state, "running"),
                               is_second && (!state || !*state || strstr(state, "paused")) };
    if (!filter->metadata)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST,
                      "metadata must have the form key=value&key=value");
    if (after && !parse_time(after, &filter->started_after_ms))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST,
                      "startedAfter must be a time such as 2027-01-05T10:00:00Z");
    return 0;
}

static bool passes(const struct filter *filter, const struct hosted *box)
{
    const char *key;
    const json_t *value;
    if (box->key != filter->key || box->is_for_run || box->started_ms < filter->started_after_ms ||
        !(box->state == HOSTED_RUNNING ? filter->running
                                       : box->state == HOSTED_PAUSED && filter->paused) ||
        (filter->template && !json_field_is(box->asked, "templateID", filter->template)))
        return false;
    json_object_foreach (filter->metadata, key, value)
        if (!json_equal(value, json_object_get(json_object_get(box->asked, "metadata"), key)))
            return false;
    return true;
}

static int compare_places(const void *first, const void *second)
{
    return strcmp(((const struct listed *)first)->place, ((const struct listed *)second)->place);
}

static struct listed place_at(uint64_t started_ms, const char *name)
{
    struct listed listed = { "" };
    snprintf(listed.place, sizeof(listed.place), "%014llu-%.40s", (unsigned long long)started_ms,
             name);
    return listed;
}

/* Each replica gives its own page for the same request, and the first of them all make this one. */
static bool add_page(void *context, const struct http_head *head, const json_t *entries)
{
    struct page *page = context;
    size_t index;
    json_t *info;
    page->has_more |= http_header(head, "X-Next-Token", NULL) != NULL;
    json_array_foreach (entries, index, info) {
        const char *name = json_field_or(info, "sandboxID", "");
        uint64_t started_ms;
        if (!sandbox_name_valid(name) ||
            !parse_time(json_field_or(info, "startedAt", ""), &started_ms))
            return false;
        struct listed listed = place_at(started_ms, name);
        listed.info = json_incref(info);
        *VECTOR_ADD(&page->all) = listed;
    }
    return json_is_array(entries);
}

static void reply_page(struct exchange *exchange, const struct filter *filter, struct page *page)
{
    const char *limit = exchange_query(exchange, "limit"),
               *token = exchange_query(exchange, "nextToken");
    const char *order = exchange_query(exchange, "order");
    int direction = order && strcmp(order, "asc") == 0 ? 1 : -1;
    size_t most = limit                                 ? MAX(strtoull(limit, NULL, 10), 1)
                  : starts_with(exchange->path, "/v2/") ? PAGE_SIZE
                                                        : SIZE_MAX;
    HOLD(&server.lock);
    VECTOR_EACH (each, &server.sandboxes) {
        struct listed listed = place_at((*each)->started_ms, (*each)->name.text);
        listed.box = *each;
        if (passes(filter, *each) &&
            (!token || !*token ||
             (direction > 0 ? strcmp(listed.place, token) > 0 : strcmp(listed.place, token) < 0)))
            *VECTOR_ADD(&page->all) = listed;
    }
    VECTOR_SORT(&page->all, compare_places);
    json_t *entries = json_array();
    const struct listed *last = NULL;
    for (size_t i = 0; i < MIN(page->all.count, most); i++) {
        last = &page->all.items[direction > 0 ? i : page->all.count - 1 - i];
        json_array_append_new(entries, last->box ? info_json(last->box) : json_incref(last->info));
    }
    reply_json(exchange, MHD_HTTP_OK, entries);
    if (last && (page->has_more || page->all.count > most))
        MHD_add_response_header(exchange->response, "X-Next-Token", last->place);
}

int answer_list(struct exchange *exchange)
{
    struct filter filter;
    struct page page = { 0 };
    int missing =
        read_filter(exchange, &filter) < 0 ? -1 : replicas_gather(exchange, add_page, &page);
    AUTO_FREE char *count = xformat("%d", missing);
    if (missing >= 0)
        reply_page(exchange, &filter, &page);
    if (missing > 0)
        MHD_add_response_header(exchange->response, "Cordon-Missing-Replicas", count);
    VECTOR_EACH (listed, &page.all)
        json_decref(listed->info);
    free(page.all.items);
    json_decref(filter.metadata);
    return missing < 0 ? -1 : 0;
}
