/* Reading a profile into a draft of a plan. */
#pragma once

#include "base/formats/tree.h"
#include "supervisor/plan/plan.h"

/* `reference` is a file, or the name of an added or a bundled profile. */
int profile_load(const char *reference, struct plan *plan, struct error *err);
/* The same for a file, which is left in the zeroed `tree` for the caller to free. */
int profile_load_file(const char *reference, struct tree *tree, struct plan *plan,
                      struct error *err);
/* The text of an added or a bundled profile, for the caller to free; NULL on error. `*version` is 0
 * for the one in force, and is set to what was read: 0 for a bundled one. */
char *profile_text(const char *name, unsigned *version, struct error *err);
bool profile_is_name(const char *name);
/* Refuses a name that --profile would not take for one. */
int profile_vet_name(const char *name, struct error *err);
/* Refuses a profile that has a credential anywhere in it, comments too. */
int profile_vet(const struct tree *tree, struct error *err);
int profile_read(const struct tree *tree, struct plan *plan, struct error *err);

/* Made from profiles/ when cordon is built. The list ends with a zeroed one. */
struct bundled_profile {
    const char *name, *text;
};
extern const struct bundled_profile bundled_profiles[];

/* handoff.c: the profile's `handoff` map. */
int handoff_read(const struct node *root, struct handoff *handoff, struct error *err);
void handoff_free(struct handoff *handoff);

/* starter.c: how the starter profile begins each text that its author must replace. */
#define STARTER_MARK "EDIT: "

/* A sentence that names every text that still has the mark, for the caller to free; or NULL. */
char *starter_unedited(const struct threat *threat);

/* preload.c */
int preload_read(const struct node *root, struct preload *preload, struct error *err);

/* home_files.c: the profile's `home`. */
int home_files_read(const struct node *root, struct plan *plan, struct error *err);
void home_files_free(struct plan *plan);
