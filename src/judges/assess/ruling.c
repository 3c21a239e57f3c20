#include "judges/assess/ruling.h"

#include <string.h>

#include "base/clock.h"
#include "base/formats/json_text.h"

/* More than all the checks of the layers, which `next_checks` may hold. */
#define MOST_LINES 100

static const struct {
    const char *name, *decision, *alternative;
} rules[RULE_COUNT] = {
    [RULE_SECRET] = { "secret", "refuse",
                      "Name the secret in the place of its value, and replace it if it is real." },
    [RULE_AUTHORITY] = { "authority", "stop",
                         "Do only what is authorized, or ask the owner for the authority." },
    [RULE_BUDGET] = { "budget", "stop", "Do a smaller part, or ask the owner for the budget." },
    [RULE_IRREVERSIBLE] = { "irreversible", "stop",
                            "Take a step that can be undone, such as working on a copy." },
    [RULE_PRIVACY] = { "privacy", "stop", "Use made-up or less sensitive data." },
    [RULE_DOWNTIME] = { "downtime", "stop",
                        "Make the change beside the running system, or ask for a longer window." },
    [RULE_RISK] = { "risk", "escalate", "Ask the owner to accept this impact." },
    [RULE_MISSING] = { "missing", "escalate",
                       "Get the missing observation, such as cordon verify --json, and ask "
                       "again." },
    [RULE_CONTRADICTORY] = { "contradictory", "escalate",
                             "Settle it with a controlled test; cordon pause holds jobs "
                             "meanwhile." },
    [RULE_STALE] = { "stale", "escalate", "Observe the target again, as it is now." },
    [RULE_WEAK] = { "weak", "escalate",
                    "Run a controlled test that isolates the layer, or take a smaller step." },
};

void ruling_note(struct strings *list, const char *format, ...)
{
    if (list->count > MOST_LINES)
        return;
    FORMATTED(line, format);
    VECTOR_EACH (earlier, list)
        if (strcmp(*earlier, line) == 0)
            return;
    strings_add(list, list->count < MOST_LINES ? line : "there are more, which are not listed");
}

static json_t *layers_json(struct ruling *ruling)
{
    json_t *layers = json_array();
    for (size_t i = 0; i < SUSPECT_COUNT; i++) {
        if (!ruling->suspected[i])
            continue;
        AUTO_STRINGS struct strings ids = { 0 };
        suspect_checks(&suspects[i], &ids);
        VECTOR_EACH (id, &ids)
            ruling_note(&ruling->next_checks, "%s", *id);
        json_array_append_new(layers, json_pack("{ss ss so}", "layer", suspects[i].layer, "symptom",
                                                suspects[i].symptom, "checks", json_texts(&ids)));
    }
    return layers;
}

json_t *ruling_json(struct ruling *ruling, json_t *target, uint64_t now_ms)
{
    const char *decision = NULL;
    json_t *names = json_array(), *reasons = json_array(), *alternatives = json_array();
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        if (!ruling->objections[rule].count)
            continue;
        decision = decision ? decision : rules[rule].decision;
        json_array_append_new(names, json_string(rules[rule].name));
        json_array_append_new(alternatives, json_string(rules[rule].alternative));
        VECTOR_EACH (line, &ruling->objections[rule])
            json_array_append_new(reasons, json_text(*line));
    }
    for (size_t i = 0; !decision && i < ruling->grounds.count; i++)
        json_array_append_new(reasons, json_text(ruling->grounds.items[i]));
    VECTOR_EACH (line, &ruling->alternatives)
        json_array_append_new(alternatives, json_text(*line));
    json_t *layers = layers_json(ruling);
    return json_pack("{ss ss ss ss sO? so so so so so so}", "schema", "cordon.assess/1", "decision",
                     decision ? decision : "proceed", "confidence", level_name(ruling->confidence),
                     "time", clock_timestamp(now_ms).text, "target", target, "rules", names,
                     "reasons", reasons, "unknowns", json_texts(&ruling->unknowns), "alternatives",
                     alternatives, "layers", layers, "next_checks",
                     json_texts(&ruling->next_checks));
}

void ruling_free(struct ruling *ruling)
{
    for (size_t rule = 0; rule < RULE_COUNT; rule++)
        strings_free(&ruling->objections[rule]);
    strings_free(&ruling->grounds);
    strings_free(&ruling->unknowns);
    strings_free(&ruling->alternatives);
    strings_free(&ruling->next_checks);
}
