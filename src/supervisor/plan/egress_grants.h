/* Adding the grants that reach outside to a draft: hosts, registries, secrets and authorities.
 * Profiles and flags both come through here. Each `why` may be NULL. */
#pragma once

#include "base/formats/tree.h"
#include "supervisor/plan/draft.h"

/* Ends with NULL. */
extern const char *const registry_names[];

/* Reads HOST[:PORT] or *.DOMAIN[:PORT]. `*port` is left alone where there is none. The caller
 * frees; NULL on error. */
char *host_pattern(const char *word, uint16_t *port, struct error *err);

/* Reads NAME@HOST[:PORT], with ,header=NAME or ,query=NAME. The caller frees, also on error. */
int secret_word_read(const char *word, struct secret_grant *secret, struct error *err);

/* Each vets a grant, and moves it into the plan. After an error it is still the caller's. */
int draft_network(struct plan *plan, struct network_grant *grant, const char *why,
                  struct error *err);
int draft_secret(struct plan *plan, struct secret_grant *secret, const char *why,
                 struct error *err);

/* The same from one word, as a flag has it. */
int draft_host_word(struct plan *plan, const char *word, const char *why, struct error *err);
int draft_private_word(struct plan *plan, const char *word, const char *why, struct error *err);
int draft_registry_word(struct plan *plan, const char *word, const char *why, struct error *err);
int draft_secret_word(struct plan *plan, const char *word, const char *why, struct error *err);
int draft_authority(struct plan *plan, const char *path, const char *why, struct error *err);

/* Reads a profile's `network`, `secrets` and `ca`. */
int egress_grants_read(const struct node *root, struct plan *plan, struct error *err);
/* Resolves their files, and grants each secret's host. The inputs and mounts are settled. */
int egress_grants_settle(struct plan *plan, struct error *err);
/* Refuses commands that would run on this machine without the caller's consent. */
int egress_grants_vet_commands(const struct plan *plan, struct error *err);

/* An argument list as a shell would take it. The caller frees. */
RETURNS_MEMORY char *command_text(const struct strings *words);

/* narrow.c: leaves of a draft's network and secrets only what `hosts` names. Each is a host,
 * *.DOMAIN or a registry's name. One that the draft does not grant is refused. */
int draft_narrow_network(struct plan *plan, const struct strings *hosts, struct error *err);
