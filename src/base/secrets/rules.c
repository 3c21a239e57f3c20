#include "base/secrets/rules.h"

#include "base/memory.h"

#define HEX "[0-9a-f]"
#define ALNUM "[0-9A-Za-z]"
#define UPPER "[0-9A-Z]"
#define URL64 "[0-9A-Za-z_-]"
#define BASE64 "[0-9A-Za-z+/]"
/* A short prefix counts only at the start of a word, which may follow an escape such as \n. */
#define START "(^|[^0-9A-Za-z]|\\\\[nrt]|%[0-9A-F]{2})"
/* Base64 data has short prefixes by chance, so these must also stand apart from such data. */
#define ALONE "(^|[^0-9A-Za-z+/]|\\\\[nrt])"
#define END "([^0-9A-Za-z+/]|$)"
/* The ends of the names that judge.c takes for a password's or a token's. A bare "key" is not one,
 * and data has it in every record. */
#define HINT "(pass(word|wd|phrase)?|pwd|secret|token|key_base)"
#define KEY_HINT "(api|access|secret|private|signing|encryption|master|auth)[_-]?key"
#define SIGN "\\\\?[\"']?\\]?[ \t]{0,4}[=:]"

/* A pattern asks for the start of a token only: enough to rule out chance, and few enough
 * characters to keep the database small and to catch a token that is cut short. Its syntax is
 * what POSIX and Vectorscan share, and (?i) at its start. */
