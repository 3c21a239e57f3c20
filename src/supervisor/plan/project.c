#include "supervisor/plan/project.h"

#include <string.h>
#include <sys/stat.h>

#include "base/host/places.h"
#include "base/path.h"
#include "supervisor/plan/policy.h"

/* What nearly every install and build makes. */
static const struct {
    const char *kind, *why;
} usual_findings[] = {
    { "executable", "a project's builds and packages have programs" },
    { "symlink", "a project's builds and packages have links" },
};

/* These are allowed only where gate/usual.c expects them. */
static const struct {
    enum finding_kind kind;
    const char *where, *why;
} usual_in_places[] = {
    { FINDING_ACTIVE, "pages and generated folders", "a project's pages have scripts" },
    { FINDING_AUTORUN, "installed packages", "packages ship their authors' tool settings" },
    { FINDING_SECRET, "generated folders", "packages and compiled tests have test keys" },
    { FINDING_UNINSPECTED, "generated folders", "packages and caches have unreadable files" },
};

static void allow_in_places(struct plan *plan, const struct policies *policies)
{
    for (size_t i = 0; i < ARRAY_LEN(usual_in_places); i++) {
        const char *kind = finding_kinds[usual_in_places[i].kind].name;
        if (!policies_allow_finding(policies, kind))
            continue;
        AUTO_FREE char *what = xformat("%s in %s", kind, usual_in_places[i].where);
        plan->outputs.usual |= 1U << usual_in_places[i].kind;
        draft_list(plan, "output", what, usual_in_places[i].why);
    }
}

static int find_folder(struct project *project, const char *state_folder, struct error *err)
{
    struct stat status;
    if (!(project->top = path_settle(project->given, err)) ||
        place_vet(project->top, state_folder, err) < 0)
        return -1;
    if (stat(project->top, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_set(err, "%s is no folder; name the folder that it lies in", project->top);
    return project_find_repository(project, state_folder, err);
}

static void list_grants(struct plan *plan)
{
    const struct project *project = &plan->project;
    if (*project->part)
        draft_list(plan, "repository", project->top, "git needs the files that it tracks");
    if (project->repository && !path_within(project->repository, project->top))
        draft_list(plan, "repository", project->repository, "it has the project's commits");
}

int project_settle(struct plan *plan, const char *state_folder, struct error *err)
{
    struct project *project = &plan->project;
    if (!project->given)
        return 0;
    if (find_folder(project, state_folder, err) < 0) {
        err->code = err->number ? err->code : ERROR_REFUSED;
        return error_context(err, "project %s", project->given);
    }
    list_grants(plan);
    if (!*plan->workdir) {
        free(plan->workdir);
        plan->workdir = xstrdup(project->part);
    }
    VECTOR_ADD(&plan->inputs);
    memmove(plan->inputs.items + 1, plan->inputs.items,
            (plan->inputs.count - 1) * sizeof(*plan->inputs.items));
    plan->inputs.items[0] = (struct path_grant){ .given = xstrdup(project->top),
                                                 .target = xstrdup(""),
                                                 .why = xstrdup_or_null(project->why) };
    return 0;
}

void project_add_grants(struct plan *plan, const struct policies *policies,
                        const char *state_folder)
{
    struct error unused;
    if (!plan->project.top)
        return;
    for (size_t i = 0; i < ARRAY_LEN(usual_findings); i++)
        if (policies_allow_finding(policies, usual_findings[i].kind))
            draft_allowance(plan, usual_findings[i].kind, NULL, usual_findings[i].why, &unused);
    allow_in_places(plan, policies);
    /* They were built for this machine's libraries, which an image does not have. */
    if (strcmp(plan->image, "host") == 0)
        project_add_toolchains(plan, policies, state_folder);
    project_note_shown(plan);
}
