/* Asking a keeper: what the functions of session.h share. */
#pragma once

#include "job/session/session.h"
#include "job/session/wire.h"

/* Where a request's details are written. */
struct feed request_details(void);
/* Connects and asks, and closes `details`. `streams` may be NULL. Returns the connection. The
 * error's code is ESRCH if the session is not running. */
int request_send(const struct session *session, struct wire_request request, struct feed *details,
                 const struct message_fds *streams, struct error *err);
/* Waits for the answer. The console may be NULL. */
json_t *request_await(const struct session *session, int fd, struct console *console,
                      struct error *err);
/* Both, for a request that has no streams. */
json_t *request_ask(const struct session *session, enum request_kind kind, struct feed *details,
                    struct error *err);
