/* Any bytes, as a file or as a command line, are judged or refused with a reason. */
#include <string.h>

#include "fuzz.h"
#include "judges/audit/report.h"

static void judge(struct audit *audit, int added, struct error *err)
{
    if (added < 0 || audit_judge(audit, err) < 0) {
        REQUIRE(*err->text && audit->verdict == VERDICT_UNKNOWN);
        return;
    }
    VECTOR_EACH (finding, &audit->findings) {
        REQUIRE(finding->line > 0 && *finding->message && *finding->fix);
        REQUIRE(audit->verdict != VERDICT_PASS || finding->severity == SEVERITY_LOW);
    }
    json_auto_t *report = audit_json(audit);
    json_auto_t *sarif = audit_sarif(audit);
    REQUIRE(sarif && json_array_size(json_object_get(report, "findings")) == audit->findings.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_AUDIT struct audit file = { 0 };
    AUTO_AUDIT struct audit command = { 0 };
    AUTO_FREE char *line = xstrndup((const char *)data, size);
    struct error err = { 0 };
    judge(&file, audit_add_text(&file, "file", (const char *)data, size, &err), &err);
    judge(&command, audit_add_command(&command, (char *[]){ line, NULL }, &err), &err);
    return 0;
}
