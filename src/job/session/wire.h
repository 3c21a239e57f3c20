/* What a keeper and its callers, which are all one user's, say on the session's socket. A
 * connection carries one request and its answer. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/un.h>

#include "base/message.h"
#include "boundary/feed.h"

#define SESSIONS_FOLDER "sessions"
/* A keeper may be older than its caller. Any change here needs the next number. */
#define WIRE_VERSION 1

enum request_kind {
    REQUEST_EXEC = 1, /* with stdin, stdout and maybe stderr; number: the timeout */
    REQUEST_SIGNAL,   /* while that runs, and with no details; number: the signal */
    REQUEST_LIMITS,
    REQUEST_NOTE_INPUTS,
    REQUEST_GET,
    REQUEST_STOP, /* number: whether it comes from a terminal */
};

/* Its first descriptor is a file of steps, the details. */
struct wire_request {
    uint32_t version, kind;
    uint64_t number;
};

enum detail {
    DETAIL_ARGUMENT = 1, /* first: as with all that name no other part */
    DETAIL_VARIABLE,
    DETAIL_FOLDER,
    DETAIL_PUT,   /* what a put copies, which the record shows in place of the command */
    DETAIL_INPUT, /* first: path; second: struct manifest_entry */
    DETAIL_PATH,
    DETAIL_DESTINATION,
    DETAIL_KEEP,
    DETAIL_REQUIRE,
    DETAIL_ALLOW, /* flags: enum finding_kind; first: the glob, or nothing */
};

struct wire_reply {
    enum {
        REPLY_ANSWER = 1, /* with a file of JSON */
        REPLY_NOTICE,     /* the same, with "notices" alone */
        REPLY_READING,
    } kind;
    uint64_t input_read;
};

/* By way of a descriptor, since the state folder's path may be longer than an address. */
struct sockaddr_un wire_address(int sessions_fd, const char *id);
/* Never waits. It takes `facts`, which may be NULL. */
int wire_reply(int fd, struct wire_reply reply, json_t *facts);
/* False once the keeper is gone. The caller owns `*facts`, which may be NULL. */
bool wire_receive(int fd, struct wire_reply *reply, json_t **facts);

/* {"status", "notices": []} */
json_t *answer_new(int status);
/* A notifier's receiver, whose context is an answer. It masks the text. */
void answer_add_notice(void *answer, const char *text);
