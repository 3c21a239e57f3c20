#include "supervisor/plan/profile.h"

#include <string.h>
#include <time.h>

#include "base/text.h"
#include "supervisor/plan/caches.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/fields.h"
#include "supervisor/plan/publish.h"

#define LONGEST_NAME 64

/* A list of grants. An entry is a map, or one word as the flag would have it and with no reason. */
struct grant_list {
    const char *what;
    const char *keys[8]; /* the subject, a detail, and the rest */
    int (*from_map)(struct plan *plan, const char *subject, const char *detail, const char *why,
                    struct error *err);
    int (*from_word)(struct plan *plan, const char *word, const char *why, struct error *err);
};

struct list_reader {
    struct plan *plan;
    const struct grant_list *list;
};

static int draft_credential_entry(struct plan *plan, const char *glob, const char *detail,
                                  const char *why, struct error *err)
{
    (void)detail;
    return draft_credential_files(plan, glob, why, err);
}

static int draft_project_entry(struct plan *plan, const char *folder, const char *detail,
                               const char *why, struct error *err)
{
    (void)detail;
    return draft_project(plan, folder, why, err);
}

static const struct grant_list project = {
    "a project", { "path", "why" }, draft_project_entry, draft_project
};
static const struct grant_list inputs = {
    "an input", { "path", "name", "why" }, draft_input, draft_input_word
};
static const struct grant_list mounts = {
    "a mount", { "path", "dest", "why" }, draft_mount, draft_mount_word
};
static const struct grant_list caches = {
    "a cache", { "name", "path", "why" }, draft_cache, draft_cache_word
};
static const struct grant_list variables = {
    "a variable", { "name", "value", "why" }, draft_variable, draft_variable_word
};
static const struct grant_list allowances = {
    "an allowance", { "kind", "match", "why" }, draft_allowance, draft_allowance_word
};
static const struct grant_list credential_files = {
    "a credential file", { "match", "why" }, draft_credential_entry, draft_credential_files
};

static const char *variable_value(const struct node *node)
{
    return node->type == NODE_NULL ? "" : node->text;
}

/* A detail that is written but blank must not count as missing: that would allow every output, or
 * pass on the caller's own variable. Only a variable's value may be empty. */
static int read_detail(const struct grant_list *list, const struct node *item, const char **detail,
                       struct error *err)
{
    const struct node *node = list->keys[2] ? node_get(item, list->keys[1]) : NULL;
    if (!node)
        return 0;
    *detail = variable_value(node);
    return list == &variables && node->text ? 0 : node_check_text(node, list->keys[1], err);
}

static int read_grant(void *context, const struct node *item, struct error *err)
{
    const struct list_reader *reader = context;
    const struct grant_list *list = reader->list;
    const char *subject = NULL, *detail = NULL, *why = NULL;
    if (item->type != NODE_MAP) {
        if (node_check_text(item, list->what, err) < 0)
            return -1;
        return located(list->from_word(reader->plan, item->text, NULL, err), item, err);
    }
    if (fields_check(item, list->what, list->keys, err) < 0 ||
        field_needed(item, list->keys[0], &subject, err) < 0 ||
        read_detail(list, item, &detail, err) < 0 || field_text(item, "why", &why, err) < 0)
        return -1;
    return located(list->from_map(reader->plan, subject, detail, why, err), item, err);
}

static int read_grants(const struct node *map, const char *key, const struct grant_list *list,
                       struct plan *plan, struct error *err)
{
    struct list_reader reader = { plan, list };
    return field_each(map, key, read_grant, &reader, err);
}

static int read_project(const struct node *root, struct plan *plan, struct error *err)
{
    const struct node *item = node_get(root, "project");
    return item ? read_grant(&(struct list_reader){ plan, &project }, item, err) : 0;
}

