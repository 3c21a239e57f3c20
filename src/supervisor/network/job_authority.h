/* Makes the certificate authority that one job trusts, and that its broker signs with. */
#pragma once

#include "base/buffer.h"

/* Both are in DER. */
struct job_authority {
    struct buffer certificate, key;
};

#define AUTO_JOB_AUTHORITY __attribute__((cleanup(job_authority_free)))

void job_authority_make(struct job_authority *authority);
/* Wipes the key too. */
void job_authority_free(struct job_authority *authority);
