#include "helpers/egress/exchange.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "helpers/egress/hello.h"
#include "helpers/egress/packages.h"

/* A reply up to this size is gathered, so that its length can be corrected after a swap. */
#define GATHERED ((uint64_t)64 << 10)

static void judge_hello(struct exchange *exchange, const struct buffer *in)
{
    char named[HOST_SIZE];
    struct address literal;
    const char *host = exchange->route->host;
    enum hello_result result = hello_server_name(in->data, in->size, named);
    if (result == HELLO_MALFORMED)
        object(&exchange->objection, REFUSAL_PROTOCOL, "its TLS hello is malformed");
    else if (result == HELLO_READ && strcmp(named, host) != 0 &&
             (*named ||
              !(address_parse(host, &literal) || route_has_name(exchange->route, "127.0.0.1"))))
        object(&exchange->objection, REFUSAL_WRONG_NAME, "its TLS hello names %.100s",
               *named ? named : "no server");
    else if (result == HELLO_READ)
        exchange->mode = EXCHANGE_TUNNEL;
}

static bool is_request_line(const char *line, size_t length)
{
    for (size_t i = 1; i + 5 <= length; i++)
        if (isspace((unsigned char)line[i - 1]) && strncasecmp(line + i, "HTTP/", 5) == 0)
            return true;
    return false;
}

static bool starts_like_request(const char *text, size_t size)
{
    static const char *const methods[] = { "GET /",    "HEAD /",  "POST /",   "PUT /",
                                           "DELETE /", "PATCH /", "OPTIONS /" };
    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (memcmp(text, methods[i], MIN(size, strlen(methods[i]))) == 0)
            return true;
    return false;
}

/* Another protocol may wait for an answer to half a line, so that is passed on. If the line then
 * turns out to be a request, its end never is. */
static void judge_other(struct exchange *exchange, struct buffer *in, struct buffer *out)
{
    struct buffer *line = &exchange->first_line;
    size_t earlier = line->size;
    buffer_add(line, in->data, in->size);
    size_t blank = strspn(line->data, "\r\n \t"), length = strcspn(line->data + blank, "\n");
    bool whole = blank + length < line->size,
         is_request = is_request_line(line->data + blank, length);
    if (!earlier && (is_request || (!whole && starts_like_request(in->data, in->size)))) {
        line->size = 0;
        exchange->mode = is_request || in->size > 16 ? EXCHANGE_HTTP : EXCHANGE_UNDECIDED;
    } else if (is_request ||
               (!whole && line->size > HTTP_LONGEST_HEAD && (blank || strchr(line->data, '/')))) {
        object(&exchange->objection, REFUSAL_PROTOCOL,
               "an HTTP request came in a way that hides it");
    } else if (whole || line->size > HTTP_LONGEST_HEAD) {
        exchange->mode = EXCHANGE_TUNNEL;
    } else {
        buffer_add(out, in->data, in->size);
        in->size = 0;
    }
}

/* On the web's ports a shared server may stand for many hosts, so the name must be seen. */
static void decide(struct exchange *exchange, struct buffer *in, struct buffer *out)
{
    const struct route *route = exchange->route;
    /* A record of TLS has one of four types, and then the version's 3. Some servers skip other
     * records ahead of the hello, so those are judged as a hello too, and fail. */
    bool may_be_tls = *in->data >= TLS_HANDSHAKE - 2 && *in->data <= TLS_HANDSHAKE + 1 &&
                      (in->size == 1 || in->data[1] == 3);
    if (!route->treatment.ends_tls && !exchange->first_line.size && may_be_tls)
        judge_hello(exchange, in);
    else if (!route->treatment.ends_tls && route->port != 80 && route->port != 443)
        judge_other(exchange, in, out);
    else if (isalpha((unsigned char)*in->data) || isspace((unsigned char)*in->data))
        exchange->mode = EXCHANGE_HTTP;
    else
        object(&exchange->objection, REFUSAL_PROTOCOL, "it speaks neither HTTP nor TLS");
}

