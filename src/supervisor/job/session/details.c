/* Reading a request's details. */
#include <string.h>

#include "base/fd.h"
#include "supervisor/boundary/channel/steps.h"
#include "supervisor/job/session/session.h"
#include "supervisor/plan/draft.h"

static void allow(struct output_rules *rules, enum finding_kind kind, const char *match)
{
    *VECTOR_ADD(&rules->allow) =
        (struct output_allowance){ kind, match && *match ? xstrdup(match) : NULL, NULL };
}

static void copy_rules(const struct output_rules *from, struct output_rules *to)
{
    *to = (struct output_rules){ .max_size = from->max_size,
                                 .max_entries = from->max_entries,
                                 .max_depth = from->max_depth,
                                 .usual = from->usual,
                                 .quarantine = from->quarantine,
                                 .review = from->review };
    strings_add_all(&to->keep, &from->keep);
    strings_add_all(&to->require, &from->require);
    VECTOR_EACH (allowance, &from->allow)
        allow(to, allowance->kind, allowance->match);
}

static bool take_structured(struct details *details, const struct read_step *step)
{
    uint32_t kind = step->header.flags;
    if (step->header.kind == DETAIL_ALLOW && kind < FINDING_KIND_COUNT) {
        allow(&details->rules, kind, step->first);
        strings_take(&details->allowed, xformat("%s%s%s", finding_kinds[kind].name,
                                                *step->first ? ":" : "", step->first));
        return true;
    }
    if (step->header.kind == DETAIL_CROWDED) {
        details->is_crowded = true;
        return true;
    }
    if (step->header.kind == DETAIL_BUDGET && kind < BUDGET_COUNT) {
        *budget_part(&details->rules, kind) = step->header.number;
        return true;
    }
    if (step->header.kind == DETAIL_TERMINAL && !details->terminal_name &&
        step->header.second_size == sizeof(details->terminal)) {
        memcpy(&details->terminal, step->second, sizeof(details->terminal));
        details->terminal_name = xstrdup(step->first);
        return true;
    }
    if (step->header.kind != DETAIL_INPUT ||
        step->header.second_size != sizeof(struct manifest_entry))
        return false;
    struct manifest_entry *entry = VECTOR_ADD(&details->inputs);
    memcpy(entry, step->second, sizeof(*entry));
    entry->path = xstrdup(step->first);
    entry->input = INPUT_PUT;
    return true;
}

static bool take_detail(struct details *details, const struct read_step *step)
{
    struct strings *const lists[DETAIL_OWNER + 1] = {
        [DETAIL_ARGUMENT] = &details->arguments,
        [DETAIL_VARIABLE] = &details->variables,
        [DETAIL_PUT] = &details->put,
        [DETAIL_KEEP] = &details->rules.keep,
        [DETAIL_REQUIRE] = &details->rules.require,
        [DETAIL_EXCLUDE] = &details->exclude,
    };
    char **const texts[DETAIL_OWNER + 1] = {
        [DETAIL_FOLDER] = &details->folder,
        [DETAIL_PATH] = &details->path,
        [DETAIL_DESTINATION] = &details->destination,
        [DETAIL_FLAGS] = &details->flags,
        [DETAIL_OWNER] = &details->owner,
    };
    uint32_t kind = step->header.kind;
    if (kind <= DETAIL_OWNER && lists[kind])
        strings_add(lists[kind], step->first);
    else if (kind <= DETAIL_OWNER && texts[kind] && !*texts[kind])
        *texts[kind] = xstrdup(step->first);
    else
        return take_structured(details, step);
    return true;
}

int details_read(int fd, const struct output_rules *rules, struct details *details,
                 struct error *err)
{
    struct read_step step = { 0 };
    bool sound = lseek(fd, 0, SEEK_SET) == 0;
    copy_rules(rules, &details->rules);
    while (sound && step_read(fd, &step))
        sound = take_detail(details, &step);
    buffer_free(&step.text);
    return sound ? 0 : error_set(err, "the session cannot read this request");
}

void details_free(struct details *details)
{
    struct strings *lists[] = { &details->arguments, &details->variables, &details->put,
                                &details->allowed, &details->exclude };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        strings_free(lists[i]);
    free(details->folder);
    free(details->path);
    free(details->flags);
    free(details->owner);
    free(details->terminal_name);
    free(details->destination);
    manifest_free(&details->inputs);
    output_rules_free(&details->rules);
}
