#include "supervisor/gate/overwrite.h"

void view_start(struct destination_view *view, const struct gate_order *order,
                const struct outputs *outputs)
{
    view->order = order;
    ledger_start(&view->ledger, order->state, order->destination);
    links_gather(&view->links, outputs);
}

int view_finish(struct destination_view *view, struct error *err)
{
    links_free(&view->links);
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
    if (output->target && link_leads_out(&view->links, order->destination_fd, output))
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
    } else if (now->mode && S_ISDIR(output->mode)) {
        judge_blocked(rules, output, S_ISLNK(now->mode));
    } else if (now->mode && !is_there_already(output, now) &&
               !(output->ancestry && same_content(now, &output->ancestry->input)) &&
               !ledger_has(&view->ledger, output->path, &now->digest)) {
        hold(rules, output, false,
             "it would replace a file that is neither its input nor an earlier release");
    }
}
