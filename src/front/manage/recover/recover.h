/* Recovery: pausing and resuming, approved profiles, and incident records. Each call adds to the
 * action log. Callers own the JSON that is returned, which is NULL on error. */
#pragma once

#include <jansson.h>

#include "base/event.h"
#include "base/host/state.h"
#include "base/verdict.h"

struct operator_act {
    const struct state *state;
    const char *by;
    const char *why; /* or NULL */
    const struct notifier *notifier;
};

/* Each result has a "verdict". */
json_t *recover_pause(const struct operator_act *act, struct error *err);
/* With no `profiles`, it verifies each added one, or the default if there is none. */
json_t *recover_resume(const struct operator_act *act, const struct strings *profiles,
                       struct error *err);
json_t *recover_add_profile(const struct operator_act *act, const char *path, struct error *err);
/* `version` is 0 for the last one that was verified and never rolled back from. */
json_t *recover_roll_back(const struct operator_act *act, const char *name, unsigned version,
                          struct error *err);
/* Its versions move into the record of an incident. */
json_t *recover_remove_profile(const struct operator_act *act, const char *name, struct error *err);
/* For each added profile, {"name", "versions"}. */
json_t *recover_list_profiles(const struct state *state);

/* The rest is shared by the files of this folder. */

/* incident.c: {"time", "by", "why"} */
json_t *act_json(const struct operator_act *act);
/* Saves the jobs, the profiles and the log as they are now. Returns {"id", "path"}. */
json_t *incident_record(const struct operator_act *act, const char *cause, struct error *err);

/* attest.c: the report of `cordon verify`, run in `folder` if that is not NULL. */
json_t *attest(const char *profile, const char *folder, struct error *err);
/* Waived counts as a pass. Appends a line for each check that stands in the way. */
enum verdict attest_verdict(const json_t *report, json_t *problems);
