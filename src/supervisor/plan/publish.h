/* The grant that shows a port of the job on the host's loopback. */
#pragma once

#include "base/formats/tree.h"
#include "supervisor/plan/plan.h"

/* Reads a port's number from all of these bytes. */
bool port_parse(const char *text, size_t size, uint16_t *port);
/* From [HOST_PORT:]PORT. `why` may be NULL. */
int draft_publish_word(struct plan *plan, const char *word, const char *why, struct error *err);
/* Reads a profile's `publish`. */
int publish_read(const struct node *root, struct plan *plan, struct error *err);
/* Refuses a port that the job's network grants would take from it. */
int publish_settle(const struct plan *plan, struct error *err);
/* For a command whose jobs share one plan, and so could not each have the port. */
int publish_refuse(const struct plan *plan, const char *command, struct error *err);
