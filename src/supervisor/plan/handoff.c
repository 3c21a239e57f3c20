/* The profile's `handoff` map: what only its author knows. It grants nothing. */
#include "supervisor/plan/fields.h"
#include "supervisor/plan/profile.h"

static int add_text(void *texts, const struct node *item, struct error *err)
{
    return node_add_text(item, "an entry of the handoff", texts, err);
}

static int read_decision(void *context, const struct node *item, struct error *err)
{
    static const char *const keys[] = { "decision", "why", "rejected", "decisive_test", NULL };
    struct handoff *handoff = context;
    const char *what;
    if (fields_check(item, "a decision", keys, err) < 0 ||
        field_needed(item, "decision", &what, err) < 0)
        return -1;
    struct handoff_decision *decision = VECTOR_ADD(&handoff->decisions);
    decision->what = xstrdup(what);
    if (field_copy(item, "why", &decision->why, err) < 0 ||
        field_copy(item, "decisive_test", &decision->decisive_test, err) < 0)
        return -1;
    return field_each(item, "rejected", add_text, &decision->rejected, err);
}

static int read_approval(void *context, const struct node *item, struct error *err)
{
    static const char *const keys[] = { "action", "by", "date", NULL };
    struct handoff *handoff = context;
    const char *action, *by;
    if (fields_check(item, "an approval", keys, err) < 0 ||
        field_needed(item, "action", &action, err) < 0 || field_needed(item, "by", &by, err) < 0)
        return -1;
    struct handoff_approval *approval = VECTOR_ADD(&handoff->approvals);
    *approval = (struct handoff_approval){ xstrdup(action), xstrdup(by) };
    return field_copy(item, "date", &approval->date, err);
}

int handoff_read(const struct node *root, struct handoff *handoff, struct error *err)
{
    static const char *const keys[] = { "scope",          "exclusions",       "success",
                                        "decisions",      "approvals",        "rollback",
                                        "accepted_risks", "escalation_owner", NULL };
    const struct node *map = node_get(root, "handoff");
    if (fields_check(map, "handoff", keys, err) < 0 ||
        field_copy(map, "scope", &handoff->scope, err) < 0 ||
        field_copy(map, "rollback", &handoff->rollback, err) < 0 ||
        field_copy(map, "escalation_owner", &handoff->escalation_owner, err) < 0 ||
        field_each(map, "exclusions", add_text, &handoff->exclusions, err) < 0 ||
        field_each(map, "success", add_text, &handoff->success, err) < 0 ||
        field_each(map, "accepted_risks", add_text, &handoff->accepted_risks, err) < 0 ||
        field_each(map, "decisions", read_decision, handoff, err) < 0)
        return -1;
    return field_each(map, "approvals", read_approval, handoff, err);
}

void handoff_free(struct handoff *handoff)
{
    VECTOR_EACH (decision, &handoff->decisions) {
        free(decision->what);
        free(decision->why);
        free(decision->decisive_test);
        strings_free(&decision->rejected);
    }
    VECTOR_EACH (approval, &handoff->approvals) {
        free(approval->action);
        free(approval->by);
        free(approval->date);
    }
    free(handoff->decisions.items);
    free(handoff->approvals.items);
    free(handoff->scope);
    free(handoff->rollback);
    free(handoff->escalation_owner);
    strings_free(&handoff->exclusions);
    strings_free(&handoff->success);
    strings_free(&handoff->accepted_risks);
}
