/* The holder of one minted secret. It outlives a killed supervisor, to revoke what it minted.
 *
 *     cordon-mint ID NAME TTL_MS MINT...
 */
#pragma once

#include <stdint.h>

#include "supervisor/network/secret_value.h"

/* It sends one answer there. When the other end closes, it revokes and exits. */
#define HOLDER_LIFELINE_FD 3
#define HOLDER_NOTE_FD 4

struct holder_answer {
    uint64_t minted_ms; /* on the steady clock */
    char trouble[128];  /* what the mint command did wrong, or empty */
    size_t size;
    char value[SECRET_READ_BYTES];
};