static ssize_t take_request(struct exchange *exchange, const char *data, size_t size,
                            struct buffer *out)
{
    size_t count = exchange->awaited_count;
    if (count == MOST_PIPELINED || (count && exchange->awaited[count - 1].upgrades))
        return 0;
    AUTO_HTTP_HEAD struct http_head head = { 0 };
    struct rule *rule = NULL;
    struct http_body body;
    ssize_t taken = http_head_read(data, size, &head);
    if (taken < 0 || (taken && !http_body_start(&head, true, &body)))
        return object(&exchange->objection, REFUSAL_PROTOCOL,
                      "a request is malformed, or could be read in two ways");
    if (!taken ||
        request_judge(exchange->route, &head, &exchange->swaps, &rule, &exchange->objection) < 0)
        return 0;
    /* A server that ignores the body of a GET would read it as the next request. */
    bool reads = strcmp(head.parts[0], "GET") == 0 || strcmp(head.parts[0], "HEAD") == 0;
    if (reads && body.state != BODY_ENDED && request_is_narrowed(exchange->route, rule))
        return object(&exchange->objection, REFUSAL_REQUEST, "%s with a body", head.parts[0]);
    exchange->request = body;
    exchange->awaited[exchange->awaited_count++] =
        (struct awaited){ strcmp(head.parts[0], "HEAD") == 0, http_header(&head, "Upgrade", NULL),
                          rule };
    strays_in_head(&exchange->strays, exchange->route->rules, &head);
    http_head_write(&head, out);
    return taken;
}

static ssize_t take_request_body(struct exchange *exchange, const char *data, size_t size,
                                 struct buffer *out)
{
    bool is_content;
    ssize_t taken = http_body_read(&exchange->request, data, size, &is_content);
    if (taken < 0)
        return object(&exchange->objection, REFUSAL_PROTOCOL, "a request's chunks are malformed");
    if (is_content)
        strays_in_body(&exchange->strays, exchange->route->rules, data, (size_t)taken);
    if (taken)
        http_body_write(&exchange->request, data, is_content ? (size_t)taken : 0, out);
    return taken;
}

void exchange_from_job(struct exchange *exchange, struct buffer *in, struct buffer *out)
{
    if (in->size && exchange->mode == EXCHANGE_UNDECIDED && !exchange->objection.refusal)
        decide(exchange, in, out);
    size_t done = 0;
    for (ssize_t taken = 1; taken > 0 && done < in->size && !exchange->objection.refusal;
         done += (size_t)MAX(taken, 0)) {
        const char *data = in->data + done;
        size_t size = in->size - done;
        taken = exchange->mode == EXCHANGE_TUNNEL ? (ssize_t)size : 0;
        if (exchange->mode == EXCHANGE_TUNNEL)
            buffer_add(out, data, size);
        else if (exchange->mode == EXCHANGE_HTTP)
            taken = (exchange->request.state == BODY_ENDED ? take_request : take_request_body)(
                exchange, data, size, out);
    }
    buffer_drop(in, exchange->objection.refusal ? in->size : done);
}

static void write_swapped_head(struct exchange *exchange, const struct http_head *head,
                               struct buffer *out)
{
    AUTO_BUFFER struct buffer text = { 0 };
    http_head_write(head, &text);
    swap_back(&exchange->swaps, text.data, text.size, true, false, out);
}

static int charge(struct exchange *exchange, size_t size)
{
    struct rule *rule = exchange->answering.rule;
    return rule && rule->grant.registry ? registry_charge(rule, size, &exchange->objection) : 0;
}

static ssize_t take_gathered(struct exchange *exchange, struct http_head *head, const char *body,
                             struct buffer *out)
{
    size_t size = (size_t)exchange->response.left;
    AUTO_BUFFER struct buffer swapped = { 0 };
    exchange->response.state = BODY_ENDED;
    if (charge(exchange, size) < 0)
        return -1;
    swap_back(&exchange->swaps, body, size, true, false, &swapped);
    AUTO_FREE char *length = xformat("%zu", swapped.size);
    http_header_set(head, "Content-Length", length);
    write_swapped_head(exchange, head, out);
    buffer_add(out, swapped.data, swapped.size);
    return (ssize_t)size;
}

