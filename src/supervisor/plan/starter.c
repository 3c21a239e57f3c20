/* How the starter profile begins each text that its author must replace. */
#include "base/text.h"
#include "supervisor/plan/profile.h"

char *starter_unedited(const struct threat *threat)
{
    const char *const fields[][2] = { { "threat.attacker_controls", threat->attacker_controls },
                                      { "threat.trusted_inputs", threat->trusted_inputs },
                                      { "threat.worst_case", threat->worst_case } };
    AUTO_STRINGS struct strings marked = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (fields[i][1] && starts_with(fields[i][1], STARTER_MARK))
            strings_add(&marked, fields[i][0]);
    AUTO_FREE char *names = text_few_of(&marked);
    return marked.count ? xformat("%s: still the starter's text", names) : NULL;
}
