/* Looking for secrets in a compressed reply. What passes is the server's own bytes, since a client
 * may keep them as they are and check their hash. Each block waits until all that it inflates to
 * has been searched. No I/O. */
#pragma once

#include "helpers/egress/http.h"
#include "helpers/egress/swap.h"
#include "supervisor/network/protocol.h"

struct compressed;

/* Has the request ask for no coding that cannot be searched; without `gzip_too`, for none at all.
 */
void compressed_restrict(struct http_head *request, bool gzip_too);
/* Sets `*body` if the reply is compressed. -1 if that is in a way that cannot be searched. */
int compressed_start(const struct http_head *reply, struct compressed **body,
                     struct objection *objection);
/* Takes the next content, and adds to `out` what is now known to hold none of the real values. -1
 * if the body holds one, or cannot be inflated. */
int compressed_search(struct compressed *body, const struct swaps *swaps, const char *data,
                      size_t size, bool is_end, struct buffer *out, struct objection *objection);
void compressed_free(struct compressed **body);
