#include "supervisor/gate/overwrite.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/steps.h"
#include "supervisor/gate/usual.h"

#define MOST_FOLLOWED 40 /* past this the kernel says ELOOP, so the link leads nowhere */
#define MOST_STEPS 2000

/* Where a link will lead in the destination, once the other links of its release are there too. */
struct search {
    const struct links *links;
    const struct gate_order *order;
    int steps;
};

static int by_path(const void *first, const void *second)
{
    return strcmp((*(const struct output *const *)first)->path,
                  (*(const struct output *const *)second)->path);
}

/* `outputs` must not move while `links` is in use. */
static void links_gather(struct links *links, const struct outputs *outputs)
{
    *links = (struct links){ 0 };
    VECTOR_EACH (output, outputs)
        if (output->target)
            *VECTOR_ADD(&links->by_path) = output;
    VECTOR_SORT(&links->by_path, by_path);
}

/* The target of a link that may still be put at `path`, or NULL. */
static const char *coming_target(const struct links *links, const char *path)
{
    const struct output wanted = { .path = (char *)path }, *key = &wanted;
    const struct output **found =
        bsearch(&key, links->by_path.items, links->by_path.count, sizeof(void *), by_path);
    return found && !output_obstacle(*found) ? (*found)->target : NULL;
}

/* NULL if no link is there. A place that cannot be looked at counts as a way out. */
static char *present_target(int destination_fd, const char *path)
{
    char target[PATH_MAX];
    AUTO_CLOSE int fd = open_beneath(destination_fd, path, O_PATH | O_NOFOLLOW, 0);
    ssize_t length = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof(target));
    if (length < 0)
        return errno == ENOENT || errno == ENOTDIR ? NULL : xstrdup("/");
    return xstrndup(target, (size_t)length);
}

/* Follows `target` and then `rest`, from `folder`. A link that is still to come may be held, so
 * what stands in its place now is followed too. */
static bool leads_out(struct search *search, const char *folder, const char *target,
                      const char *rest, int followed)
{
    const char *inside = target_in_project(search->order, target);
    if (*target == '/' && !inside)
        return *rest || !is_shown_program(search->order->project, target);
    if (followed > MOST_FOLLOWED)
        return false;
    if (inside)
        return leads_out(search, "", inside, rest, followed);
    AUTO_FREE char *parts = xformat("%s/%s", target, rest), *at = xstrdup(folder);
    for (char *left = parts, *part; (part = strsep(&left, "/"));) {
        if (!*part || strcmp(part, ".") == 0)
            continue;
        AUTO_FREE char *joined = path_join(at, part), *before = at;
        at = path_normal(joined);
        if (!at || search->steps++ > MOST_STEPS)
            return true;
        const char *coming = coming_target(search->links, at), *after = left ? left : "";
        AUTO_FREE char *present = present_target(search->order->destination_fd, at);
        bool differs = coming && (!present || strcmp(coming, present) != 0);
        if (differs && leads_out(search, before, coming, after, followed + 1))
            return true;
        if (present)
            return leads_out(search, before, present, after, followed + 1);
    }
    return false;
}

/* Also true if it takes too many steps to tell. */
static bool link_leads_out(const struct destination_view *view, const struct output *link)
{
    struct search search = { &view->links, view->order };
    AUTO_FREE char *folder = path_parent(link->path);
    return leads_out(&search, folder, link->target, "", 1);
}

void view_start(struct destination_view *view, const struct gate_order *order,
                const struct outputs *outputs)
{
    view->order = order;
    ledger_start(&view->ledger, order->state, order->destination);
    links_gather(&view->links, outputs);
}

int view_finish(struct destination_view *view, struct error *err)
{
    free(view->links.by_path.items);
    return ledger_finish(&view->ledger, err);
}

static void hold(const struct output_rules *rules, struct output *output, bool final,
                 const char *detail)
{
    output_find(output, rules, FINDING_OVERWRITE, "%s", detail)->final = final;
}

void judge_blocked(const struct output_rules *rules, struct output *output, bool by_link)
{
    if (by_link)
        output_find(output, rules, FINDING_PATH,
                    "it would be written through a link in the destination");
    else
        hold(rules, output, true, "a file in the destination has the name of its folder");
}

static bool is_there_already(const struct output *output, const struct file_state *now)
{
    return output->hashed && now->hashed && digest_equal(&now->digest, &output->digest) &&
           (now->mode & S_IFMT) == (output->mode & S_IFMT);
}

/* In place, only a file that the job was given may be replaced or deleted. */
static void judge_in_place(const struct output_rules *rules, struct output *output,
                           const struct file_state *now)
{
    const struct ancestry *ancestry = output->ancestry;
    bool is_own = ancestry && ancestry->input_is_own;
    if (!now->mode) {
        if (is_own && output->mode && !S_ISDIR(ancestry->input.mode) && !now->blocked)
            hold(rules, output, false, "it was removed on the host while the job had it");
    } else if (is_own ? same_content_and_mode(now, &ancestry->input)
                      : ancestry && same_content(now, &ancestry->input)) {
        return;
    } else if (!is_there_already(output, now) || (is_own && (now->mode ^ output->mode) & 0777)) {
        hold(rules, output, !is_own,
             is_own ? "it was edited on the host while the job had it"
                    : "the host has a file of that name that the job never saw");
    }
}

void judge_overwrite(struct destination_view *view, struct output *output,
                     const struct file_state *now)
{
    const struct gate_order *order = view->order;
    const struct output_rules *rules = order->rules;
    if (output->target && link_leads_out(view, output))
        output_find(output, rules, FINDING_PATH,
                    "a link that another one in the destination leads out of it");
    /* A file that the destination already has is no new autorun finding. */
    VECTOR_EACH (finding, &output->findings)
        finding->allowed |= finding->kind == FINDING_AUTORUN && is_there_already(output, now) &&
                            !(output->mode & ~now->mode & 0111);
    if (S_ISDIR(now->mode)) {
        if (!S_ISDIR(output->mode))
            hold(rules, output, true, "a folder in the destination has its name");
    } else if (now->mode && !now->hashed) {
        hold(rules, output, true, "it would replace something that cannot be read, or kept");
    } else if (order->in_place) {
        judge_in_place(rules, output, now);
    } else if (now->mode && S_ISDIR(output->mode) &&
               !(output->ancestry && output->ancestry->input_is_own)) {
        judge_blocked(rules, output, S_ISLNK(now->mode));
    } else if (now->mode && !is_there_already(output, now) &&
               !(output->ancestry && same_content(now, &output->ancestry->input)) &&
               !ledger_has(&view->ledger, output->path, &now->digest)) {
        hold(rules, output, false,
             output->mode
                 ? "it would replace a file that is neither its input nor an earlier release"
                 : "it would be deleted, and is neither an input nor an earlier release");
    }
}