/* Other tools write variables as a map from name to value. */
static int read_variables(const struct node *root, struct plan *plan, struct error *err)
{
    const struct node *map = node_get(root, "env");
    if (!map || map->type != NODE_MAP || node_get(map, "name"))
        return read_grants(root, "env", &variables, plan, err);
    if (map->members.count > SETTINGS_MOST_ITEMS)
        return error_at(err, map->at, "env has more than %d entries", SETTINGS_MOST_ITEMS);
    VECTOR_EACH (member, &map->members) {
        if (!member->value->text)
            return error_at(err, member->value->at,
                            "write each variable as \"- {name: ..., value: ..., why: ...}\"");
        if (draft_variable(plan, member->key->text, variable_value(member->value), NULL, err) < 0)
            return error_locate(err, member->key->at);
    }
    return 0;
}

static int read_glob(void *globs, const struct node *item, struct error *err)
{
    if (node_check_text(item, "a pattern", err) < 0)
        return -1;
    return located(draft_glob(globs, item->text, err), item, err);
}

static int read_waiver(void *context, const struct node *item, struct error *err)
{
    static const char *const keys[] = { "check", "why", NULL };
    static const char *const checks[] = { "pinned-image", "shared-kernel", "cgroup-limits",
                                          "active-outputs", NULL };
    struct plan *plan = context;
    const char *check, *why;
    if (fields_check(item, "a waiver", keys, err) < 0 ||
        field_needed(item, "check", &check, err) < 0 || field_needed(item, "why", &why, err) < 0)
        return -1;
    int found = choose("waivable check", check, checks, err);
    if (found < 0)
        return error_locate(err, node_get(item, "check")->at);
    *VECTOR_ADD(&plan->waivers) = (struct waiver){ checks[found], xstrdup(why) };
    return 0;
}

bool profile_is_name(const char *name)
{
    AUTO_FREE char *shown = text_escape(name);
    return strcmp(shown, name) == 0 && *name != '.' && !strchr(name, '/') &&
           strlen(name) <= LONGEST_NAME;
}

static bool is_date(const char *text)
{
    struct tm date = { 0 };
    const char *end = strptime(text, "%Y-%m-%d", &date);
    int day = date.tm_mday;
    return strlen(text) == strlen("2027-06-30") && end && !*end && !strchr(text, ' ') &&
           timegm(&date) != -1 && date.tm_mday == day;
}

static int read_identity(const struct node *root, struct plan *plan, struct error *err)
{
    const char *name = NULL;
    if (field_text(root, "name", &name, err) < 0)
        return -1;
    if (name && !profile_is_name(name))
        return error_at(err, node_get(root, "name")->at,
                        "a name is one line of up to %d bytes, with no / and no leading dot",
                        LONGEST_NAME);
    if (field_copy(root, "name", &plan->profile_name, err) < 0 ||
        field_copy(root, "owner", &plan->owner, err) < 0 ||
        field_copy(root, "review_by", &plan->review_by, err) < 0)
        return -1;
    if (plan->review_by && !is_date(plan->review_by))
        return error_at(err, node_get(root, "review_by")->at,
                        "review_by must be a date written YYYY-MM-DD, not \"%.40s\"",
                        plan->review_by);
    return 0;
}

/* The threat is prose, which people also write as a list. */
static int add_sentence(void *context, const struct node *item, struct error *err)
{
    char **prose = context;
    if (node_check_text(item, "a part of the threat", err) < 0)
        return -1;
    AUTO_FREE char *before = *prose;
    *prose = before ? xformat("%s; %s", before, item->text) : xstrdup(item->text);
    return 0;
}

static int read_threat(const struct node *root, struct threat *threat, struct error *err)
{
    static const char *const keys[] = { "attacker_controls", "trusted_inputs", "sensitivity",
                                        "worst_case", NULL };
    static const char *const levels[] = { "public", "internal", "confidential", NULL };
    const struct node *map = node_get(root, "threat");
    const char *level = NULL;
    if (fields_check(map, "threat", keys, err) < 0 ||
        field_each(map, "attacker_controls", add_sentence, &threat->attacker_controls, err) < 0 ||
        field_each(map, "trusted_inputs", add_sentence, &threat->trusted_inputs, err) < 0 ||
        field_each(map, "worst_case", add_sentence, &threat->worst_case, err) < 0 ||
        field_text(map, "sensitivity", &level, err) < 0)
        return -1;
    if (!level)
        return 0;
    int found = choose("sensitivity", level, levels, err);
    threat->sensitivity = (enum sensitivity)(SENSITIVITY_PUBLIC + found);
    return located(found, node_get(map, "sensitivity"), err) < 0 ? -1 : 0;
}

