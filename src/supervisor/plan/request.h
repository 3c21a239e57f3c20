/* What a caller asks for, by flags, and the one call that turns it into a plan. */
#pragma once

#include "supervisor/plan/plan.h"

struct request;

struct request_flag {
    const char *name;     /* "--in" */
    char letter;          /* 'e' for -e, or 0 */
    const char *argument; /* "PATH[:NAME]", or NULL if it takes none */
    const char *help;
};

/* Every flag that grants or limits, --profile too, in the order of --help. NULL past the last. */
const struct request_flag *request_flag_at(size_t index);

RETURNS_MEMORY struct request *request_new(void);
/* Takes one flag. An error names the flag, and never repeats a credential. */
int request_add(struct request *request, const struct request_flag *flag, const char *value,
                struct error *err);
/* Reads the profile and the host policy, vets every path and variable, and fills in the defaults.
 * `state_folder` need not exist. Free the plan with plan_free(), after a failure too. */
int request_plan(const struct request *request, const char *state_folder, struct plan *plan,
                 struct error *err);
/* For the gate alone: only the plan's `outputs` is settled, and its other grants are not looked at.
 */
int request_plan_outputs(const struct request *request, struct plan *plan, struct error *err);
/* For a job that runs already: the flags alone, vetted, with no profile and no defaults. Its
 * `workdir` is NULL unless one is given. */
int request_plan_additions(const struct request *request, const char *state_folder,
                           struct plan *plan, struct error *err);
/* The flags alone, not vetted. */
int request_apply(const struct request *request, struct plan *plan, struct error *err);
/* Makes the timeout's default a session's. */
void request_for_session(struct request *request);
/* For `cordon serve`: a session whose workspace is its user's home folder. `template`, which is
 * borrowed, takes the place of --profile; if both are missing, the server's bundled profile does.
 */
void request_for_server(struct request *request, const char *template);
/* For `cordon shell`: a session of days, with a review. The project is `folder`, which must outlive
 * the request; if that is NULL, the one that is granted, or else the current folder. */
void request_for_shell(struct request *request, const char *folder);
/* The two halves of request_plan(), for a caller that shows what a refused plan asks for. The
 * first reads the profile and adds the flags, which fills `grants`; the second does the rest. */
int request_draft(const struct request *request, struct plan *plan, struct error *err);
int request_settle(struct plan *plan, const char *state_folder, struct error *err);
void request_free(struct request *request);
