/* The evidence in one form, whether it came as observations or as cordon's own reports. Texts that
 * are const belong to the input. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/verdict.h"

#define MOST_FACTS 5000

#define SOURCE_VERIFY "cordon verify"
#define SOURCE_RECORD "cordon record"
#define SOURCE_AUDIT "cordon audit"

enum level {
    LEVEL_LOW,
    LEVEL_MEDIUM,
    LEVEL_HIGH,
};

/* Only what is current can support an action. */
enum standing {
    STANDING_UNDATED,
    STANDING_UNTIED,     /* to the target's version */
    STANDING_MISSPELLED, /* its version is nearly the target's, so it may well be meant */
    STANDING_FUTURE,
    STANDING_STALE,
    STANDING_ELSEWHERE, /* it is about another version */
    STANDING_CURRENT,
};

enum role {
    ROLE_OWN,      /* an observation */
    ROLE_WHOLE,    /* a report's verdict, which speaks for its parts */
    ROLE_PART,     /* one of those */
    ROLE_NOT_WALL, /* how a job ended, which says nothing against its sandbox */
};

/* One entry of the evidence. */
struct origin {
    size_t index;
    const char *source;
    enum standing standing;
    int64_t time_ms;
};

struct fact {
    struct origin origin;
    const char *subject;
    const char *layer;   /* or NULL */
    enum verdict result; /* never waived */
    enum level grade;    /* the confidence that it gives alone */
    bool anecdote;       /* a symptom or hearsay: more of them prove no more */
    enum role role;
    char *note; /* what was seen, or NULL */
};

struct facts {
    VECTOR(struct fact) all;
    struct strings caveats; /* what the reports themselves leave open */
};

#define AUTO_FACTS __attribute__((cleanup(facts_free)))

const char *level_name(enum level level);
/* Low for NULL, and for any other word. */
enum level level_named(const char *name);

/* Whether two names differ at most in case, spaces and punctuation. */
bool names_alike(const char *first, const char *second);

/* Fills zeroed facts from an input that conforms. */
int facts_gather(const json_t *input, uint64_t now_ms, struct facts *facts, struct error *err);
void facts_free(struct facts *facts);

/* reports.c */
struct report_reader {
    const char *schema, *source;
    void (*read)(const json_t *report, struct origin origin, struct facts *facts);
};
const struct report_reader *report_reader_of(const json_t *report);