const struct secret_rule secret_rules[] = {
    { "private key", "-----BEGIN [A-Z0-9 ]{0,16}PRIVATE KEY( BLOCK)?-----", SHAPE_KEY_BLOCK },
    { "private key", "---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----", SHAPE_KEY_BLOCK },
    { "private key", "-----BEGIN OpenVPN Static key V1-----", SHAPE_KEY_BLOCK },
    { "private key", "Private-Lines: [0-9]", SHAPE_KEY_BLOCK },
    { "age key", "AGE-SECRET-KEY-1" UPPER "{20}" },

    { "credential in an assignment", "(?i)" HINT SIGN, SHAPE_ASSIGNMENT },
    { "credential in an assignment", "(?i)" KEY_HINT SIGN, SHAPE_ASSIGNMENT },
    { "credential in an assignment", "(?i)-(password|secret|token|api-?key) ", SHAPE_ASSIGNMENT },
    { "credential in a header", "(?i)authorization[\"']?[:=] ?[\"']?(basic|token) ", SHAPE_HEADER },
    { "credential in a header", "(?i)bearer ", SHAPE_HEADER },
    { "password in a URL", "://[^[:space:]/?#@\"<>;]+@", SHAPE_URL },
    { "password", " (-u|--user)[ =][\"']?[0-9A-Za-z_.@-]+:", SHAPE_LOGIN },
    { "JSON Web Token", START "eyJ" URL64 "{8,}\\.eyJ" URL64 "{8}", SHAPE_TOKEN, "." },

    { "1Password token", "ops_eyJ" BASE64 "{20}", SHAPE_TOKEN, "+/" },
    { "Adobe secret", START "p8e-" ALNUM "{24}" },
    { "Airtable token", START "pat" ALNUM "{14}\\." HEX "{20}", SHAPE_TOKEN, "." },
    { "Alibaba Cloud key", ALONE "LTAI" ALNUM "{20}" END },
    { "Anthropic key", "sk-ant-[a-z]{3,5}[0-9]{2}-" URL64 "{20}" },
    { "Artifactory key", ALONE "AKCp" ALNUM "{69}" END },
    { "Atlassian token", "ATATT3" URL64 "{24}", SHAPE_TOKEN, "=" },
    { "AWS access key", ALONE "A[KS]IA" UPPER "{16}([^0-9A-Za-z+]|$)" },
    { "Azure storage key", "AccountKey=" BASE64 "{24}", SHAPE_TOKEN, "+/=" },
    { "Brevo key", "xkeysib-" HEX "{24}" },
    { "Buildkite token", "bkua_" HEX "{24}" },
    { "CircleCI token", "CCIPAT_" ALNUM "{20}" },
    { "Clojars token", "CLOJARS_" HEX "{24}" },
    { "crates.io token", ALONE "cio" ALNUM "{32}" END },
    { "Databricks token", START "dapi" HEX "{32}" },
    { "DigitalOcean token", "do[opr]_v1_" HEX "{24}" },
    { "Discord webhook", "discord(app)?\\.com/api/webhooks/[0-9]+/" URL64 "{24}" },
    { "Docker Hub token", "dckr_[op]at_" URL64 "{20}" },
    { "Doppler token", START "dp\\.(pt|st|sa|ct)\\.([a-z_]+\\.)?" ALNUM "{24}", SHAPE_TOKEN, "." },
    { "Dynatrace token", "dt0c01\\." UPPER "{24}\\.", SHAPE_TOKEN, "." },
    { "Figma token", START "figd_" URL64 "{32}" },
    { "Fly.io token", START "fm2_" BASE64 "{40}", SHAPE_TOKEN, "+/" },
    { "GitHub token", "gh[oprsu]_" ALNUM "{30}" },
    { "GitHub token", "github_pat_" ALNUM "{20}" },
    { "GitLab token", START "gl(pat|dt|rt|ptt|cbt|oas)-" URL64 "{20}", SHAPE_TOKEN, "." },
    { "Google API key", ALONE "AIza" URL64 "{35}" END },
    { "Google OAuth secret", "GOCSPX-" URL64 "{24}" },
    { "Google OAuth token", START "ya29\\." URL64 "{32}", SHAPE_TOKEN, "." },
    { "Grafana token", START "(glsa_|glc_eyJ)" ALNUM "{24}", SHAPE_TOKEN, "+/" },
    { "Groq key", START "gsk_" ALNUM "{40}" },
    { "Heroku key", "HRKU-" URL64 "{32}" },
    { "Hugging Face token", START "hf_" ALNUM "{34}" },
    { "LangSmith key", "lsv2_(pt|sk)_" HEX "{24}" },
    { "Linear key", "lin_api_" ALNUM "{24}" },
    { "Mailchimp key", START HEX "{32}-us[0-9]" },
    { "Netlify token", START "nfp_" ALNUM "{32}" },
    { "New Relic key", "NRAK-" UPPER "{24}" },
    { "Notion token", START "ntn_" ALNUM "{40}" },
    { "npm token", "npm_" ALNUM "{36}" },
    { "NuGet key", ALONE "oy2[0-9a-z]{43}" END },
    { "OpenAI key", START "sk-(proj|svcacct|admin)-" URL64 "{32}" },
    { "OpenAI key", START "sk-" ALNUM "{32}" },
    { "OpenRouter key", "sk-or-v1-" HEX "{24}" },
    { "Perplexity key", "pplx-" ALNUM "{40}" },
    { "PlanetScale token", "pscale_(tkn|pw|oauth)_" URL64 "{24}" },
    { "Postman key", "PMAK-" HEX "{24}" },
    { "Pulumi token", START "pul-" HEX "{40}" },
    { "PyPI token", "pypi-AgE" URL64 "{24}" },
    { "Replicate token", START "r8_" ALNUM "{37}" },
    { "RubyGems key", "rubygems_" HEX "{24}" },
    { "SendGrid key", START "SG\\." URL64 "{22}\\." URL64 "{16}", SHAPE_TOKEN, "." },
    { "Sentry token", "sntry[su]_" ALNUM "{24}", SHAPE_TOKEN, "+/=" },
    { "Shopify token", "shp(at|ca|pa|ss)_" HEX "{24}" },
    { "Slack token", START "(xox[abeprs]|xapp)-[0-9]+-[0-9A-Za-z-]{16}" },
    { "Slack webhook", "hooks\\.slack\\.com/services/T" UPPER "+/B" UPPER "+/" ALNUM "{20}" },
    { "SonarQube token", START "sq[apu]_" HEX "{40}" },
    { "Square token", "sq0(atp|csp)-" URL64 "{20}" },
    { "Stripe key", START "[rs]k_(live|test)_" ALNUM "{20}" },
    { "Stripe webhook secret", "whsec_" ALNUM "{24}", SHAPE_TOKEN, "+/" },
    { "Supabase key", START "(sbp_" HEX "{32}|sb_secret_" URL64 "{20})" },
    { "Tailscale key", "tskey-[a-z]+-" ALNUM "{8,}-" ALNUM "{16}" },
    { "Telegram bot token", "[0-9]{8}:AA" URL64 "{32}", SHAPE_TOKEN, ":" },
    { "Terraform token", ALNUM "{14}\\.atlasv1\\." ALNUM "{20}", SHAPE_TOKEN, "." },
    { "Twilio key", ALONE "SK" HEX "{32}" END },
    { "Vault token", START "hv[bs]\\." URL64 "{24}", SHAPE_TOKEN, "." },
    { "xAI key", START "xai-" ALNUM "{40}" },
};

const size_t secret_rule_count = ARRAY_LEN(secret_rules);
