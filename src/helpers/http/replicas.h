/* Requests between replicas. Each is the client's own, with its credentials, so the replica that
 * gets it judges it as any other. None is sent on a second time. For a server that is alone, all of
 * this finds no other replica. */
#pragma once

#include "helpers/http/relay.h"

/* replicas.c */
void replicas_list(struct peer_list *list);
/* Sends the head. Returns 100 once that replica has admitted the request, and then the body may
 * follow; or the status of its refusal, whose head the relay has; or -1, with the reason. */
int replica_ask(struct exchange *exchange, replica_name name, const struct http_head *head,
                struct relay *relay, enum peer_state *state);
void replica_tell_admitted(const struct exchange *exchange);
/* Has `answer` run here, or on the first replica that has room for a new sandbox. With
 * `may_repeat`, a replica that dies before its reply counts as full. */
int answer_where_room_is(struct exchange *exchange, int (*answer)(struct exchange *exchange),
                         bool may_repeat);
/* Asks all the others, and gives `take` each reply. Returns how many replicas that may be alive
 * gave none that it accepts; or refuses. */
int replicas_gather(struct exchange *exchange,
                    bool (*take)(void *context, const struct http_head *head, const json_t *body),
                    void *context);

/* forward.c. Both give the exchange a route that passes all of it on. The first returns 1 if so,
 * and 0 if no other replica that is alive has the sandbox; or it refuses. `sandbox` may be NULL. */
int forward_to_owner(struct exchange *exchange, const char *sandbox);
bool forward_to_whoever_admits(struct exchange *exchange);
