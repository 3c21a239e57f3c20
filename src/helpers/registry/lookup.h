/* Turning one client's configuration into rules for the broker, and provisions for the job. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "helpers/registry/url.h"
#include "supervisor/network/registry.h"

#define PUBLIC_PIP_INDEX "https://pypi.org/simple"
#define PUBLIC_CARGO_INDEX "https://index.crates.io"

struct lookup {
    const struct network_grant *grant;
    struct rules *rules;
    size_t first_rule; /* those before it belong to other grants */
    struct provisions *provisions;
    const struct notifier *notifier;
    int cancel_fd; /* readable once the caller wants no more; or -1 */
};

int npm_look_up(const struct lookup *lookup, struct error *err);
int pip_look_up(const struct lookup *lookup, struct error *err);
int cargo_look_up(const struct lookup *lookup, struct error *err);
int go_look_up(const struct lookup *lookup, struct error *err);
int apt_look_up(const struct lookup *lookup, struct error *err);

/* Lets the job read beneath the URL, with the URL's authorization, and where a public registry at
 * that URL keeps its files. */
int lookup_open(const struct lookup *lookup, const struct url *url, struct error *err);
/* The same for an index, whose files lie beside it if its last part is one of `index_names`. */
int lookup_open_index(const struct lookup *lookup, const struct url *url,
                      const char *const *index_names, struct error *err);
/* The same as lookup_open(), for an address that needs no login. */
int lookup_open_public(const struct lookup *lookup, const char *address, struct error *err);

/* Adds the authorities in a file that the client trusts. `path` may be NULL or empty. */
int lookup_trust(const struct lookup *lookup, const char *path, struct error *err);
/* A registry may be granted twice, so each of these replaces an earlier one of its name. */
void lookup_set(const struct lookup *lookup, const char *name, const char *value);
void lookup_provide(const struct lookup *lookup, const char *path, const struct buffer *content);

/* ask.c runs the caller's own client from /, so that no project file can answer, with no shell. */
/* Appends what the command prints. The error's code is ENOENT if it is not installed. */
int ask_client(const struct lookup *lookup, const char *const argv[], struct buffer *answer,
               struct error *err);
/* For a command that prints one JSON object. The caller releases it; NULL on error. */
json_t *ask_client_json(const struct lookup *lookup, const char *const argv[], struct error *err);
