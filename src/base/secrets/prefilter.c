#include "base/secrets/prefilter.h"

#include <ctype.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "base/secrets/rules.h"

/* Every credential that a rule finds holds one of these hints. After a hint's first two characters:
 *     * is a letter or a digit        = is = or :, after a few quotes, brackets and blanks
 *     # is a digit                    @ is an @ that comes before the next slash or blank
 *     $ is anything but a word that is too short for a value
 * A hint that starts with ~ is compared in any case. */
// clang-format off
static const char *const hints[] = {
    "PRIVATE KEY", "Static key", "Private-Lines", "AGE-SECRET",
    "~pass=", "~password=", "~passwd=", "~passphrase=", "~pwd=", "~secret=", "~token=", "~key=",
    "~key_base=", "~authorization=", "~bearer ",
    "~-password $", "~-secret $", "~-token $", "~-apikey $", "~-api-key $", "://@",
    " -u ", " -u=", " --user ", " --user=",
    "eyJ", "p8e-", "pat**************.", "LTAI", "sk-ant-", "AKCp", "ATATT3", "AKIA", "ASIA",
    "xkeysib-", "bkua_", "CCIPAT_", "CLOJARS_", "cio********************", "dapi****************",
    "_v1_********************", "/webhooks/#", "dckr_", "dp.pt.", "dp.st.", "dp.sa.", "dp.ct.",
    "dt0c01.", "figd_", "fm2_", "gho_", "ghp_", "ghr_", "ghs_", "ghu_", "github_pat_", "glpat-",
    "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-", "AIza", "GOCSPX-", "ya29.", "glsa_", "gsk_",
    "HRKU-", "hf_****************", "lsv2_", "lin_api_", "-us#", "nfp_", "NRAK-", "ntn_",
    "npm_****************", "oy2****************", "sk-proj-", "sk-svcacct-", "sk-admin-",
    "sk-********************", "sk-or-v1-", "pplx-", "pscale_", "PMAK-", "pul-", "pypi-AgE",
    "r8_****************", "rubygems_", "SG.", "sntry", "shpat_", "shpca_", "shppa_", "shpss_",
    "xox*-#", "xapp-#", "hooks.slack.com", "sqa_", "sqp_", "squ_", "sq0atp-", "sq0csp-", "k_live_",
    "k_test_", "whsec_", "sbp_", "sb_secret_", "tskey-", ":AA", ".atlasv1.", "SK****************",
    "hvb.", "hvs.", "xai-",
};
// clang-format on

/* Chains of the hints whose first two characters hash alike, as indexes plus one. */
static uint8_t first_hint[1024], next_hint[ARRAY_LEN(hints)];
_Static_assert(ARRAY_LEN(hints) <= UINT8_MAX, "an index must fit in a byte");

/* A letter's five low bits are the same in both cases. */
static unsigned hash(const char *two)
{
    return (two[0] & 31U) << 5 | (two[1] & 31U);
}

static void index_hints(void)
{
    for (size_t i = 0; i < ARRAY_LEN(hints); i++) {
        uint8_t *first = &first_hint[hash(hints[i] + (*hints[i] == '~'))];
        next_hint[i] = *first;
        *first = (uint8_t)(i + 1);
    }
}

static bool sign_follows(const char *text, const char *end)
{
    for (int most = 7; most && text < end && strchr("\\\"'] \t", *text); most--)
        text++;
    return text < end && (*text == '=' || *text == ':');
}

static bool at_sign_follows(const char *text, const char *end)
{
    while (text < end && *text != '@' && *text != '/' && *text != ' ' && *text != '\n')
        text++;
    return text < end && *text == '@';
}

/* As in "X-Api-Key and", which the record of a job with a secret says. */
static bool short_word_follows(const char *text, const char *end)
{
    const char *at = text;
    while (at < end && isalpha((unsigned char)*at) && at - text < SECRET_SHORTEST_VALUE - 1)
        at++;
    return at > text && at < end && *at == ' ';
}

static bool starts_with_hint(const char *text, const char *end, const char *hint)
{
    bool any_case = *hint == '~';
    for (hint += any_case; *hint && text < end; hint++, text++) {
        int character = any_case ? tolower((unsigned char)*text) : (unsigned char)*text;
        if (*hint == '=' || *hint == '@')
            return (*hint == '=' ? sign_follows : at_sign_follows)(text, end);
        if (*hint == '$')
            return !short_word_follows(text, end);
        if (!(*hint == '*'   ? isalnum(character)
              : *hint == '#' ? isdigit(character)
                             : character == *hint))
            return false;
    }
    return !*hint || *hint == '$';
}

bool prefilter_may_match(const char *text, size_t size)
{
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;
    pthread_once(&indexed, index_hints);
    for (size_t at = 0; at + 1 < size; at++)
        for (unsigned i = first_hint[hash(text + at)]; i; i = next_hint[i - 1])
            if (starts_with_hint(text + at, text + size, hints[i - 1]))
                return true;
    return false;
}
