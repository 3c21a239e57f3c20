/* The action log: one JSON line for each thing that cordon did, in order. Each line holds the
 * SHA-256 of the one before, and a head file holds that of the last. It lies in the state folder's
 * log/, in segments of which the oldest are dropped. */
#pragma once

#include <jansson.h>

#include "base/formats/digest.h"
#include "base/host/state.h"
#include "base/verdict.h"

#define LOG_SCHEMA "cordon.log/1"

/* Takes `details`, an object. It is on the disk when this returns. */
int log_add(const struct state *state, const char *action, json_t *details, struct error *err);
/* These two do not wait for the disk. */
int log_add_quickly(const struct state *state, const char *action, json_t *details,
                    struct error *err);
/* For a closed record and its stored text. */
int log_add_job(const struct state *state, const json_t *record, const char *text, size_t size,
                struct error *err);

struct log_survey {
    enum verdict verdict;
    struct strings problems;
    uint64_t first, entries; /* the oldest that is kept, and how many follow from there */
    struct digest head;
};

struct log_reading {
    void (*visit)(void *context, json_t *entry); /* may be NULL; it borrows the entry */
    void *context;
    const struct digest *anchor; /* an earlier head, which must be in the chain; or NULL */
};

/* Visits the entries, oldest first, and checks the chain. Free the survey's problems. */
int log_read(const struct state *state, const struct log_reading *reading,
             struct log_survey *survey, struct error *err);
/* Gives the segments second names in that folder, so that they outlast their turn. */
int log_keep_in(const struct state *state, int folder_fd, struct error *err);
