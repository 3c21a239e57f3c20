/* The Model Context Protocol's messages, in the revisions that begin with a handshake and in those
 * where each request names its own. It decides, and does no input or output. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

struct peer {
    const char *instructions;
    const char *agreed; /* the revision of the handshake, or NULL */
    const char *latest; /* that of its last request, or NULL */
};

/* It owns its JSON values, each of which may be NULL. */
struct message {
    json_t *preface, *reply; /* to send now, in this order */
    json_t *cancelled;       /* the id of a request */
    const struct tool *tool; /* to call; then protocol_answer() makes the reply */
    json_t *id, *arguments, *progress_token;
    const char *revision;
};

/* Reads one JSON-RPC message. */
struct message protocol_read(struct peer *peer, json_t *value);
void message_free(struct message *message);
/* Whether this is an array of messages, which only the oldest revisions allow. */
bool protocol_is_batch(const struct peer *peer, const json_t *value);

/* The caller owns what these return. */
json_t *protocol_unreadable(const struct peer *peer, const struct error *err);
/* Takes the tool's result. */
json_t *protocol_answer(const struct message *call, json_t *result);
json_t *protocol_progress(const struct message *call, json_int_t seconds);
