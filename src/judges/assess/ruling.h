/* What the rules have found so far, and the decision that follows from it. */
#pragma once

#include "judges/assess/facts.h"
#include "judges/assess/layers.h"

/* The first that applies decides. */
enum rule {
    RULE_SECRET,
    RULE_AUTHORITY,
    RULE_BUDGET,
    RULE_IRREVERSIBLE,
    RULE_PRIVACY,
    RULE_DOWNTIME,
    RULE_RISK,
    RULE_MISSING,
    RULE_CONTRADICTORY,
    RULE_STALE,
    RULE_WEAK,
    RULE_COUNT,
};

struct ruling {
    struct strings objections[RULE_COUNT];
    struct strings grounds; /* the reasons, if nothing objects */
    struct strings unknowns, alternatives, next_checks;
    bool suspected[SUSPECT_COUNT];
    enum level confidence;
};

#define AUTO_RULING __attribute__((cleanup(ruling_free)))

/* Adds a line, unless the list has it. A list that grows too long ends by saying so. */
void ruling_note(struct strings *list, const char *format, ...) PRINTF_LIKE(2, 3);
#define ruling_object(ruling, rule, ...) ruling_note(&(ruling)->objections[rule], __VA_ARGS__)
/* The caller owns it. `target` may be NULL. */
json_t *ruling_json(struct ruling *ruling, json_t *target, uint64_t now_ms);
void ruling_free(struct ruling *ruling);

/* bounds.c: does the action stay within its constraints? */
void rule_on_bounds(const json_t *input, struct ruling *ruling);
/* weigh.c: does the evidence support the action? */
void rule_on_evidence(const json_t *input, const struct facts *facts, struct ruling *ruling);
