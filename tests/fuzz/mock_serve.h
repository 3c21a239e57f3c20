/* Stands in for cordon-serve and its sessions, behind HTTP_CONTROL_FD, and for cordon-peers and
 * one more replica, behind HTTP_PEERS_FD. It runs nothing. */
#pragma once

#include <stddef.h>

#include "base/job_id.h"

#define OWN_REPLICA 0xaaaaaaaa
#define OTHER_REPLICA 0xbbbbbbbb
/* The key that inputs know. The server has one more, which is random. */
#define KNOWN_KEY "e2b_known"

void mock_start(void);
/* What each command prints from now on, and each file and port gives. Its first byte is not a part
 * of that, and chooses how a command ends. */
void mock_set_script(const char *script, size_t size);
/* From now on, an order that would touch this sandbox, or that uses the second key, is a failure.
 * An empty id lifts that. */
void mock_guard(struct job_id id);
/* The next sandbox gets the first id again. */
void mock_reset(void);
