/* Passing a request to a port of a sandbox. */
#include <errno.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "helpers/http/calls.h"
#include "helpers/http/relay.h"

static bool is_credential(const char *name, const char *value)
{
    static const char *const names[] = { "X-Access-Token", "E2B-Traffic-Access-Token",
                                         "E2b-Sandbox-Id", "E2b-Sandbox-Port" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return holds_server_key(name, value);
}

/* Development servers refuse a Host that they do not know, so a client can choose another. */
static void mask_host(const struct exchange *exchange, struct http_head *head)
{
    const char *mask =
        json_field(json_object_get(exchange->box->asked, "network"), "maskRequestHost");
    if (!mask || !*mask || strpbrk(mask, "\r\n"))
        return;
    const char *port = strstr(mask, "${PORT}");
    AUTO_FREE char *host = port ? xformat("%.*s%u%s", (int)(port - mask), mask, exchange->port,
                                          port + strlen("${PORT}"))
                                : xstrdup(mask);
    /* Afresh, so that its name has the usual capital. */
    http_header_set(head, "Host", NULL);
    http_header_set(head, "Host", host);
}

static int begin_request(struct exchange *exchange)
{
    int pair[2];
    exchange->most_received = UINT64_MAX;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "cannot make a socket: %s",
                      strerror(errno));
    AUTO_CLOSE int theirs = pair[1];
    AUTO_ANSWER struct answer answer = { 0 };
    struct relay *relay = relay_keep(exchange, &(struct relay){ pair[0] });
    if (order_brief(exchange->box, REQUEST_PORT, exchange->port,
                    &(struct message_fds){ { theirs }, 1 }, &answer) < 0)
        return refuse_error(exchange, &answer.result.error);
    close_fd(&theirs);
    AUTO_HTTP_HEAD struct http_head head = relay_request(exchange, is_credential);
    mask_host(exchange, &head);
    relay_send_head(exchange, relay, &head);
    return 0;
}

static int take_body(struct exchange *exchange, const char *data, size_t size)
{
    relay_send_body(exchange, exchange->state, data, size);
    return 0;
}

const struct body_reader port_reader = { begin_request, take_body };

int answer_port(struct exchange *exchange)
{
    struct relay *relay = exchange->state;
    relay_end_body(exchange, relay);
    int status = relay_final_head(exchange, relay);
    if (status >= 0)
        return relay_reply(exchange, status)
                   ? 0
                   : refuse(exchange, MHD_HTTP_BAD_GATEWAY,
                            "the reply of port %u gives its length in two ways", exchange->port);
    if (relay->received.size)
        return refuse(exchange, MHD_HTTP_BAD_GATEWAY,
                      "port %u of the sandbox does not answer in HTTP", exchange->port);
    reply_json(exchange, MHD_HTTP_BAD_GATEWAY,
               json_pack("{si ss ss si}", "code", MHD_HTTP_BAD_GATEWAY, "message",
                         "The sandbox is running but port is not open", "sandboxId",
                         exchange->box->name.text, "port", exchange->port));
    return -1;
}