static int read_settings(const struct node *root, struct plan *plan, struct error *err)
{
    static const struct {
        const char *key;
        int (*draft)(struct plan *plan, const char *text, struct error *err);
    } settings[] = {
        { "isolation", draft_isolation },   { "image", draft_image },
        { "workdir", draft_workdir },       { "scratch", draft_scratch },
        { "cache_size", draft_cache_size },
    };
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        const char *text = NULL;
        if (field_text(root, settings[i].key, &text, err) < 0)
            return -1;
        if (text && settings[i].draft(plan, text, err) < 0)
            return error_locate(err, node_get(root, settings[i].key)->at);
    }
    return field_switch(root, "strict", &plan->strict, err);
}

static int read_outputs(const struct node *root, struct plan *plan, struct error *err)
{
    static const char *const keys[] = { "keep",   "require",  "allow",       "quarantine",
                                        "review", "max_size", "max_entries", "max_depth",
                                        "mirror", NULL };
    const char *mirror = NULL;
    const struct node *map = node_get(root, "outputs");
    struct output_rules *outputs = &plan->outputs;
    if (fields_check(map, "outputs", keys, err) < 0 ||
        field_each(map, "keep", read_glob, &outputs->keep, err) < 0 ||
        field_each(map, "require", read_glob, &outputs->require, err) < 0 ||
        read_grants(map, "allow", &allowances, plan, err) < 0 ||
        field_text(map, "mirror", &mirror, err) < 0 ||
        (mirror && draft_mirror(plan, mirror, err) < 0) ||
        field_switch(map, "review", &outputs->review, err) < 0)
        return -1;
    for (enum budget part = 0; part < BUDGET_COUNT; part++)
        if (field_amount(map, &budget_kinds[part], budget_part(outputs, part), err) < 0)
            return -1;
    return field_switch(map, "quarantine", &outputs->quarantine, err);
}

int profile_read(const struct tree *tree, struct plan *plan, struct error *err)
{
    static const char *const keys[] = {
        "version",
        "name",
        "owner",
        "review_by",
        "threat",
        "isolation",
        "image",
        "strict",
        "scratch",
        "project",
        "inputs",
        "exclude",
        "include_credentials",
        "mounts",
        "caches",
        "cache_size",
        "workdir",
        "env",
        "network",
        "secrets",
        "ca",
        "publish",
        "home",
        "prepare",
        "limits",
        "outputs",
        "waive",
        "handoff",
        NULL,
    };
    const struct node *root = fields_root(tree, keys, err);
    if (!root || read_identity(root, plan, err) < 0 || read_threat(root, &plan->threat, err) < 0 ||
        read_settings(root, plan, err) < 0 || read_grants(root, "inputs", &inputs, plan, err) < 0 ||
        read_project(root, plan, err) < 0 ||
        field_each(root, "exclude", read_glob, &plan->exclude, err) < 0 ||
        read_grants(root, "include_credentials", &credential_files, plan, err) < 0 ||
        read_grants(root, "mounts", &mounts, plan, err) < 0 ||
        read_grants(root, "caches", &caches, plan, err) < 0 ||
        read_variables(root, plan, err) < 0 || egress_grants_read(root, plan, err) < 0 ||
        field_limits(root, &plan->limits, err) < 0 || read_outputs(root, plan, err) < 0 ||
        field_each(root, "waive", read_waiver, plan, err) < 0 ||
        handoff_read(root, &plan->handoff, err) < 0 || publish_read(root, plan, err) < 0 ||
        home_files_read(root, plan, err) < 0 || preload_read(root, &plan->preload, err) < 0)
        return -1;
    plan->profile_digest = node_digest(root);
    return 0;
}
