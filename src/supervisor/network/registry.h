/* --allow-registry: finds the registry that the caller's own client is configured for. */
#pragma once

#include "base/error.h"
#include "base/event.h"
#include "supervisor/network/provisions.h"
#include "supervisor/network/rules.h"

/* Adds a rule for each of its endpoints, and what configures the client inside the job. */
int registry_grant(const struct network_grant *grant, struct rules *rules,
                   struct provisions *provisions, const struct notifier *notifier, int cancel_fd,
                   struct error *err);
