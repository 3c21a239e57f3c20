#include "supervisor/plan/draft.h"

#include <ctype.h>
#include <string.h>

#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/plan/fields.h"
#include "supervisor/plan/reference.h"

#define WORKSPACE "/workspace"

const struct limit_kind budget_kinds[BUDGET_COUNT] = {
    [BUDGET_SIZE] = { "max_size", "--max-size", UNIT_BYTES, 1, 1024 * GIB * 1024 },
    [BUDGET_ENTRIES] = { "max_entries", "--max-entries", UNIT_COUNT, 1, 4000000000 },
    [BUDGET_DEPTH] = { "max_depth", "--max-depth", UNIT_COUNT, 1, 64 },
};

uint64_t *budget_part(struct output_rules *outputs, enum budget part)
{
    uint64_t *const parts[] = { &outputs->max_size, &outputs->max_entries, &outputs->max_depth };
    return parts[part];
}

int amount_of_kind(const struct limit_kind *kind, const char *text, uint64_t *value,
                   struct error *err)
{
    if (amount_parse(text, kind->unit, value, err) < 0)
        return -1;
    if (*value < kind->least || *value > kind->most)
        return error_set(err, "%.40s is out of range; use %s to %s", text,
                         amount_format(kind->least, kind->unit).text,
                         amount_format(kind->most, kind->unit).text);
    return 0;
}

static void replace(char **slot, char *text)
{
    free(*slot);
    *slot = text;
}

void draft_start(struct plan *plan)
{
    *plan = (struct plan){ .isolation = "native",
                           .image = xstrdup("host"),
                           .workdir = xstrdup(""),
                           .outputs.quarantine = true };
}

void draft_list(struct plan *plan, const char *kind, const char *what, const char *why)
{
    *VECTOR_ADD(&plan->grants) = (struct grant){ kind, secret_mask(what), xstrdup_or_null(why) };
}

static void list_pair(struct plan *plan, const char *kind, const char *first, const char *second,
                      const char *why)
{
    AUTO_FREE char *what = xformat("%s%s%s", first, second ? ":" : "", second ? second : "");
    draft_list(plan, kind, what, why);
}

char *workspace_place(const char *place)
{
    AUTO_FREE char *normal = path_normal(place);
    return xstrdup_or_null(normal && *normal == '/' ? path_below(normal, WORKSPACE) : normal);
}

int draft_input(struct plan *plan, const char *path, const char *name, const char *why,
                struct error *err)
{
    char *target = name ? workspace_place(name) : NULL;
    if (name && !target)
        return error_set(err,
                         "an input goes in " WORKSPACE ", and %s is outside it; give a relative "
                         "name, or use a mount",
                         name);
    *VECTOR_ADD(&plan->inputs) = (struct path_grant){ .given = xstrdup(path),
                                                      .target = target,
                                                      .why = xstrdup_or_null(why) };
    list_pair(plan, "input", path, name, why);
    return 0;
}

int draft_mount(struct plan *plan, const char *path, const char *dest, const char *why,
                struct error *err)
{
    AUTO_FREE char *normal = dest ? path_normal(dest) : NULL;
    if (dest && !normal)
        return error_set(err, "%s leads out of its folder; give the place as an absolute path",
                         dest);
    char *target =
        !normal || *normal == '/' ? xstrdup_or_null(normal) : path_join(WORKSPACE, normal);
    *VECTOR_ADD(&plan->mounts) = (struct path_grant){ .given = xstrdup(path),
                                                      .target = target,
                                                      .why = xstrdup_or_null(why) };
    list_pair(plan, "mount", path, dest, why);
    return 0;
}

int variable_vet(const char *name, const char *value, struct error *err)
{
    const char *kind = secret_in_variable(name, value);
    if (!kind)
        return 0;
    return error_refuse(err,
                        "the value of %s looks like a credential (%s), which the job could read "
                        "and leak; do the step that needs it outside, and give the job the result",
                        name, kind);
}

static bool is_variable_name(const char *name)
{
    for (const char *next = name; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr("_.-", *next))
            return false;
    return isalpha((unsigned char)*name) || *name == '_';
}

static void replace_variable(struct plan *plan, struct env_grant *old, const char *value,
                             const char *why)
{
    replace(&old->value, xstrdup_or_null(value));
    replace(&old->why, xstrdup_or_null(why));
    VECTOR_EACH (grant, &plan->grants)
        if (strcmp(grant->kind, "env") == 0 && strcmp(grant->what, old->name) == 0)
            replace(&grant->why, xstrdup_or_null(why));
}

