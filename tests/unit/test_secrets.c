#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <time.h>

#include "base/secrets/prefilter.h"
#include "base/secrets/secrets.h"
#include "helpers/scan/matcher.h"
#include "unit.h"

/* Expands <a20> to 20 letters and digits, and likewise h (hex), u (capitals), d (digits) and
 * l (small letters), so that no token is written in this file. */
static char *fake(const char *shape)
{
    static const char *const alphabets[128] = {
        ['a'] = "aB3cD4eF5gH6iJ7kL8mN9oP0qR1sT2u",
        ['h'] = "a1b2c3d4e5f60789c",
        ['u'] = "A2B3C4D5E6F7GHJKL",
        ['d'] = "1234567",
        ['l'] = "a1b2c3k4m5q6z",
    };
    struct buffer text = { 0 };
    for (size_t next = 0; *shape; shape++) {
        const char *alphabet = *shape == '<' ? alphabets[shape[1] & 127] : NULL;
        char *end = NULL;
        unsigned long count = alphabet ? strtoul(shape + 2, &end, 10) : 0;
        if (!count)
            buffer_add(&text, shape, 1);
        else
            shape = end;
        for (; count; count--, next++)
            buffer_add(&text, &alphabet[next % strlen(alphabet)], 1);
    }
    return buffer_take(&text);
}

#define KEY_HEADER                                                                                 \
    "-----BEGIN RSA PRIVATE"                                                                       \
    " KEY-----"
#define KEY_TRAILER                                                                                \
    "-----END RSA PRIVATE"                                                                         \
    " KEY-----"
#define KEY KEY_HEADER "\n<a64>\n<a64>\n<a10>==\n" KEY_TRAILER

static const char *const tokens[][2] = {
    { "age key", "AGE-SECRET-KEY-1<u58>" },
    { "JSON Web Token", "eyJ<a20>.eyJ<a60>.<a43>" },
    { "1Password token", "ops_eyJ<a200>" },
    { "Adobe secret", "p8e-<a32>" },
    { "Airtable token", "pat<a14>.<h64>" },
    { "Alibaba Cloud key", "LTAI<a20>" },
    { "Anthropic key", "sk-ant-api03-<a40>_<a50>AA" },
    { "Artifactory key", "AKCp<a69>" },
    { "Atlassian token", "ATATT3<a170>=<u8>" },
    { "AWS access key", "AKIA<u16>" },
    { "Brevo key", "xkeysib-<h64>-<a16>" },
    { "Buildkite token", "bkua_<h40>" },
    { "CircleCI token", "CCIPAT_<a22>_<h40>" },
    { "Clojars token", "CLOJARS_<h60>" },
    { "crates.io token", "cio<a32>" },
    { "Databricks token", "dapi<h32>" },
    { "DigitalOcean token", "dop_v1_<h64>" },
    { "Docker Hub token", "dckr_pat_<a27>" },
    { "Doppler token", "dp.st.dev.<a40>" },
    { "Dynatrace token", "dt0c01.<u24>.<u64>" },
    { "Figma token", "figd_<a40>" },
    { "Fly.io token", "fm2_<a50>+<a50>" },
    { "GitHub token", "ghp_<a36>" },
    { "GitHub token", "github_pat_<a22>_<a59>" },
    { "GitLab token", "glpat-<a20>" },
    { "Google API key", "AIza<a35>" },
    { "Google OAuth secret", "GOCSPX-<a28>" },
    { "Google OAuth token", "ya29.<a100>" },
    { "Grafana token", "glsa_<a32>_<h8>" },
    { "Groq key", "gsk_<a52>" },
    { "Heroku key", "HRKU-<a60>" },
    { "Hugging Face token", "hf_<a34>" },
    { "LangSmith key", "lsv2_pt_<h32>_<h10>" },
    { "Linear key", "lin_api_<a40>" },
    { "Mailchimp key", "<h32>-us12" },
    { "Netlify token", "nfp_<a36>" },
    { "New Relic key", "NRAK-<u27>" },
    { "Notion token", "ntn_<a46>" },
    { "npm token", "npm_<a36>" },
    { "NuGet key", "oy2<l43>" },
    { "OpenAI key", "sk-proj-<a60>-<a60>" },
    { "OpenAI key", "sk-<a48>" },
    { "OpenRouter key", "sk-or-v1-<h64>" },
    { "Perplexity key", "pplx-<a48>" },
    { "PlanetScale token", "pscale_tkn_<a43>" },
    { "Postman key", "PMAK-<h24>-<h34>" },
    { "Pulumi token", "pul-<h40>" },
    { "PyPI token", "pypi-AgE<a150>" },
    { "Replicate token", "r8_<a37>" },
    { "RubyGems key", "rubygems_<h48>" },
    { "SendGrid key", "SG.<a22>.<a43>" },
    { "Sentry token", "sntryu_<h64>" },
    { "Shopify token", "shpat_<h32>" },
    { "Slack token", "xoxb-<d12>-<d12>-<a24>" },
    { "SonarQube token", "squ_<h40>" },
    { "Square token", "sq0atp-<a22>" },
    { "Stripe key", "sk_live_<a24>" },
    { "Stripe webhook secret", "whsec_<a32>" },
    { "Supabase key", "sbp_<h40>" },
    { "Tailscale key", "tskey-auth-<a12>-<a32>" },
    { "Telegram bot token", "<d10>:AA<a33>" },
    { "Terraform token", "<a14>.atlasv1.<a67>" },
    { "Twilio key", "SK<h32>" },
    { "Vault token", "hvs.<a90>" },
    { "xAI key", "xai-<a80>" },
};

