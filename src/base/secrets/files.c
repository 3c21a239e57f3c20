/* Files whose purpose is to hold a credential. Source code that merely has one in it is not. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "base/secrets/judge.h"
#include "base/secrets/secrets.h"
#include "base/secrets/spans.h"
#include "base/text.h"

#define PRIVATE_KEY "private key"

enum proof {
    BY_NAME,
    BY_HABIT,   /* it usually has one: enough to leave it out of an input, not to hold an output */
    BY_CONTENT, /* it holds settings too, so it counts only with a credential in it */
    BY_RULES,   /* the same, but weak passwords for development are usual there */
};

static const struct credential_file {
    const char *name;   /* may start or end with a star */
    const char *folder; /* a glob for the end of its folder, or NULL for any */
    enum proof proof;
    const char *kind;
} credential_files[] = {
    { ".env", NULL, BY_HABIT, "environment file" },
    { ".env.*", NULL, BY_HABIT, "environment file" },
    { "*.env", NULL, BY_CONTENT, "environment file" },
    { ".envrc", NULL, BY_CONTENT, "environment file" },
    { ".env[~_-]*", NULL, BY_CONTENT, "environment file" },
    { "#.env*", NULL, BY_CONTENT, "environment file" },
    { ".flaskenv", NULL, BY_CONTENT, "environment file" },
    { ".dev.vars*", NULL, BY_CONTENT, "environment file" },
    { ".secrets", NULL, BY_CONTENT, "environment file" },
    { ".secrets.[ety]*", NULL, BY_CONTENT, "settings file with a credential" },
    { ".netrc", NULL, BY_NAME, "login file" },
    { "_netrc", NULL, BY_NAME, "login file" },
    { ".pgpass", NULL, BY_NAME, "login file" },
    { ".htpasswd", NULL, BY_NAME, "login file" },
    { ".git-credentials", NULL, BY_NAME, "git login file" },
    { ".vault-token", NULL, BY_NAME, "Vault token" },
    { "*.p12", NULL, BY_NAME, "key store" },
    { "*.pfx", NULL, BY_NAME, "key store" },
    { "*.keytab", NULL, BY_NAME, "key store" },
    { "master.key", "config", BY_NAME, "Rails master key" },
    { "credentials", ".aws", BY_NAME, "AWS credentials file" },
    { "credentials", ".gem", BY_NAME, "registry login file" },
    { "credentials*", ".cargo", BY_NAME, "registry login file" },
    { "credentials.db", "gcloud", BY_NAME, "Google Cloud credentials file" },
    { "access_tokens.db", "gcloud", BY_NAME, "Google Cloud credentials file" },
    { "application_default_credentials.json", NULL, BY_NAME, "Google Cloud credentials file" },
    { "msal_token_cache.*", NULL, BY_NAME, "Azure credentials file" },
    { "credentials.tfrc.json", NULL, BY_NAME, "Terraform credentials file" },
    { "token", "huggingface", BY_NAME, "Hugging Face token" },
    { "*.key", "private-keys-v1.d", BY_NAME, "private key" },
    { "config", ".git", BY_CONTENT, "git settings file with a credential" },
    { "config", ".git/modules/*", BY_CONTENT, "git settings file with a credential" },
    { ".gitconfig", NULL, BY_CONTENT, "git settings file with a credential" },
    { "config", ".aws", BY_CONTENT, "AWS credentials file" },
    { "config", ".kube", BY_CONTENT, "Kubernetes credentials file" },
    { "*kubeconfig", NULL, BY_CONTENT, "Kubernetes credentials file" },
    { "kubeconfig.*", NULL, BY_CONTENT, "Kubernetes credentials file" },
    { "config.json", ".docker", BY_CONTENT, "registry login file" },
    { "hosts.yml", "gh", BY_CONTENT, "GitHub login file" },
    { ".dockercfg", NULL, BY_CONTENT, "registry login file" },
    { ".npmrc", NULL, BY_CONTENT, "settings file with a credential" },
    { ".yarnrc*", NULL, BY_CONTENT, "settings file with a credential" },
    { ".pypirc", NULL, BY_CONTENT, "settings file with a credential" },
    { "pip.conf", NULL, BY_CONTENT, "settings file with a credential" },
    { ".condarc", NULL, BY_CONTENT, "settings file with a credential" },
    { ".my.cnf", NULL, BY_CONTENT, "settings file with a credential" },
    { ".s3cfg", NULL, BY_CONTENT, "settings file with a credential" },
    { ".boto", NULL, BY_CONTENT, "settings file with a credential" },
    { ".terraformrc", NULL, BY_CONTENT, "settings file with a credential" },
    { "rclone.conf", NULL, BY_CONTENT, "settings file with a credential" },
    { "gradle.properties", NULL, BY_CONTENT, "settings file with a credential" },
    { "auth.json", NULL, BY_CONTENT, "settings file with a credential" },
    { "credentials", NULL, BY_CONTENT, "settings file with a credential" },
    { "*credentials.json", NULL, BY_CONTENT, "settings file with a credential" },
    { "client_secret*", NULL, BY_CONTENT, "settings file with a credential" },
    { "secrets.toml", NULL, BY_CONTENT, "settings file with a credential" },
    { "secrets.yaml", NULL, BY_CONTENT, "settings file with a credential" },
    { "secrets.yml", NULL, BY_CONTENT, "settings file with a credential" },
    { "secrets.json", NULL, BY_CONTENT, "settings file with a credential" },
    { "database.yml", "config", BY_RULES, "settings file with a credential" },
    { "*mcp.json", NULL, BY_CONTENT, "settings file with a credential" },
    { "settings.local.json", NULL, BY_CONTENT, "settings file with a credential" },
    { "local.settings.json", NULL, BY_CONTENT, "settings file with a credential" },
    { "local.properties", NULL, BY_CONTENT, "settings file with a credential" },
    { ".sentryclirc", NULL, BY_CONTENT, "settings file with a credential" },
    { "*.tfvars", NULL, BY_CONTENT, "Terraform file with a credential" },
    { "*.tfvars.json", NULL, BY_CONTENT, "Terraform file with a credential" },
    { "*.tfstate", NULL, BY_CONTENT, "Terraform file with a credential" },
    { "*.tfstate.backup", NULL, BY_CONTENT, "Terraform file with a credential" },
};

