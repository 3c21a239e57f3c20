/* What earlier releases put into one destination, so that a later one may replace it. It is kept
 * in the state folder, where no job can write. Losing it only makes the gate hold more. */
#pragma once

#include <stdbool.h>

#include "base/formats/digest.h"
#include "base/host/state.h"

struct ledger {
    const struct state *state;
    struct digest_text name;
    bool loaded;
    VECTOR(struct digest) known; /* sorted */
    VECTOR(struct digest) added;
};

void ledger_start(struct ledger *ledger, const struct state *state, const char *destination);
/* `content` is the digest of a file's bytes or a link's target. */
bool ledger_has(struct ledger *ledger, const char *path, const struct digest *content);
void ledger_add(struct ledger *ledger, const char *path, const struct digest *content);
/* For a destination that is gone. */
void ledger_forget(const struct state *state, const char *destination);
/* Stores what was added, and frees the ledger. */
int ledger_finish(struct ledger *ledger, struct error *err);