static const char *const in_context[][2] = {
    { "a\n" KEY "\nb", "a\n[masked: private key]\nb" },
    { "\"" KEY_HEADER "\\n<a64>\\n<a20>\\n" KEY_TRAILER "\\n\"", "\"[masked: private key]\\n\"" },
    { KEY_HEADER "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,<u32>\n\n<a64>\n" KEY_TRAILER,
      "[masked: private key]" },
    { "log: " KEY_HEADER "\nlog: <a64>\nlog: <a8>\nlog: " KEY_TRAILER "\n",
      "log: [masked: private key]\n" },
    { KEY_HEADER "\r\n<a64>\r\n<a9>\r\n, cut short", "[masked: private key]\r\n, cut short" },
    { "GITHUB_TOKEN=ghp_<a36> make", "GITHUB_TOKEN=[masked: GitHub token] make" },
    { "DB_PASSWORD=hunter<d1>\n", "DB_PASSWORD=[masked: credential in an assignment]\n" },
    { "{\"apiKey\": \"<a24>\"}", "{\"apiKey\": \"[masked: credential in an assignment]\"}" },
    { "aws_secret_access_key = <a20>/<a19>",
      "aws_secret_access_key = [masked: credential in an assignment]" },
    { "/x?access_token=<h32>&a=1", "/x?access_token=[masked: credential in an assignment]&a=1" },
    { "login --password <a10> now", "login --password [masked: credential in an assignment] now" },
    { "postgres://app:<a8>@db/x", "postgres://app:[masked: password in a URL]@db/x" },
    { "postgres://app:a@<a8>@db/x", "postgres://app:[masked: password in a URL]@db/x" },
    { "https://<h40>@git.test/x", "https://[masked: password in a URL]@git.test/x" },
    { "Authorization: Bearer <a30>", "Authorization: Bearer [masked: credential in a header]" },
    { "curl -u me:<a9> x", "curl -u me:[masked: password] x" },
    { "a;AccountKey=<a86>==;b", "a;AccountKey=[masked: Azure storage key];b" },
    { "hooks.slack.com/services/T<u8>/B<u8>/<a24>",
      "hooks.slack.com/services/T<u8>/B<u8>/[masked: Slack webhook]" },
    { "discord.com/api/webhooks/<d18>/<a68>",
      "discord.com/api/webhooks/<d18>/[masked: Discord webhook]" },
};

static void assert_masks_to(const char *shape, const char *expected_shape)
{
    AUTO_FREE char *text = fake(shape);
    AUTO_FREE char *expected = fake(expected_shape);
    AUTO_FREE char *masked = secret_mask(text);
    assert_string_equal(masked, expected);
}