static const char *const sample_marks[] = {
    "example", "sample", "template", "tmpl", ".tpl", ".dist", ".defaults", ".schema",
};

/* How the files start that hold a private key as their main content. */
static const char *const key_file_starts[] = {
    "-----BEGIN ",      "---- BEGIN ", "PuTTY-User-Key-File-", "Bag Attributes",
    "AGE-SECRET-KEY-1", "# created: ", "Private-Key: ",        "#\n# 2048 bit OpenVPN",
};

static bool name_matches(const char *pattern, const char *name)
{
    if (*pattern == '*')
        return ends_with(name, pattern + 1);
    return *pattern == *name && fnmatch(pattern, name, 0) == 0;
}

static bool folder_matches(const char *pattern, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *deeper = xformat("*/%s", pattern);
    return fnmatch(pattern, folder, 0) == 0 || fnmatch(deeper, folder, 0) == 0;
}

static bool is_sample(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(sample_marks); i++)
        if (strcasestr(name, sample_marks[i]))
            return true;
    return false;
}

static char *trim(char *text)
{
    static const char edges[] = " \t\"',{}";
    text += strspn(text, edges);
    for (size_t length = strlen(text); length && strchr(edges, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static bool line_sets_credential(char *line)
{
    /* npm puts a registry's address, with colons in it, before the name. */
    char *separator = strpbrk(line, starts_with(line, "//") ? "=" : "=:");
    if (!separator || strspn(line + strspn(line, " \t"), "#;"))
        return false;
    *separator = '\0';
    const char *name = trim(line), *value = trim(separator + 1);
    enum name_hint hint = judge_name(name, strlen(name));
    if (strcasecmp(name, "extraheader") == 0)
        return strcasestr(value, "authorization") || strcasestr(value, "token");
    AUTO_FREE char *word = xstrndup(value, strcspn(value, "}]"));
    if (!strcmp(word, "true") || !strcmp(word, "false") || starts_with(word, "ENC["))
        return false;
    if (ends_with(name, "_auth") || !strcmp(name, "auth") || !strcmp(name, "client-key-data"))
        hint = HINT_TOKEN;
    return hint != HINT_KEY && judge_setting(hint, value, strlen(value));
}

/* In a settings file, a name such as "password" is good evidence, so this accepts weaker values
 * than the rules do. */
static bool sets_credential(const char *head, size_t size)
{
    AUTO_FREE char *lines = xstrndup(head, size);
    /* JSON may have all of its settings on one line. */
    const char *ends = *lines == '{' ? "\r\n,{" : "\r\n";
    char *rest = NULL;
    for (char *line = strtok_r(lines, ends, &rest); line; line = strtok_r(NULL, ends, &rest))
        if (line_sets_credential(line))
            return true;
    return false;
}

static const char *private_key_in(const char *head, size_t size)
{
    struct secret_spans spans = secret_spans_find(head, size);
    const char *kind = secret_spans_unchecked(&spans) ? secret_unchecked.kind : NULL;
    VECTOR_EACH (span, &spans.found)
        if (ends_with(span->rule->kind, PRIVATE_KEY) || !strcmp(span->rule->kind, "age key"))
            kind = PRIVATE_KEY;
    free(spans.found.items);
    return kind;
}

/* PKCS #1, PKCS #8 and SEC 1 all open with a sequence whose first member is a version, 0 or 1. */
static bool is_der_key(const unsigned char *head, size_t size)
{
    size_t at = size > 1 && head[1] > 0x80 ? 2 + (size_t)(head[1] & 0x7f) : 2;
    return size >= at + 32 && head[0] == 0x30 && head[at] == 2 && head[at + 1] == 1 &&
           head[at + 2] <= 1;
}

/* A file that starts with a private key's header is a key, even if it is truncated. */
static bool opens_private_key(const char *head, size_t size)
{
    return size > 11 && memcmp(head, "-----BEGIN ", 11) == 0 &&
           memmem(head, size < 48 ? size : 48, "PRIVATE KEY", 11);
}

static bool is_named_as_key(const char *name)
{
    return ends_with(name, ".pem") || ends_with(name, ".key") || ends_with(name, ".ovpn") ||
           ends_with(name, ".der");
}

static size_t count_blank_start(const char *head, size_t size)
{
    size_t at = size >= 3 && memcmp(head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < size && isspace((unsigned char)head[at]))
        at++;
    return at;
}

bool secret_file_may_be_key(const char *head, size_t size)
{
    size_t at = count_blank_start(head, size);
    for (size_t i = 0; at < size && i < ARRAY_LEN(key_file_starts); i++) {
        const char *start = key_file_starts[i];
        if (head[at] == *start && strlen(start) <= size - at &&
            memcmp(head + at, start, strlen(start)) == 0)
            return true;
    }
    /* A cloud service account's key has any name, and is a small JSON object. */
    return at < size && head[at] == '{' && size < 8192 && memmem(head, size, "\"private_key\"", 13);
}

static const char *key_file_kind(const char *name, const char *head, size_t size)
{
    bool named_so = is_named_as_key(name);
    size_t at = count_blank_start(head, size);
    if ((named_so && is_der_key((const unsigned char *)head, size)) ||
        opens_private_key(head + at, size - at))
        return PRIVATE_KEY;
    return named_so || secret_file_may_be_key(head, size) ? private_key_in(head, size) : NULL;
}

static const char *file_kind(const char *path, const char *head, size_t head_size,
                             enum proof enough)
{
    const char *name = path_name(path);
    if (!head_size)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(credential_files); i++) {
        const struct credential_file *file = &credential_files[i];
        if (!name_matches(file->name, name) || is_sample(name) ||
            (file->folder && !folder_matches(file->folder, path)))
            continue;
        if (file->proof <= enough ||
            (file->proof == BY_CONTENT && sets_credential(head, head_size)))
            return file->kind;
        const char *found = secret_find(head, head_size);
        if (found)
            return found == secret_unchecked.kind ? found : file->kind;
    }
    return key_file_kind(name, head, head_size);
}

const char *secret_file_kind(const char *path, const char *head, size_t head_size)
{
    return file_kind(path, head, head_size, BY_HABIT);
}

const char *secret_file_proven(const char *path, const char *head, size_t head_size)
{
    return file_kind(path, head, head_size, BY_NAME);
}

const char *secret_file_named(const char *path)
{
    return secret_file_kind(path, "\n", 1);
}

/* An exported PGP key can be far larger than other keys. */
bool secret_file_name_suspect(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(credential_files); i++)
        if (name_matches(credential_files[i].name, name))
            return true;
    return is_named_as_key(name) || ends_with(name, ".asc");
}
