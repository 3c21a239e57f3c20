/* Adding to a plan that is not yet settled. Profiles and flags both come through here, so they
 * are held to the same rules. Paths are vetted later. Each `why` may be NULL. */
#pragma once

#include <errno.h>

#include "supervisor/plan/plan.h"

/* For an error about what is asked for, as opposed to how it is written. */
#define error_refuse(err, ...) (error_write(err, __VA_ARGS__), (err)->code = ERROR_REFUSED, -1)

/* The three parts of the release budget, which are set and capped as limits are. */
enum budget {
    BUDGET_SIZE,
    BUDGET_ENTRIES,
    BUDGET_DEPTH,
    BUDGET_COUNT,
};

extern const struct limit_kind budget_kinds[BUDGET_COUNT];
uint64_t *budget_part(struct output_rules *outputs, enum budget part);
/* Parses a limit or a part of the budget, and checks its range. */
int amount_of_kind(const struct limit_kind *kind, const char *text, uint64_t *value,
                   struct error *err);

void draft_start(struct plan *plan);
/* Adds a line to the list of grants, and no more. */
void draft_list(struct plan *plan, const char *kind, const char *what, const char *why);

/* `name` and `dest` are NULL for the default place. */
int draft_input(struct plan *plan, const char *path, const char *name, const char *why,
                struct error *err);
int draft_mount(struct plan *plan, const char *path, const char *dest, const char *why,
                struct error *err);
/* A NULL `value` stands for the caller's own. It replaces an earlier variable of that name. */
int draft_variable(struct plan *plan, const char *name, const char *value, const char *why,
                   struct error *err);
int draft_allowance(struct plan *plan, const char *kind, const char *match, const char *why,
                    struct error *err);
int draft_credential_files(struct plan *plan, const char *glob, const char *why, struct error *err);
int draft_project(struct plan *plan, const char *folder, const char *why, struct error *err);
int draft_scratch(struct plan *plan, const char *place, struct error *err);
int draft_glob(struct strings *globs, const char *glob, struct error *err);
int draft_workdir(struct plan *plan, const char *folder, struct error *err);
int draft_mirror(struct plan *plan, const char *folder, struct error *err);
int draft_isolation(struct plan *plan, const char *name, struct error *err);
int draft_image(struct plan *plan, const char *image, struct error *err);

/* The same from one word, as a flag has it: PATH[:NAME], NAME[=VALUE], KIND[:GLOB]. */
int draft_input_word(struct plan *plan, const char *word, const char *why, struct error *err);
int draft_mount_word(struct plan *plan, const char *word, const char *why, struct error *err);
int draft_variable_word(struct plan *plan, const char *word, const char *why, struct error *err);
int draft_allowance_word(struct plan *plan, const char *word, const char *why, struct error *err);

/* The normal form of a place in /workspace, relative to it; NULL if it is not there. The caller
 * frees. */
char *workspace_place(const char *place);
/* The kind of finding with this name, if a grant may allow it; else -1. */
int allowable_kind(const char *name, struct error *err);
/* Refuses a variable that holds a credential. */
int variable_vet(const char *name, const char *value, struct error *err);

/* paths.c */
/* place_resolve(), after a leading ~ is expanded. */
char *path_settle(const char *given, struct error *err);
int paths_settle(struct plan *plan, const char *state_folder, struct error *err);
/* Refuses a grant of one file that is a credential file, unless the plan includes that. */
int paths_vet_file(const struct plan *plan, const struct path_grant *grant, struct error *err);
/* Adds a mount to a plan whose paths are settled. False if it cannot be one. */
bool paths_add_toolchain(struct plan *plan, const char *path, const char *state_folder);
/* The same for a cache, which it takes. */
int paths_add_cache(struct plan *plan, struct path_grant *cache, struct error *err);
