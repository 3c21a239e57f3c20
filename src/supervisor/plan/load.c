#include <string.h>

#include "base/formats/json_text.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/plan/added.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/fields.h"
#include "supervisor/plan/profile.h"

static int refuse_credential(const char *kind, struct position at, struct error *err)
{
    int result = error_refuse(err,
                              "this looks like a credential (%s), and profiles get shared; remove "
                              "it, and do the step that needs it outside the job",
                              kind);
    error_write_before(err, "line %u, column %u", at.line, at.column);
    return result;
}

int profile_vet(const struct tree *tree, struct error *err)
{
    size_t offset;
    const char *kind = secret_locate(buffer_text(&tree->text), tree->text.size, &offset);
    if (kind)
        return refuse_credential(kind, position_of(tree->text.data, offset), err);
    /* Escapes and folded lines hide a credential from a look at the file's text. */
    VECTOR_EACH (node, &tree->nodes)
        if ((*node)->text && (kind = secret_find((*node)->text, strlen((*node)->text))))
            return refuse_credential(kind, (*node)->at, err);
    return 0;
}

static bool names_file(const char *reference)
{
    const char *dot = strrchr(reference, '.');
    return strchr(reference, '/') ||
           (dot &&
            (!strcasecmp(dot, ".yaml") || !strcasecmp(dot, ".yml") || !strcasecmp(dot, ".json")));
}

int profile_load_file(const char *reference, struct tree *tree, struct plan *plan,
                      struct error *err)
{
    const char *name = path_name(reference), *dot = strrchr(name, '.');
    AUTO_FREE char *stem = xstrndup(name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
    plan->profile_name = secret_mask(stem);
    /* Only a relative path needs a look, and /dev/stdin has no canonical form. */
    AUTO_FREE char *path = *reference == '/' ? xstrdup(reference) : place_resolve(reference, err);
    if (!path || tree_read(tree, path, SETTINGS_MOST_BYTES, err) < 0 ||
        profile_vet(tree, err) < 0 || profile_read(tree, plan, err) < 0)
        return error_context(err, "profile %s", reference);
    return 0;
}

int profile_vet_name(const char *name, struct error *err)
{
    if (*name && *name != '-' && profile_is_name(name) && !names_file(name))
        return 0;
    return error_set(
        err, "\"%.80s\" cannot name an added profile; give it a plain word as its name", name);
}

static int unknown_name(const char *name, const char *state_folder, struct error *err)
{
    AUTO_STRINGS struct strings names = { 0 };
    if (state_folder)
        added_names(state_folder, &names);
    for (const struct bundled_profile *profile = bundled_profiles; profile->name; profile++)
        strings_add(&names, profile->name);
    if (names.count)
        choose("profile", name, (const char *const *)names.items, err);
    return error_advise(err, "for a file, write ./%s", name);
}

static int load_text(const char *name, const char *text, struct plan *plan, struct error *err)
{
    plan->profile_name = xstrdup(name);
    AUTO_TREE struct tree tree = { 0 };
    if (tree_parse(&tree, text, strlen(text), err) < 0 || profile_read(&tree, plan, err) < 0)
        return error_context(err, "profile %s", name);
    return 0;
}

char *profile_text(const char *name, unsigned *version, struct error *err)
{
    AUTO_FREE char *state_folder = state_path(err);
    unsigned latest = state_folder && *name ? added_latest(state_folder, name) : 0;
    if (*version > latest) {
        error_set(err, "the profile %s has no version %u; see cordon profile list", name, *version);
        return NULL;
    }
    *version = *version ? *version : latest;
    if (latest) {
        json_auto_t *added = added_read(state_folder, name, *version, err);
        if (!added && *version == latest)
            error_advise(err, "restore it with cordon profile rollback");
        return added ? xstrdup(json_field(added, "text")) : NULL;
    }
    for (const struct bundled_profile *profile = bundled_profiles; profile->name; profile++)
        if (strcmp(profile->name, name) == 0)
            return xstrdup(profile->text);
    unknown_name(name, state_folder, err);
    return NULL;
}

int profile_load(const char *reference, struct plan *plan, struct error *err)
{
    AUTO_TREE struct tree tree = { 0 };
    if (names_file(reference))
        return profile_load_file(reference, &tree, plan, err);
    AUTO_FREE char *text = profile_text(reference, &(unsigned){ 0 }, err);
    return text ? load_text(reference, text, plan, err) : -1;
}
