/* Whether a wildcard host reaches names that anyone can get, by the public suffix list. */
#pragma once

#include "base/error.h"
#include "base/event.h"
#include "supervisor/plan/network.h"

/* The list's two sections, made at build time. Each rule ends in a NUL, and the last is empty. */
extern const char icann_suffixes[], private_suffixes[];

/* Refuses a grant such as *.co.uk, which is as wide as *.com. */
int suffix_vet(const struct network_grant *grant, struct error *err);
/* Tells of each grant such as *.github.io. */
void suffix_warn(const struct network_plan *network, const struct notifier *notifier);
