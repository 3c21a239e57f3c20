/* A project: a folder that the job works on at its own path, with git and the caller's toolchains.
 * It owns its strings, and its paths are canonical. */
#pragma once

#include "base/error.h"
#include "base/formats/git_index.h"
#include "base/memory.h"

/* Under this name a change set has the files of a repository that lies outside its work tree. */
#define GIT_NAME ".git"

struct project {
    char *given, *why; /* NULL in a plan with no project */
    /* The workspace, on the host and in the job: the folder, or the git work tree that it lies in.
     */
    char *top;
    char *part;           /* the granted folder, under `top`; "" for all of it */
    char *git_folder;     /* the work tree's own; NULL without git */
    char *repository;     /* where the commits are, if that is not `top`'s own .git; or NULL */
    struct strings shown; /* what the job has read-only at the host's own paths */
};

struct plan;
struct policies;

/* project.c: finds the folder, and makes it the plan's first input. */
int project_settle(struct plan *plan, const char *state_folder, struct error *err);
/* Adds the grants that come with a project, as far as the policies allow them. */
void project_add_grants(struct plan *plan, const struct policies *policies,
                        const char *state_folder);

/* repository.c: fills in the rest from `top`, which is the granted folder so far. */
int project_find_repository(struct project *project, const char *state_folder, struct error *err);
/* Adds the paths that git tracks there, in no order and perhaps twice. */
void project_list_tracked(const struct project *project, struct strings *paths);
void project_each_tracked(const struct project *project, git_entry_visitor *visit, void *context);

/* toolchains.c: mounts those on the caller's PATH. */
void project_add_toolchains(struct plan *plan, const struct policies *policies,
                            const char *state_folder);

/* plan.c */
/* Whether this canonical path, which may be NULL, is the granted folder. */
bool project_is_at(const struct project *project, const char *folder);
void project_note_shown(struct plan *plan);
struct project project_copy(const struct project *project);
void project_free(struct project *project);
