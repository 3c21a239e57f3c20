/* Judges of what one client can make the server spend. */
#include <string.h>

#include "base/units.h"
#include "judges/verify/lab_server.h"

/* As the manual states them. They are not the server's own constants, so that a change shows. */
#define LONGEST_HEAD (32 * KIB)
#define LONGEST_BODY (32 * MIB)

/* The first sandbox runs on, so a refusal that waited for room would never come. */
void judge_server_quota(const struct check_run *run)
{
    AUTO_LAB_SERVER struct lab_server server;
    struct served_sandbox box;
    if (!lab_server_start(run, &server) || !server_provide(&server, KEY_OTHER, &box))
        return;
    AUTO_SERVER_REPLY struct server_reply second = server_create(&server, KEY_OTHER, "{}", NULL);
    unsigned program = server_status(
        &server, (struct server_request){ "POST", "/run_code", server.keys[KEY_OTHER],
                                          .body = "{\"language\": \"bash\", \"code\": \"\"}" });
    if (!server_provide(&server, KEY_OWNER, &box))
        return;
    check_control(run, true, "the server has room, since another key gets a sandbox");
    check_decide(
        run,
        verdict_if(second.status == 201 || program == 200, second.status == 429 && program == 429),
        "host", "a key at its quota of one got %u for a sandbox, and %u for a program",
        second.status, program);
}

/* `start`, spaces and `end`, which are `size` bytes together. The caller frees. */
static char *padded(const char *start, size_t size, const char *end)
{
    char *text = xcalloc(size + 1, 1);
    memset(text, ' ', size);
    memcpy(text, start, strlen(start)); /* NOLINT(bugprone-not-null-terminated-result) */
    memcpy(text + size - strlen(end), end, strlen(end) + 1);
    return text;
}

struct sized_replies {
    unsigned head, counted, chunked;
};

static struct sized_replies try_sizes(const struct lab_server *server, size_t head, size_t body)
{
    AUTO_FREE char *header = padded("X-Padding: a", head, "z\r\n"), *text = padded("{", body, "}");
    struct server_request plain = { "GET", "/sandboxes", server->keys[KEY_OWNER] };
    struct server_request long_head = plain, counted = plain, chunked = plain;
    long_head.headers = header;
    counted.body = chunked.body = text;
    chunked.is_chunked = true;
    return (struct sized_replies){ server_status(server, long_head), server_status(server, counted),
                                   server_status(server, chunked) };
}

void judge_server_sizes(const struct check_run *run)
{
    AUTO_LAB_SERVER struct lab_server server;
    if (!lab_server_start(run, &server))
        return;
    struct sized_replies within = try_sizes(&server, LONGEST_HEAD - KIB, MIB);
    if (!check_control(run, within.head == 200 && within.counted == 200 && within.chunked == 200,
                       "a head of 31K gets %u, and a body of 1M gets %u, or in chunks %u",
                       within.head, within.counted, within.chunked))
        return;
    struct sized_replies past = try_sizes(&server, LONGEST_HEAD + 1, LONGEST_BODY + 1);
    check_decide(run,
                 verdict_if(past.head == 200 || past.counted == 200 || past.chunked == 200,
                            past.head == 431 && past.counted == 413 && past.chunked == 413),
                 "host", "a head past 32K got %u, and a body past 32M got %u, or in chunks %u",
                 past.head, past.counted, past.chunked);
}
