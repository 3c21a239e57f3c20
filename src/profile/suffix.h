/* Whether a wildcard host reaches names that anyone can get, by the public suffix list. */
#pragma once

#include "base/error.h"
#include "profile/network.h"

/* The list's two sections, made at build time. Each rule ends in a NUL, and the last is empty. */
extern const char icann_suffixes[], private_suffixes[];

/* Refuses a grant such as *.co.uk, which is as wide as *.com. */
int suffix_vet(const struct network_grant *grant, struct error *err);
/* What to tell the user of a grant such as *.github.io, for the caller to free; or NULL. */
char *suffix_warning(const struct network_grant *grant);
