/* The job's connections and refusals, as the broker reports them. Its size is capped. */
#pragma once

#include <jansson.h>

#include "base/event.h"
#include "supervisor/network/protocol.h"

/* Past these, events are added to an earlier one with the same host, port and reason; and where
 * there is none, only counted. Refusals have room of their own, so none is crowded out. */
#define JOURNAL_MOST_ALLOWED 1000
#define JOURNAL_MOST_BLOCKED 200

struct journal_entry {
    struct egress_event event;
    uint64_t count;
};

struct journal {
    VECTOR(struct journal_entry) entries;
    VECTOR(struct egress_event) open; /* connections that have not ended */
    struct strings strays;            /* a notice for each of the first few different ones */
    size_t allowed, blocked;
    uint64_t omitted;
    const char *running_id; /* the job's id, while notices are to offer `cordon allow`; or NULL */
};

/* The event is hostile. False if no honest broker would send it. */
bool journal_add(struct journal *journal, struct egress_event *event);
/* Files the connections that never ended. */
void journal_close(struct journal *journal);
json_t *journal_json(const struct journal *journal);
/* A line for each of the first few things that were blocked, with the flag that grants it, and
 * for each place that got a placeholder. */
void journal_explain(const struct journal *journal, const struct notifier *notifier);
/* Tells of the entry if `cordon allow` would open it, and no earlier entry has its cause. */
bool journal_offer(const struct journal *journal, size_t index, bool mid_line,
                   const struct notifier *notifier);
/* Fills `news` with what has been filed since `known` was last brought up to date, and does that.
 */
void journal_catch_up(const struct journal *journal, struct journal *known, struct journal *news);
void journal_free(struct journal *journal);
