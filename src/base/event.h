/* The one stream by which cordon tells its user what happens. The receiver chooses where an event
 * goes and how it is worded. Its texts may quote anybody's bytes, so the receiver masks and escapes
 * them. They last only until it returns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum event_kind {
    EVENT_NOTICE,
    EVENT_ERROR,
    EVENT_LIMIT,
    EVENT_BLOCKED, /* a connection or a look-up */
    EVENT_FINDING, /* the gate held an output */
    /* These two have no text. */
    EVENT_PROGRESS, /* of a release; it comes often */
    EVENT_EXIT,     /* a sandbox's only command has ended by itself, and the cleanup is to come */
};

struct progress {
    uint64_t bytes, total_bytes, files, total_files;
};

struct event {
    enum event_kind kind;
    const char *text; /* the cause, without the remedy */
    enum remedy_kind remedy;
    const char *detail;              /* of the remedy; or NULL */
    const struct progress *progress; /* NULL once the release is over */
    bool mid_line;                   /* the job's output on stderr has left a line open */
};

struct notifier {
    void (*receive)(void *context, const struct event *event);
    void *context;
};

extern const struct notifier silent_notifier;

void notify(const struct notifier *notifier, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for an event that has more than a text. */
void notify_event(const struct notifier *notifier, struct event event, const char *format, ...)
    PRINTF_LIKE(3, 4);
void notify_error(const struct notifier *notifier, const struct error *err);
void notify_send(const struct notifier *notifier, struct event event);

/* In the command line's words; NULL if it has no text. The caller frees. */
char *event_sentence(const struct event *event);
