/* The routes that are cordon's own. schemas/openapi.json describes them. */
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "helpers/http/replicas.h"

extern const char openapi_text[];

int answer_health(struct exchange *exchange)
{
    bool is_draining = server.is_draining;
    return reply_json(exchange, is_draining ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                      json_pack("{ss}", "status", is_draining ? "draining" : "ok"));
}

int answer_openapi(struct exchange *exchange)
{
    return reply_bytes(exchange, MHD_HTTP_OK, "application/json",
                       &(struct buffer){ (char *)openapi_text, strlen(openapi_text) });
}

static void add_family(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_format(out, "# HELP cordon_%s %s\n# TYPE cordon_%s %s\n", name, help, name, type);
}

/* These are totals of this server alone, which name no sandbox and no key. */
int answer_metrics(struct exchange *exchange)
{
    struct counters *counters = &server.counters;
    AUTO_BUFFER struct buffer text = { 0 };
    size_t connections = connections_count(), paused = 0;
    struct peer_list replicas;
    replicas_list(&replicas);
    HOLD(&server.lock);
    VECTOR_EACH (box, &server.sandboxes)
        paused += (*box)->state == HOSTED_PAUSED;
    const struct {
        const char *name, *help;
        unsigned long long value;
    } rows[] = {
        { "sandboxes", "Sandboxes that are starting, running, paused or ending.", server.used },
        { "sandboxes_paused", "Sandboxes that are paused.", paused },
        { "sandboxes_capacity", "The most sandboxes at once.", server.capacity },
        { "connections", "Open connections.", connections },
        { "replicas", "Replicas that answer, this one too.", replicas.count + 1 },
        { "draining", "1 once the server is stopping.", server.is_draining },
        { "sandboxes_created_total", "Sandboxes that were started.", counters->created },
        { "sandboxes_refused_total", "Sandboxes refused at the capacity or a quota.",
          counters->refused },
        { "sandboxes_unproved_total", "Sandboxes that ended and were not proved gone.",
          counters->unproved },
        { "commands_total", "Commands and cells that were started.", counters->commands },
        { "runs_total", "Programs run for POST /run_code.", counters->runs },
        { "files_held_total", "Files that the gate held.", counters->held },
        { "forwards_total", "Requests that were sent to another replica.", counters->forwards },
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        add_family(&text, rows[i].name, strstr(rows[i].name, "_total") ? "counter" : "gauge",
                   rows[i].help);
        buffer_format(&text, "cordon_%s %llu\n", rows[i].name, rows[i].value);
    }
    add_family(&text, "replies_total", "counter", "Replies, by the class of their status.");
    for (size_t class = 1; class < ARRAY_LEN(counters->replies); class ++)
        buffer_format(&text, "cordon_replies_total{class=\"%zuxx\"} %llu\n", class,
                      (unsigned long long)counters->replies[class]);
    return reply_bytes(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4", &text);
}

/* One that is ending has its record in a moment. */
static bool still_runs(const struct exchange *exchange)
{
    HOLD(&server.lock);
    for (;;) {
        const struct hosted *found = NULL;
        VECTOR_EACH (box, &server.sandboxes)
            if ((*box)->key == exchange->key && strcmp((*box)->name.text, exchange->parameter) == 0)
                found = *box;
        if (!found || found->state != HOSTED_ENDING)
            return found;
        pthread_cond_wait(&server.changed, &server.lock);
    }
}

static json_t *read_record(struct exchange *exchange, bool runs)
{
    struct server_order order = { runs ? ORDER_RECORD_SO_FAR : ORDER_RECORD, exchange->key };
    struct order_answer answer;
    AUTO_BUFFER struct buffer text = { 0 };
    replica_name replica;
    if (!parse_sandbox_name(exchange->parameter, &order.id, &replica) ||
        replica != server.replica) {
        reply_refusal(exchange, MHD_HTTP_NOT_FOUND, "you have no record of a sandbox %.40s",
                      exchange->parameter);
        return NULL;
    }
    AUTO_CLOSE int fd = order_send(order, NULL, NULL, &answer);
    json_t *record = fd < 0 || read_all(fd, MOST_BUFFERED, &text) < 0
                         ? NULL
                         : json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (fd < 0)
        refuse_error(exchange, &answer.error);
    else if (!record)
        reply_refusal(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "the record cannot be read");
    return record;
}

int answer_record(struct exchange *exchange)
{
    json_t *record = read_record(exchange, still_runs(exchange));
    return record ? reply_json(exchange, MHD_HTTP_OK, record) : -1;
}

int answer_cleanup(struct exchange *exchange)
{
    if (still_runs(exchange))
        return refuse(exchange, MHD_HTTP_CONFLICT,
                      "the sandbox still runs; it has its proof once it is killed");
    json_auto_t *record = read_record(exchange, false);
    return record
               ? reply_json(exchange, MHD_HTTP_OK, json_incref(json_object_get(record, "cleanup")))
               : -1;
}
