#include "base/formats/json_text.h"
#include "front/batch/cluster/cluster.h"
#include "front/common/cli.h"
#include "front/manage/checkup.h"

static void print_report(const struct checkup *checkup, enum verdict verdict)
{
    json_t *checks = json_array();
    VECTOR_EACH (item, checkup)
        json_array_append_new(checks,
                              json_pack("{ss ss sb so}", "id", item->id, "verdict",
                                        verdict_name(item->verdict), "required", item->required,
                                        "observed", json_text(item->observed)));
    print_json(json_pack("{ss ss so}", "schema", "cordon.doctor/1", "verdict",
                         verdict_name(verdict), "checks", checks));
}

static void print_table(const struct checkup *checkup, enum verdict verdict)
{
    bool weaker = false;
    VECTOR_EACH (item, checkup) {
        const char *word = verdict_name(item->verdict);
        if (!item->required && item->verdict == VERDICT_FAIL) {
            word = item->is_choice ? "missing" : "weaker";
            weaker |= !item->is_choice;
        }
        print_line("%-8s %-9s %s", word, item->id, item->observed);
    }
    print_line("%s", verdict != VERDICT_PASS ? "Jobs cannot run here until that is fixed."
                     : weaker                ? "Jobs run here, with the weaker controls above."
                                             : "Jobs run here with every control.");
}

int command_doctor(char **argv)
{
    const char *json = NULL;
    const struct command_line line = {
        .name = "doctor",
        .summary = "Say what this machine can enforce, and the fix for what it cannot.",
        .example = "cordon doctor",
        .flags = (const struct flag[]){ JSON_FLAG(&json), { 0 } },
    };
    int status;
    if (!cli_read(&line, argv, NULL, &status))
        return status;
    struct checkup checkup = { 0 };
    checkup_run(&checkup);
    checkup_add_choice(&checkup, "slurm", slurm_survey);
    checkup_add_choice(&checkup, "kubernetes", kubernetes_survey);
    enum verdict verdict = VERDICT_PASS;
    VECTOR_EACH (item, &checkup)
        if (item->required)
            verdict = verdict_worst(verdict, item->verdict);
    (json ? print_report : print_table)(&checkup, verdict);
    checkup_free(&checkup);
    return verdict_status(verdict);
}