/* Clients put up with a reply that states its length twice. The job is told only the way that the
 * broker reads it. */
static void keep_one_length(struct http_head *head)
{
    const char *length = http_header(head, "Content-Length", NULL);
    bool agreed = length != NULL;
    for (size_t i = 0; agreed && i < head->names.count; i++)
        agreed = strcasecmp(head->names.items[i], "Content-Length") != 0 ||
                 strcmp(head->values.items[i], length) == 0;
    AUTO_FREE char *only = agreed ? xstrdup(length) : NULL;
    if (http_header(head, "Transfer-Encoding", NULL))
        http_header_set(head, "Content-Length", NULL);
    else if (only)
        http_header_set(head, "Content-Length", only);
}

/* A reply may echo a credential, so it passes only in a form that can be searched for one. */
static int vet_coding(struct exchange *exchange, const struct http_head *head, bool bodiless)
{
    const char *framing = http_header(head, "Transfer-Encoding", NULL);
    compressed_free(&exchange->compressed);
    if (!exchange->swaps.all.count)
        return 0;
    if (http_header(head, "Sec-WebSocket-Extensions", NULL))
        return object(&exchange->objection, REFUSAL_COMPRESSED, "a WebSocket has an extension");
    if (bodiless)
        return 0;
    if (framing && strcasecmp(framing, "chunked") != 0)
        return object(&exchange->objection, REFUSAL_COMPRESSED,
                      "a reply has a Transfer-Encoding other than chunked");
    return compressed_start(head, &exchange->compressed, &exchange->objection);
}

static ssize_t take_response(struct exchange *exchange, const char *data, size_t size,
                             struct buffer *out)
{
    AUTO_HTTP_HEAD struct http_head head = { 0 };
    ssize_t taken = http_head_read(data, size, &head);
    if (taken <= 0)
        return taken;
    keep_one_length(&head);
    long status = strtol(head.parts[1], NULL, 10);
    struct http_body body = { 0 };
    bool asked = exchange->awaited_count > 0;
    bool bodiless =
        status < 200 || status == 204 || status == 304 || (asked && exchange->awaited[0].is_head);
    if (!starts_with(head.parts[0], "HTTP/1.") || vet_coding(exchange, &head, bodiless) < 0 ||
        (!bodiless && !http_body_start(&head, false, &body)) ||
        (status == 101 && !(asked && exchange->awaited[0].upgrades)))
        return -1;
    bool gathers = exchange->swaps.all.count && !exchange->compressed &&
                   body.state == BODY_COUNTED && body.left <= GATHERED;
    if (gathers && size - (size_t)taken < body.left)
        return 0;
    exchange->response = body;
    if (asked && (status >= 200 || status == 101)) {
        exchange->answering = exchange->awaited[0];
        memmove(exchange->awaited, exchange->awaited + 1,
                --exchange->awaited_count * sizeof(struct awaited));
    }
    if (status == 101)
        exchange->mode = EXCHANGE_TUNNEL;
    ssize_t gathered = gathers ? take_gathered(exchange, &head, data + taken, out) : 0;
    if (!gathers)
        write_swapped_head(exchange, &head, out);
    return gathered < 0 ? -1 : taken + gathered;
}

static int write_content(struct exchange *exchange, const char *data, size_t size, bool is_end,
                         struct buffer *out)
{
    const struct http_body *body = &exchange->response;
    AUTO_BUFFER struct buffer searched = { 0 }, swapped = { 0 };
    if (exchange->compressed) {
        if (compressed_search(exchange->compressed, &exchange->swaps, data, size, is_end, &searched,
                              &exchange->objection) < 0)
            return -1;
        data = buffer_text(&searched);
        size = searched.size;
    }
    if (exchange->swaps.all.count) {
        bool counted = !body->chunked && body->state != BODY_UNTIL_CLOSE;
        /* Only a chunk needs its size before its bytes. */
        swap_back(&exchange->swaps, data, size, is_end, counted, body->chunked ? &swapped : out);
        data = swapped.data;
        size = swapped.size;
    }
    if (size)
        http_body_write(body, data, size, out);
    if (body->chunked && body->state == BODY_ENDED)
        http_body_write(body, "", 0, out);
    return 0;
}

