/* --allow-registry: has cordon-registry find the registries that the caller's own clients use.
 *
 * The helper reads rules_save() on its stdin. On REGISTRY_SOCKET_FD it answers with the same form,
 * and "variables", "files" (base64 by path), "trusted" (PEM), "notices" and maybe "error". It stops
 * early if that socket closes. It has the caller's rights, since it runs the clients and reads
 * their tokens. */
#pragma once

#include "base/error.h"
#include "base/event.h"
#include "supervisor/network/provisions.h"
#include "supervisor/network/rules.h"

#define REGISTRY_SOCKET_FD 3

/* Replaces each rule that has a registry and no host with a rule for each of that registry's
 * endpoints, and adds what configures its client inside the job. The clients get `variables`. */
int registries_look_up(struct rules *rules, const struct strings *variables,
                       struct provisions *provisions, const struct notifier *notifier,
                       int cancel_fd, struct error *err);
