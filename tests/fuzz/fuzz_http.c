/* A job's requests and a server's replies, divided by a byte 0xff and cut anywhere. Whatever
 * reaches the server is granted, and the secret never reaches the job. */
#include <string.h>
#include <sys/param.h>

#include "fuzz.h"
#include "helpers/egress/exchange.h"
#include "supervisor/network/paths.h"

#define SECRET "s3cret"

static void check_requests(const struct buffer *sent)
{
    struct http_body body = { 0 };
    bool is_content;
    for (size_t at = 0; at < sent->size;) {
        AUTO_HTTP_HEAD struct http_head head = { 0 };
        bool is_head = body.state == BODY_ENDED;
        ssize_t taken = is_head
                            ? http_head_read(sent->data + at, sent->size - at, &head)
                            : http_body_read(&body, sent->data + at, sent->size - at, &is_content);
        REQUIRE(taken > 0);
        at += (size_t)taken;
        if (!is_head)
            continue;
        size_t hosts;
        REQUIRE(http_body_start(&head, true, &body) && strcmp(head.parts[0], "DELETE") != 0);
        REQUIRE(strncasecmp(http_header(&head, "Host", &hosts), "a.test", 6) == 0 && hosts == 1);
        REQUIRE(target_within(head.parts[1], "/v1"));
    }
}

static void feed(struct exchange *exchange, bool from_job, const uint8_t *data, size_t size,
                 size_t step, struct buffer *out)
{
    AUTO_BUFFER struct buffer in = { 0 };
    for (size_t at = 0; at < size; at += step) {
        buffer_add(&in, data + at, MIN(step, size - at));
        if (from_job)
            exchange_from_job(exchange, &in, out);
        else
            exchange_from_server(exchange, &in, at + step >= size, out);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *divide = memchr(data, 0xff, size);
    size_t asked = divide ? (size_t)(divide - data) : size, step = size % 61 + 1;
    struct rules rules = { 0 };
    struct network_grant *grant = &VECTOR_ADD(&rules.all)->grant;
    grant->host = xstrdup("a.test");
    strings_add(&grant->methods, "GET");
    strings_add(&grant->methods, "POST");
    strings_add(&grant->paths, "/v1");
    *VECTOR_ADD(&rules.secrets) =
        (struct brokered_secret){ xstrdup("A"), xstrdup("a.test"), xstrdup("PLACE"),
                                  xstrdup(SECRET), .port = 443 };
    *VECTOR_ADD(&rules.secrets) =
        (struct brokered_secret){ xstrdup("A"),    xstrdup("a.test"),       xstrdup("PLACE"),
                                  xstrdup(SECRET), .query = xstrdup("key"), .port = 443 };
    struct route routes[] = { { &rules, "a.test", 443, rules_treatment(&rules, "a.test", 443),
                                true },
                              { &rules, "a.test", 5432, { .granted = true }, false } };
    for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
        AUTO_BUFFER struct buffer sent = { 0 }, received = { 0 };
        struct exchange exchange = { .route = &routes[i] };
        feed(&exchange, true, data, asked, step, &sent);
        if (divide && sent.size)
            feed(&exchange, false, divide + 1, size - asked - 1, step, &received);
        if (routes[i].inside_tls) {
            check_requests(&sent);
            REQUIRE(!memmem(buffer_text(&received), received.size, SECRET, strlen(SECRET)));
        }
        exchange_free(&exchange);
    }
    rules_free(&rules);
    return 0;
}
