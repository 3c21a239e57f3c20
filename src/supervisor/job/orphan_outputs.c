#include "supervisor/job/orphan_outputs.h"

#include <sys/param.h>

#include "base/formats/json_text.h"
#include "supervisor/gate/gate.h"

static json_int_t add_set(const struct state *state, enum change_store store, const char *id,
                          struct gate_result *result)
{
    AUTO_CHANGE_SET struct change_set set;
    struct error none;
    json_int_t files = 0;
    change_set_discard_draft(state, store, id);
    if (change_set_open(state, store, id, false, &set, &none) < 0)
        return 0;
    *(store == STORE_UNDO ? &result->undo : &result->waiting) = change_set_kept(&set);
    result->in_place |= set.in_place;
    VECTOR_EACH (change, &set.changes) {
        const struct file_state *after = &change->side[SIDE_AFTER];
        *VECTOR_ADD(after->mode ? &result->outputs : &result->removals) = (struct output){
            .path = xstrdup(change->path),
            .mode = after->mode,
            .size = after->size,
            .hashed = after->hashed,
            .digest = after->digest,
            .verdict = store == STORE_UNDO ? OUTPUT_RELEASED : OUTPUT_HELD,
            .quarantined = !change->refused,
            .findings = findings_copy(&change->findings),
        };
        files += after->mode && !S_ISDIR(after->mode);
    }
    return files;
}

void orphan_add_outputs(const struct state *state, const char *id, const json_t *end,
                        json_t *record)
{
    struct gate_result result = { .stopped = xstrdup("its supervisor ended") };
    json_int_t released = add_set(state, STORE_UNDO, id, &result);
    json_int_t held = add_set(state, STORE_WAITING, id, &result);
    json_t *omitted = json_null();
    if (json_object_get(end, "released"))
        omitted = json_pack("{sI sI}", "released", MAX(0, json_count(end, "released") - released),
                            "held", MAX(0, json_count(end, "held") - held));
    json_t *changes = gate_changes_json(&result);
    if (!*result.undo.id.text && !*result.waiting.id.text) {
        json_decref(changes);
        changes = json_null();
    }
    json_object_update_new(record, json_pack("{so so so}", "outputs", outputs_json(&result.outputs),
                                             "outputs_omitted", omitted, "changes", changes));
    gate_result_free(&result);
}
