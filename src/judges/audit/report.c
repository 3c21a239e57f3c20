#include "judges/audit/report.h"

#include <ctype.h>
#include <string.h>

#include "base/formats/json_text.h"

char *audit_finding_line(const struct audit_finding *finding)
{
    const struct container *container = finding->container;
    bool named = *container->name && container->dialect != DIALECT_COMMAND;
    return xformat("%s%s%s", named ? container->name : "", named ? ": " : "", finding->message);
}

char *audit_summary(const struct audit *audit)
{
    size_t counts[SEVERITY_COUNT] = { 0 };
    VECTOR_EACH (finding, &audit->findings)
        counts[finding->severity]++;
    struct buffer text = { 0 };
    buffer_add_text(
        &text, audit->verdict == VERDICT_FAIL     ? "this is not a meaningful sandbox"
               : audit->verdict == VERDICT_WAIVED ? "every finding that would count has a reason"
               : audit->verdict == VERDICT_PASS
                   ? "as configured, this is a meaningful sandbox"
                   : "what was read does not settle whether this is a meaningful sandbox");
    const char *before = " (";
    for (size_t severity = SEVERITY_COUNT; severity-- > 0;) {
        if (!counts[severity])
            continue;
        buffer_format(&text, "%s%zu %s", before, counts[severity], severity_names[severity]);
        before = ", ";
    }
    buffer_add_text(&text, audit->findings.count ? ")" : "");
    return buffer_take(&text);
}

static json_t *finding_json(const struct audit_finding *finding)
{
    const struct audit_rule_text *rule = &audit_rules[finding->rule];
    AUTO_FREE char *message = audit_finding_line(finding);
    return json_pack("{so sI so ss ss so ss so ss*}", "file",
                     json_text(finding->container->source->name), "line", (json_int_t)finding->line,
                     "container", json_text(finding->container->name), "rule", rule->name,
                     "severity", severity_names[finding->severity], "message", json_text(message),
                     "consequence", rule->consequence, "fix", json_text(finding->fix), "waived",
                     finding->waived_for);
}

json_t *audit_json(const struct audit *audit)
{
    json_t *containers = json_array(), *findings = json_array();
    VECTOR_EACH (each, &audit->containers) {
        const struct container *container = *each;
        if (container->runs)
            json_array_append_new(containers, json_pack("{so sI so}", "file",
                                                        json_text(container->source->name), "line",
                                                        (json_int_t)container->line, "name",
                                                        json_text(container->name)));
    }
    VECTOR_EACH (finding, &audit->findings)
        json_array_append_new(findings, finding_json(finding));
    AUTO_FREE char *summary = audit_summary(audit);
    return json_pack("{ss ss ss so so}", "schema", "cordon.audit/1", "verdict",
                     verdict_name(audit->verdict), "summary", summary, "containers", containers,
                     "findings", findings);
}

static json_t *uri_of(const char *path)
{
    AUTO_BUFFER struct buffer uri = { 0 };
    buffer_add_text(&uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buffer_format(&uri, isalnum(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return json_string(buffer_text(&uri));
}

/* SARIF reads brackets as a link, and braces as the place of an argument. */
static json_t *sarif_message(const struct audit_finding *finding)
{
    AUTO_FREE char *line = audit_finding_line(finding);
    AUTO_FREE char *plain =
        xformat("%s. %s %s", line, audit_rules[finding->rule].consequence, finding->fix);
    AUTO_BUFFER struct buffer text = { 0 };
    for (const char *at = plain; *at; at++) {
        if (strchr("[]\\{}", *at))
            buffer_add(&text, strchr("{}", *at) ? at : "\\", 1);
        buffer_add(&text, at, 1);
    }
    return json_pack("{so}", "text", json_text(buffer_text(&text)));
}

/* A result that is no failure must have the level "none", which viewers hide. So an unknown is a
 * warning, and says what it is in its properties. */
static json_t *sarif_result(const struct audit_finding *finding)
{
    static const char *const levels[SEVERITY_COUNT] = { "warning", "note", "warning", "error",
                                                        "error" };
    const char *path = finding->container->source->name;
    json_t *place = json_pack("{s{s{so ss*} s{sI}}}", "physicalLocation", "artifactLocation", "uri",
                              uri_of(path), "uriBaseId", *path == '/' ? NULL : "%SRCROOT%",
                              "region", "startLine", (json_int_t)finding->line);
    json_t *waivers = finding->waived_for ? json_pack("[{ss ss}]", "kind", "external",
                                                      "justification", finding->waived_for)
                                          : NULL;
    return json_pack("{ss si ss so s[o] s{ss} so*}", "ruleId", audit_rules[finding->rule].name,
                     "ruleIndex", (int)finding->rule, "level", levels[finding->severity], "message",
                     sarif_message(finding), "locations", place, "properties", "severity",
                     severity_names[finding->severity], "suppressions", waivers);
}

json_t *audit_sarif(const struct audit *audit)
{
    json_t *rules = json_array(), *results = json_array();
    for (size_t i = 0; i < RULE_COUNT; i++)
        json_array_append_new(rules,
                              json_pack("{ss s{ss}}", "id", audit_rules[i].name, "shortDescription",
                                        "text", audit_rules[i].consequence));
    VECTOR_EACH (finding, &audit->findings)
        json_array_append_new(results, sarif_result(finding));
    json_t *run =
        json_pack("{s{s{ss ss so}} ss so s{ss}}", "tool", "driver", "name", "cordon", "version",
                  CORDON_VERSION, "rules", rules, "columnKind", "unicodeCodePoints", "results",
                  results, "properties", "verdict", verdict_name(audit->verdict));
    return json_pack("{ss ss s[o]}", "$schema", "https://json.schemastore.org/sarif-2.1.0.json",
                     "version", "2.1.0", "runs", run);
}