TEST(every_token_is_masked_whole_and_named)
{
    for (size_t i = 0; i < ARRAY_LEN(tokens); i++) {
        AUTO_FREE char *mask = xformat("[masked: %s]", tokens[i][0]);
        AUTO_FREE char *twice = xformat("got \"%s\", %s\n", tokens[i][1], tokens[i][1]);
        AUTO_FREE char *expected = xformat("got \"%s\", %s\n", mask, mask);
        assert_masks_to(tokens[i][1], mask);
        assert_masks_to(twice, expected);
    }
}

TEST(credentials_known_by_their_surroundings_are_masked)
{
    for (size_t i = 0; i < ARRAY_LEN(in_context); i++)
        assert_masks_to(in_context[i][0], in_context[i][1]);
}

TEST(every_name_of_a_credential_counts_in_a_text)
{
    static const char *const names[] = {
        "password",    "passwd",          "passphrase",    "db_pass",
        "sshpass",     "mysql_pwd",       "pass",          "pwd",
        "secret",      "token",           "authtoken",     "accesstoken",
        "apikey",      "api_key",         "access-key",    "secretKey",
        "PRIVATE_KEY", "signing_key",     "encryptionKey", "master_key",
        "X-Auth-Key",  "secret_key_base",
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *text = xformat("{\"%s\":\"<a24>\"}", names[i]);
        AUTO_FREE char *expected =
            xformat("{\"%s\":\"[masked: credential in an assignment]\"}", names[i]);
        assert_masks_to(text, expected);
    }
    assert_masks_to("x --password abcde1 y",
                    "x --password [masked: credential in an assignment] y");
}

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): texts are put together on purpose */
TEST(ordinary_text_is_left_alone)
{
    static const char *const texts[] = {
        "",
        "TOKEN=true",
        "MAX_TOKENS=4096",
        "API_KEY=${API_KEY}",
        "API_KEY=<your key>",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "PASSWORD_FILE=/run/db",
        "SECRET=/etc/app/s1",
        "token = lexer.next_token2()",
        "password = self.password",
        "Password: incorrect",
        "private_key: ed25519.Ed25519PrivateKey,",
        "\"integrity\": \"sha512-<a86>==\"",
        "commit <h40>",
        "sha256:<h64>",
        "cache_key=<h32>",
        "https://user:password@host/",
        "ssh://git@host:22/x",
        "http://host:80?to=me@example.com",
        "Bearer authentication",
        "docker run -u 1000:1000",
        "task-<a40>",
        "<a40>AKIA<u16><a9>",
        "if line == '" KEY_HEADER "':\n    return True",
        KEY_HEADER "\n...\n" KEY_TRAILER,
        "-----BEGIN CERTIFICATE-----\n<a64>\n-----END CERTIFICATE-----",
        "TOKEN=[masked: GitHub token]",
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_masks_to(texts[i], texts[i]);
}

TEST(a_variables_name_counts)
{
    static const struct {
        const char *name, *value;
        bool is_secret;
    } cases[] = {
        { "DB_PASSWORD", "hunter2", true },
        { "PGPASSWORD", "swordfish", true },
        { "NPM_TOKEN", "<a12>", true },
        { "ANYTHING", "ghp_<a36>", true },
        { "STRIPE_KEY", "<a32>", true },
        { "AWS_SECRET_ACCESS_KEY", "/<a39>", true },
        { "DATABASE_URL", "mysql://app:<a8>@db", true },
        { "DATABASE_URL", "mysql://db/x", false },
        { "TOKEN", "true", false },
        { "MAX_TOKENS", "4096", false },
        { "MAX_TOKEN", "128000", false },
        { "TOKENIZERS_PARALLELISM", "false", false },
        { "EOS_TOKEN", "<|end|>", false },
        { "PWD", "/home/me/x1", false },
        { "SORT_KEY", "created_at", false },
        { "GIT_SHA", "<h40>", false },
        { "API_KEY", "", false },
        { "API_KEY", "changeme", false },
        { "BYPASS", "everything", false },
        { "PRIVATE_KEY", "./keys/dev.pem", false },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *value = fake(cases[i].value);
        if (!secret_in_variable(cases[i].name, value) == cases[i].is_secret)
            fail_msg("%s=%s", cases[i].name, cases[i].value);
    }
}

TEST(the_word_after_a_password_flag_is_masked)
{
    static const char *const cases[][2] = {
        { "tool", "tool" },
        { "--password", "--password" },
        { "swordfish", "[masked: password]" },
        { "--token=swordfish", "--token=[masked: credential]" },
        { "--key", "--key" },
        { "name", "name" },
        { "-u", "-u" },
        { "me:swordfish", "me:[masked: password]" },
        { "--user", "--user" },
        { "1000:1000", "1000:1000" },
        { "--token", "--token" },
        { "--verbose", "--verbose" },
    };
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_STRINGS struct strings masked = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        strings_add(&words, cases[i][0]);
    secret_mask_words(&words, &masked);
    assert_int_equal(masked.count, words.count);
    for (size_t i = 0; i < masked.count; i++)
        assert_string_equal(masked.items[i], cases[i][1]);
}

static void assert_stream_agrees(const char *text, size_t step)
{
    AUTO_BUFFER struct buffer out = { 0 };
    struct secret_masker *masker = secret_masker_new();
    for (size_t at = 0, size = strlen(text); at < size; at += step)
        secret_masker_add(masker, text + at, size - at < step ? size - at : step, &out);
    secret_masker_finish(masker, &out);
    AUTO_FREE char *whole = secret_mask(text);
    assert_true(strcmp(buffer_text(&out), whole) == 0);
}

TEST(a_stream_is_masked_wherever_it_is_cut)
{
    for (size_t i = 0; i < ARRAY_LEN(in_context); i++) {
        AUTO_FREE char *text = fake(in_context[i][0]);
        for (size_t step = 1; step <= strlen(text); step++)
            assert_stream_agrees(text, step);
    }
}

TEST(the_end_of_a_key_is_not_read_anew_once_its_start_is_written)
{
    AUTO_FREE char *text =
        fake(KEY_HEADER "\n<a64> PASSWORD=\"<a9>" KEY_TRAILER "plain." KEY_HEADER "\nend\n");
    for (size_t step = 1; step <= strlen(text); step++)
        assert_stream_agrees(text, step);
}

TEST(endless_lines_keys_and_tokens_are_masked_too)
{
    static const char *const shapes[][3] = {
        { "", "a ghp_<a36> TOKEN=<a20> b", "" },
        { "a\n" KEY_HEADER "\n", "<a64>\n", KEY_TRAILER "\nb" },
        { "a eyJ<a20>.eyJ", "<a64>", " b" },
    };
    for (size_t i = 0; i < ARRAY_LEN(shapes); i++) {
        AUTO_BUFFER struct buffer shape = { 0 };
        buffer_add_text(&shape, shapes[i][0]);
        for (int repeat = 0; repeat < 3000; repeat++)
            buffer_add_text(&shape, shapes[i][1]);
        buffer_add_text(&shape, shapes[i][2]);
        AUTO_FREE char *text = fake(shape.data);
        assert_stream_agrees(text, 997);
        assert_stream_agrees(text, 65536);
    }
}

TEST(the_masker_holds_back_only_a_bounded_end)
{
    AUTO_BUFFER struct buffer out = { 0 };
    struct secret_masker *masker = secret_masker_new();
    secret_masker_add(masker, "one\ntw", 6, &out);
    assert_string_equal(buffer_text(&out), "one\n");
    for (int i = 0; i < 100000; i++)
        secret_masker_add(masker, "0123 5678 ", 10, &out);
    assert_true(out.size > 1000000 - 65536);
    secret_masker_finish(masker, &out);
    assert_int_equal(out.size, 1000006);
}

static uint64_t cpu_ms_to_mask(const char *piece, size_t size)
{
    AUTO_BUFFER struct buffer text = { 0 };
    while (text.size < size)
        buffer_add_text(&text, piece);
    clock_t start = clock();
    free(secret_mask(text.data));
    return (uint64_t)(clock() - start) / (CLOCKS_PER_SEC / 1000);
}

/* Ten times the text would take a hundred times as long, if the time were quadratic. */
TEST(hostile_text_takes_linear_time)
{
    static const char *const shapes[] = {
        "password=", "sk-proj-xxxxxxxx", KEY_HEADER, "://a@", "bearer ", "ghp_<a36>", "eyJ<a9>.",
    };
    for (size_t i = 0; i < ARRAY_LEN(shapes); i++) {
        AUTO_FREE char *piece = fake(shapes[i]);
        uint64_t short_one = cpu_ms_to_mask(piece, 50000);
        assert_true(cpu_ms_to_mask(piece, 500000) <= 40 * short_one + 1000);
    }
}

static void note_rule(void *seen, const struct secret_rule *rule, size_t end)
{
    (void)end;
    ((bool *)seen)[rule - secret_rules] = true;
}

static void assert_matchers_agree(const char *shape)
{
    AUTO_FREE char *text = fake(shape);
    AUTO_FREE bool *quickly = xcalloc(secret_rule_count, sizeof(bool));
    AUTO_FREE bool *slowly = xcalloc(secret_rule_count, sizeof(bool));
    matcher_run(text, strlen(text), note_rule, quickly);
    matcher_run_slowly(text, strlen(text), note_rule, slowly);
    assert_memory_equal(quickly, slowly, secret_rule_count);
}

TEST(the_matcher_for_old_cpus_finds_the_same)
{
    for (size_t i = 0; i < ARRAY_LEN(tokens); i++)
        assert_matchers_agree(tokens[i][1]);
    for (size_t i = 0; i < ARRAY_LEN(in_context); i++)
        assert_matchers_agree(in_context[i][0]);
}

TEST(an_ordinary_command_needs_no_matcher)
{
    static const char *const texts[] = {
        "/bin/true",
        "/home/me/projects/keyboard-path-tokenizer/weights_2024_final_checkpoint.bin",
        "sha256:<h64>",
        "task-<h12>-<h12> https://example.org/a@b",
        "12 passed, the key is missing",
        "in Authorization, X-Api-Key and the other usual key headers",
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        AUTO_FREE char *text = fake(texts[i]);
        assert_false(prefilter_may_match(text, strlen(text)));
    }
}

static unsigned below(size_t bound)
{
    static unsigned seed = 1;
    return (unsigned)rand_r(&seed) % (unsigned)bound;
}

/* The end of the character, set or group that starts at `at`. */
static const char *atom_end(const char *at)
{
    if (*at == '\\')
        return at + 2;
    if (*at != '[' && *at != '(')
        return at + 1;
    char closer = *at == '[' ? ']' : ')';
    for (at++; *at != closer;)
        at = closer == ')' || *at == '[' ? atom_end(at) : at + 1;
    return at + 1;
}

static void add_example(const char *at, const char *end, struct buffer *text);

static void add_atom(const char *at, const char *end, struct buffer *text)
{
    if (*at == '(') {
        add_example(at + 1, end - 1, text);
    } else if (*at == '[') {
        AUTO_FREE char *set = xstrndup(at, (size_t)(end - at));
        char chosen[2] = "";
        do
            *chosen = (char)(1 + below(255));
        while (fnmatch(set, chosen, FNM_NOESCAPE) != 0);
        buffer_add(text, chosen, 1);
    } else if (*at != '^' && *at != '$') {
        buffer_add(text, end - 1, 1);
    }
}

/* Appends a random text that the pattern between `at` and `end` matches. */
static void add_example(const char *at, const char *end, struct buffer *text)
{
    size_t choices = 1;
    for (const char *next = at; next < end; next = atom_end(next))
        if (*next == '|' && below(++choices) == 0)
            at = next + 1;
    while (at < end && *at != '|') {
        const char *atom = at, *after = at = atom_end(at);
        unsigned long least = *at != '?', most = *at == '+' ? 4 : 1;
        if (*at == '{') {
            char *rest;
            least = most = strtoul(at + 1, &rest, 10);
            if (*rest == ',')
                most = rest[1] == '}' ? least + 3 : strtoul(rest + 1, NULL, 10);
            at = strchr(at, '}');
        }
        at += at < end && strchr("?+}", *at);
        for (unsigned long count = least + below(most - least + 1); count; count--)
            add_atom(atom, after, text);
    }
}

TEST(no_rule_matches_a_text_that_the_prefilter_lets_by)
{
    AUTO_FREE bool *matched = xcalloc(secret_rule_count, sizeof(bool));
    for (size_t i = 0; i < 1000 * secret_rule_count; i++) {
        size_t rule = i % secret_rule_count;
        const char *pattern = secret_rules[rule].pattern;
        bool any_case = strncmp(pattern, "(?i)", 4) == 0;
        AUTO_BUFFER struct buffer text = { 0 };
        add_example(pattern + (any_case ? 4 : 0), pattern + strlen(pattern), &text);
        for (size_t at = 0; any_case && at < text.size; at++)
            if (below(2))
                text.data[at] = (char)toupper((unsigned char)text.data[at]);
        matched[rule] = false;
        matcher_run(text.data, text.size, note_rule, matched);
        assert_true(matched[rule]);
        if (!prefilter_may_match(text.data, text.size))
            fail_msg("no hint for %s: %s", secret_rules[rule].kind, text.data);
    }
}

TEST(credential_files_are_told_from_their_neighbours)
{
    static const struct {
        const char *path, *content;
        bool is_secret;
    } cases[] = {
        { ".env", "A=1", true },
        { "app/.env.production", "A=1", true },
        { ".env.example", "A=1", false },
        { ".env.local.sample", "A=1", false },
        { "environment.py", "A=1", false },
        { "build.env", "CC=gcc", false },
        { "prod.env", "DB_PASSWORD=swordfish", true },
        { "deploy", KEY, true },
        { "both.pem", "subject=x\n" KEY, true },
        { "parse.py", "KEY = '''" KEY "'''", false },
        { "ca.pem", "-----BEGIN CERTIFICATE-----\n<a64>\n-----END CERTIFICATE-----", false },
        { "id_ed25519.pub", "ssh-ed25519 <a68> me", false },
        { "robot.json", "{\"private_key\": \"" KEY_HEADER "\\n<a64>\\n\"}", true },
        { ".netrc", "machine a", true },
        { ".git-credentials", "x", true },
        { "a/.aws/credentials", "[default]", true },
        { "docs/credentials", "Ask us.", false },
        { ".npmrc", "save-exact=true\nalways-auth=true", false },
        { ".npmrc", "//r.test/:_authToken=${NPM_TOKEN}", false },
        { ".npmrc", "//r.test:8/:_authToken=swordfish", true },
        { ".npmrc", "_auth=<a12>", true },
        { ".pypirc", "[a]\nusername = me\npassword = swordfish", true },
        { ".git/config", "[remote]\n\turl = git@git.test:a/b", false },
        { ".git/config", "[remote]\n\turl = https://me:<a12>@git.test/b", true },
        { "a/.git/modules/b/config", "[http]\n\textraheader = AUTHORIZATION: basic abc", true },
        { ".env~", "PASSWORD=swordfish", true },
        { ".env-prod", "PASSWORD=swordfish", true },
        { ".env_local", "DEBUG=1", false },
        { ".flaskenv", "FLASK_APP=main", false },
        { ".dev.vars", "API_TOKEN=<a12>", true },
        { "config/secrets.yml", "production:\n  password: swordfish", true },
        { "config/database.yml", "test:\n  password: <%= ENV['PASSWORD'] %>", false },
        { "config/database.yml", "test:\n  password: postgres", false },
        { "config/database.yml", "url: postgres://me:<a12>@db.test/a", true },
        { "secrets.yaml", "password: ENC[AES256_GCM,data:abc=,type:str]", false },
        { ".vscode/mcp.json", "{\"inputs\":[{\"password\": true}]}", false },
        { ".secrets.baseline", "{\"password\": \"swordfish\"}", false },
        { "prod.tfvars", "db_password = \"swordfish\"", true },
        { "prod.tfvars", "region = \"north\"", false },
        { "terraform.tfstate", "{\n \"password\": \"swordfish\"\n}", true },
        { ".mcp.json", "{\"env\":{\"API_TOKEN\":\"<a12>\"}}", true },
        { ".mcp.json", "{\"env\":{\"API_TOKEN\":\"${TOKEN}\"}}", false },
        { "src/config", "password = swordfish", false },
        { ".docker/config.json", "{\"auths\":{\"r\":{\"auth\":\"<a12>\"}}}", true },
        { ".docker/config.json", "{\"auths\":{},\"credsStore\":\"pass\"}", false },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *content = fake(cases[i].content);
        if (!secret_file_kind(cases[i].path, content, strlen(content)) == cases[i].is_secret)
            fail_msg("%s: %s", cases[i].path, cases[i].content);
    }
}

/* Random bytes hold each of these so many times in 100G. With the hint put in by hand, a few
 * megabytes stand for that much data. HUNDREDS=N in the environment tries N times as much. */
TEST(random_data_raises_no_alarm)
{
    static const struct {
        const char *hint;
        unsigned times;
    } hints[] = { { "://", 6400 }, { "PWD=", 25 }, { "PWD:", 25 }, { "pwd=", 350 },
                  { "PASS=", 1 },  { "pass:", 3 }, { " -u ", 50 }, { "bearer ", 1 } };
    const char *asked = getenv("HUNDREDS");
    unsigned long hundreds = asked ? strtoul(asked, NULL, 10) : 20;
    uint64_t noise = 13, block[64];
    size_t alarms = 0;
    for (size_t i = 0; i < ARRAY_LEN(hints); i++) {
        for (size_t left = hundreds * hints[i].times; left; left--) {
            for (size_t word = 0; word < ARRAY_LEN(block); word++) {
                noise ^= noise << 13;
                noise ^= noise >> 7;
                block[word] = noise ^= noise << 17;
            }
            memcpy(block + 8, hints[i].hint, strlen(hints[i].hint));
            alarms += secret_find((const char *)block, sizeof(block)) != NULL;
        }
    }
    assert_int_equal(alarms, 0);
}

TEST(a_credential_is_found_among_bytes_that_are_no_text)
{
    static const char *const texts[] = {
        "\x90\1\xfe\2\x93\x94\3\xff\4\5\x91\x92"
        "db://me:s3same-9@h\1\xfe\2\x93\x94\3\xff\4\5\x91\x92",
        "\x90\1\xfe\2\x93\x94\3\xff\4\5\x91\x92"
        "DB_PASSWORD=s3same-9\1\xfe\2\x93\x94\3\xff\4\5\x91",
        "DB_PASSWORD=p\xe4ssw\xf6rt1",
        "url = \"%s://me:p\xe4ssw\xf6rt1@%s\"",
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (!secret_find(texts[i], strlen(texts[i])))
            fail_msg("text %zu", i);
}

/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_token_is_masked_whole_and_named),
        cmocka_unit_test(credentials_known_by_their_surroundings_are_masked),
        cmocka_unit_test(ordinary_text_is_left_alone),
        cmocka_unit_test(random_data_raises_no_alarm),
        cmocka_unit_test(a_credential_is_found_among_bytes_that_are_no_text),
        cmocka_unit_test(a_variables_name_counts),
        cmocka_unit_test(every_name_of_a_credential_counts_in_a_text),
        cmocka_unit_test(the_word_after_a_password_flag_is_masked),
        cmocka_unit_test(a_stream_is_masked_wherever_it_is_cut),
        cmocka_unit_test(the_end_of_a_key_is_not_read_anew_once_its_start_is_written),
        cmocka_unit_test(endless_lines_keys_and_tokens_are_masked_too),
        cmocka_unit_test(the_masker_holds_back_only_a_bounded_end),
        cmocka_unit_test(hostile_text_takes_linear_time),
        cmocka_unit_test(the_matcher_for_old_cpus_finds_the_same),
        cmocka_unit_test(an_ordinary_command_needs_no_matcher),
        cmocka_unit_test(no_rule_matches_a_text_that_the_prefilter_lets_by),
        cmocka_unit_test(credential_files_are_told_from_their_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