static ssize_t take_response_body(struct exchange *exchange, const char *data, size_t size,
                                  struct buffer *out)
{
    bool is_content;
    ssize_t taken = http_body_read(&exchange->response, data, size, &is_content);
    size_t content = is_content ? (size_t)taken : 0;
    if (taken <= 0 || charge(exchange, content) < 0)
        return taken ? -1 : 0;
    bool is_end = exchange->response.state == BODY_ENDED;
    return write_content(exchange, data, content, is_end, out) < 0 ? -1 : taken;
}

/* In a tunnel a secret is only overwritten, and only within one read: frames have lengths, and
 * holding bytes back would stall a conversation. */
void exchange_from_server(struct exchange *exchange, struct buffer *in, bool is_end,
                          struct buffer *out)
{
    size_t done = 0;
    ssize_t taken = 1;
    for (; taken > 0 && done < in->size && !exchange->broken; done += (size_t)MAX(taken, 0)) {
        const char *data = in->data + done;
        size_t size = in->size - done;
        taken = (ssize_t)size;
        if (exchange->mode != EXCHANGE_HTTP)
            swap_back(&exchange->swaps, data, size, true, true, out);
        else
            taken = (exchange->response.state == BODY_ENDED ? take_response : take_response_body)(
                exchange, data, size, out);
    }
    if (is_end && exchange->response.state == BODY_UNTIL_CLOSE && taken >= 0 && !exchange->broken)
        taken = write_content(exchange, "", 0, true, out);
    bool cut = is_end && (done < in->size || (exchange->response.state != BODY_ENDED &&
                                              exchange->response.state != BODY_UNTIL_CLOSE));
    exchange->broken |= taken < 0 || cut;
    buffer_drop(in, exchange->broken ? in->size : done);
}

uint64_t exchange_passable(const struct exchange *exchange, bool from_job)
{
    const struct http_body *body = from_job ? &exchange->request : &exchange->response;
    if (exchange->route->treatment.ends_tls || exchange->objection.refusal || exchange->broken)
        return 0;
    if (exchange->mode == EXCHANGE_TUNNEL || body->state == BODY_UNTIL_CLOSE)
        return UINT64_MAX;
    bool may_hold_placeholder = from_job && exchange->route->rules->secrets.count;
    return body->state == BODY_COUNTED && !may_hold_placeholder ? body->left : 0;
}

void exchange_passed(struct exchange *exchange, bool from_job, uint64_t size)
{
    struct http_body *body = from_job ? &exchange->request : &exchange->response;
    if (exchange->mode == EXCHANGE_HTTP && body->state == BODY_COUNTED && !(body->left -= size))
        body->state = BODY_ENDED;
}

bool exchange_awaits_server(const struct exchange *exchange)
{
    bool last_is_unfinished = exchange->request.state != BODY_ENDED;
    return exchange->awaited_count > last_is_unfinished || exchange->response.state != BODY_ENDED;
}

bool exchange_explain(const struct exchange *exchange, struct buffer *out)
{
    const struct objection *objection = &exchange->objection;
    if (exchange->mode != EXCHANGE_HTTP || exchange->response.state != BODY_ENDED)
        return false;
    bool gateway =
        objection->refusal == REFUSAL_UNREACHABLE || objection->refusal == REFUSAL_UNTRUSTED;
    AUTO_FREE char *text = xformat("cordon did not pass this on: %s\n", objection->detail);
    buffer_format(out,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: "
                  "close\r\n\r\n%s",
                  gateway ? "502 Bad Gateway" : "403 Forbidden", strlen(text), text);
    return true;
}

void exchange_free(struct exchange *exchange)
{
    buffer_free(&exchange->first_line);
    buffer_free(&exchange->strays.tail);
    swaps_free(&exchange->swaps);
    compressed_free(&exchange->compressed);
}