int draft_variable(struct plan *plan, const char *name, const char *value, const char *why,
                   struct error *err)
{
    /* What is no name may be a value that has lost its name, so it is not shown. */
    if (!is_variable_name(name) || secret_find(name, strlen(name)))
        return error_set(err, "a variable needs a name of letters, digits and _, as in MODE=fast");
    if (value && variable_vet(name, value, err) < 0)
        return -1;
    VECTOR_EACH (variable, &plan->env) {
        if (strcmp(variable->name, name) == 0) {
            replace_variable(plan, variable, value, why);
            return 0;
        }
    }
    *VECTOR_ADD(&plan->env) =
        (struct env_grant){ xstrdup(name), xstrdup_or_null(value), xstrdup_or_null(why) };
    draft_list(plan, "env", name, why);
    return 0;
}

int allowable_kind(const char *name, struct error *err)
{
    const char *allowable[FINDING_KIND_COUNT + 1] = { 0 };
    for (int kind = 0, count = 0; kind < FINDING_KIND_COUNT; kind++) {
        bool is_it = strcmp(name, finding_kinds[kind].name) == 0;
        if (is_it && finding_kinds[kind].allowable)
            return kind;
        if (is_it)
            return error_refuse(err,
                                "a \"%s\" finding can never be allowed; raise --max-size, "
                                "--max-entries or --max-depth instead",
                                name);
        if (finding_kinds[kind].allowable)
            allowable[count++] = finding_kinds[kind].name;
    }
    return choose("kind of finding", name, allowable, err);
}

/* A job knows its files by absolute paths, so people write those too. NULL on error. */
static char *relative_glob(const char *glob, struct error *err)
{
    AUTO_FREE char *parts = xformat("/%s/", glob);
    if (!*glob || strstr(parts, "/../") || *glob == '!') {
        error_write(err, "\"%s\" can match nothing; write a pattern with no .. and no leading !",
                    glob);
        return NULL;
    }
    return xstrdup(starts_with(glob, WORKSPACE "/") ? glob + strlen(WORKSPACE) : glob);
}

int draft_glob(struct strings *globs, const char *glob, struct error *err)
{
    char *relative = relative_glob(glob, err);
    if (!relative)
        return -1;
    strings_take(globs, relative);
    return 0;
}

int draft_allowance(struct plan *plan, const char *kind, const char *match, const char *why,
                    struct error *err)
{
    int found = allowable_kind(kind, err);
    char *glob = NULL;
    if (found < 0 || (match && !(glob = relative_glob(match, err))))
        return -1;
    *VECTOR_ADD(&plan->outputs.allow) =
        (struct output_allowance){ (enum finding_kind)found, glob, xstrdup_or_null(why) };
    list_pair(plan, "output", kind, match, why);
    return 0;
}

int draft_credential_files(struct plan *plan, const char *glob, const char *why, struct error *err)
{
    if (draft_glob(&plan->include_credentials, glob, err) < 0)
        return -1;
    draft_list(plan, "credential-file", glob, why);
    return 0;
}

/* A flag's project replaces the profile's. */
int draft_project(struct plan *plan, const char *folder, const char *why, struct error *err)
{
    if (!*folder)
        return error_set(err, "a project needs a folder, such as .");
    replace(&plan->project.given, xstrdup(folder));
    replace(&plan->project.why, xstrdup_or_null(why));
    VECTOR_EACH (grant, &plan->grants) {
        if (strcmp(grant->kind, "project") == 0) {
            replace(&grant->what, secret_mask(folder));
            replace(&grant->why, xstrdup_or_null(why));
            return 0;
        }
    }
    draft_list(plan, "project", folder, why);
    return 0;
}

int draft_scratch(struct plan *plan, const char *place, struct error *err)
{
    static const char *const places[] = { "memory", "disk", NULL };
    int found = choose("scratch", place, places, err);
    if (found < 0)
        return -1;
    plan->scratch = found ? SCRATCH_DISK : SCRATCH_MEMORY;
    return 0;
}

int draft_workdir(struct plan *plan, const char *folder, struct error *err)
{
    char *place = workspace_place(folder);
    if (!place)
        return error_set(err, "%s is outside " WORKSPACE "; name a folder in it", folder);
    replace(&plan->workdir, place);
    return 0;
}

int draft_mirror(struct plan *plan, const char *folder, struct error *err)
{
    AUTO_FREE char *place = workspace_place(folder);
    if (!place || !*place)
        return error_set(err, "%s is no folder inside " WORKSPACE "; name one such as dist",
                         folder);
    replace(&plan->outputs.mirror, xstrdup(place));
    return 0;
}

int draft_isolation(struct plan *plan, const char *name, struct error *err)
{
    static const char *const boundaries[] = { "native", "gvisor", "vm", NULL };
    int found = choose("isolation", name, boundaries, err);
    if (found < 0)
        return -1;
    plan->isolation = boundaries[found];
    return 0;
}

int draft_image(struct plan *plan, const char *image, struct error *err)
{
    struct reference reference;
    if (reference_parse(image, &reference, err) < 0)
        return -1;
    replace(&plan->image, secret_mask(image));
    return 0;
}
