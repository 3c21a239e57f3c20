/* The same rules through libc, for a CPU that Vectorscan cannot run on, such as the plainest
 * models of virtual machines. Without it, no credential could be found there. */
#include <regex.h>
#include <string.h>

#include "base/text.h"
#include "helpers/scan/matcher.h"

#define ANY_CASE "(?i)"

struct match {
    size_t end;
    const struct secret_rule *rule;
};

struct matches {
    VECTOR(struct match) all;
};

static regex_t *compile_all(void)
{
    regex_t *compiled = xcalloc(secret_rule_count, sizeof(*compiled));
    for (size_t i = 0; i < secret_rule_count; i++) {
        const char *pattern = secret_rules[i].pattern;
        bool any_case = starts_with(pattern, ANY_CASE);
        if (regcomp(&compiled[i], pattern + (any_case ? strlen(ANY_CASE) : 0),
                    REG_EXTENDED | (any_case ? REG_ICASE : 0)) != 0)
            abort();
    }
    return compiled;
}

static void collect(const regex_t *compiled, const struct secret_rule *rule, const char *text,
                    size_t size, struct matches *matches)
{
    /* A match's last character may be the one that parts it from the next. */
    for (regmatch_t range = { 0, (regoff_t)size };
         regexec(compiled, text, 1, &range, REG_STARTEND) == 0;
         range = (regmatch_t){ range.rm_eo - 1, (regoff_t)size })
        *VECTOR_ADD(&matches->all) = (struct match){ (size_t)range.rm_eo, rule };
}

static int compare_ends(const void *first, const void *second)
{
    const struct match *a = first, *b = second;
    return (a->end > b->end) - (a->end < b->end);
}

void matcher_run_slowly(const char *text, size_t size, match_receiver *receive, void *context)
{
    static _Thread_local regex_t *compiled;
    if (!compiled)
        compiled = compile_all();
    AUTO_FREE char *ended = memcpy(xcalloc(size + 1, 1), text, size);
    struct matches matches = { 0 };
    for (size_t i = 0; i < secret_rule_count; i++)
        collect(&compiled[i], &secret_rules[i], ended, size, &matches);
    VECTOR_SORT(&matches.all, compare_ends);
    VECTOR_EACH (match, &matches.all)
        receive(context, match->rule, match->end);
    free(matches.all.items);
}
