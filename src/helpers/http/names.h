/* Reading the names, paths and credentials that a request holds. No side effects. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/job_id.h"
#include "base/memory.h"
#include "helpers/peers/protocol.h"

/* What clients call a sandbox: its job's id, and on a replica, "-" and that replica's name. */
struct sandbox_name {
    char text[40];
};

struct sandbox_host {
    uint16_t port;
    struct sandbox_name name;
    char next_label[64];
};

/* `replica` is 0 for a server that is alone. */
struct sandbox_name sandbox_name_of(const struct job_id *id, replica_name replica);
bool parse_sandbox_name(const char *text, struct job_id *id, replica_name *replica);
bool sandbox_name_valid(const char *text);
bool parse_port(const char *text, size_t size, uint16_t *port);
/* Reads a Host of the form PORT-ID.LABEL... */
bool parse_sandbox_host(const char *host, struct sandbox_host *named);
/* Whether the path fits a route's pattern. If so, `*parameter` is for the caller to free. */
bool pattern_fits(const char *pattern, const char *path, char **parameter);
/* The key in an Authorization header: a bearer's token, or the password of basic authentication.
 * The caller frees; NULL if it has none. */
char *key_in_authorization(const char *header);
/* The absolute, normal form of a path that a client gives. The caller frees; NULL if it is too
 * long.
 */
char *served_path(const char *given);
/* A form's file name, without the escapes that clients put in. The caller frees. */
RETURNS_MEMORY char *form_file_name(const char *given);
/* A list's filter, "k=v&k=v", in which each part is escaped twice. The caller owns the object; NULL
 * if it is malformed. */
json_t *parse_metadata_filter(const char *text);
