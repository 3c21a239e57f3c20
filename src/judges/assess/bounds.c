/* A constraint that is left out is read as its strictest value. */
#include <string.h>

#include "base/formats/json_text.h"
#include "base/units.h"
#include "judges/assess/ruling.h"

static void bound_names(const json_t *needed, const json_t *granted, const char *constraint,
                        enum rule rule, struct ruling *ruling)
{
    size_t index;
    const json_t *name;
    json_array_foreach (needed, index, name) {
        bool found = false;
        for (size_t i = 0; !found && i < json_array_size(granted); i++)
            found = json_equal(name, json_array_get(granted, i));
        if (!found)
            ruling_object(ruling, rule,
                          "the action needs \"%s\", which constraints.%s does not list",
                          json_string_value(name), constraint);
    }
}

static void bound_cost(json_t *cost, const json_t *budget, struct ruling *ruling)
{
    const char *unit;
    const json_t *amount;
    json_object_foreach (cost, unit, amount) {
        double spent = json_number_value(amount);
        double most = json_number_value(json_object_get(budget, unit));
        if (spent > most)
            ruling_object(ruling, RULE_BUDGET,
                          "the action costs %.15g %s, and constraints.budget allows %.15g %s",
                          spent, unit, most, unit);
    }
}

static size_t sensitivity(const char *data)
{
    static const char *const ladder[] = { "none", "public", "internal", "confidential" };
    size_t step = ARRAY_LEN(ladder) - 1;
    while (step && strcmp(data, ladder[step]) != 0)
        step--;
    return step;
}

static void bound_data(const char *data, const char *privacy, struct ruling *ruling)
{
    privacy = privacy ? privacy : "none";
    if (sensitivity(data) > sensitivity(privacy))
        ruling_object(ruling, RULE_PRIVACY,
                      "the action touches %s data, and constraints.privacy allows %s", data,
                      privacy);
}

static void bound_downtime(const json_t *caused, const json_t *allowed, struct ruling *ruling)
{
    uint64_t outage = (uint64_t)json_integer_value(caused);
    uint64_t most = (uint64_t)json_integer_value(allowed);
    if (outage > most)
        ruling_object(ruling, RULE_DOWNTIME,
                      "the action causes %s of downtime, and constraints.downtime allows %s",
                      amount_format(outage, UNIT_MILLISECONDS).text,
                      most ? amount_format(most, UNIT_MILLISECONDS).text : "none");
}

static void bound_impact(const char *impact, const char *risk, struct ruling *ruling)
{
    if (!risk || level_named(impact) > level_named(risk))
        ruling_object(ruling, RULE_RISK, "the impact is %s, and constraints.risk accepts %s",
                      impact, risk ? risk : "none");
}

void rule_on_bounds(const json_t *input, struct ruling *ruling)
{
    static const char *const names[] = { "authority", "privacy",       "budget",   "downtime",
                                         "risk",      "reversibility", "freshness" };
    const json_t *action = json_object_get(input, "action");
    const json_t *limits = json_object_get(input, "constraints");
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (!json_object_get(limits, names[i]))
            ruling_note(&ruling->unknowns, "constraints.%s is not declared, so it grants nothing",
                        names[i]);
    bound_names(json_object_get(action, "authority"), json_object_get(limits, "authority"),
                "authority", RULE_AUTHORITY, ruling);
    bound_cost(json_object_get(action, "cost"), json_object_get(limits, "budget"), ruling);
    bound_names(json_object_get(action, "irreversible"),
                json_object_get(json_object_get(limits, "reversibility"), "irreversible"),
                "reversibility.irreversible", RULE_IRREVERSIBLE, ruling);
    bound_data(json_field(action, "data"), json_field(limits, "privacy"), ruling);
    bound_downtime(json_object_get(action, "downtime"), json_object_get(limits, "downtime"),
                   ruling);
    bound_impact(json_field(action, "impact"), json_field(limits, "risk"), ruling);
    ruling_note(&ruling->grounds, "the action is within its constraints");
}
