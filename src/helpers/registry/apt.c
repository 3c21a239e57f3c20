/* apt names its sources and the files that list them. The job gets those files without their
 * logins, so that each source stays tied to its own signing keys. */
#include <glob.h>
#include <string.h>

#include "base/formats/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "helpers/registry/lookup.h"
#include "helpers/registry/settings.h"
#include "supervisor/network/paths.h"

#define JOBS_CONFIG "/etc/apt/apt.conf.d/cordon"
#define WORD_ENDS " \t\r\n,=[]"

/* The job is not root, so apt keeps its lists in the job's home. */
static const char jobs_config[] = "Dir::State \"/home/job\";\n"
                                  "Dir::State::lists \".apt/lists\";\n"
                                  "Dir::State::status \"/dev/null\";\n"
                                  "Dir::Cache \"/home/job\";\n"
                                  "Dir::Cache::archives \".apt/archives\";\n"
                                  "Dir::Cache::pkgcache \".apt/pkgcache.bin\";\n"
                                  "Dir::Cache::srcpkgcache \"\";\n"
                                  "Dir::Etc::preferencesparts \"/dev/null\";\n"
                                  "Acquire::Languages \"none\";\n"
                                  "Acquire::EnableSrvRecords \"false\";\n";

/* apt-config answers with lines of NAME='VALUE', which read as an npmrc does. */
static int ask_places(const struct lookup *lookup, json_t *places, struct error *err)
{
    static const char *const question[] = {
        "apt-config", "shell",
        "login",      "Dir::Etc::netrc/f",
        "logins",     "Dir::Etc::netrcparts/d",
        "key",        "Dir::Etc::trusted/f",
        "keys",       "Dir::Etc::trustedparts/d",
        "authority",  "Acquire::https::CaInfo",
        NULL,
    };
    AUTO_BUFFER struct buffer answer = { 0 };
    if (ask_client(lookup, question, &answer, err) < 0)
        return -1;
    settings_read_npmrc(buffer_text(&answer), places);
    return 0;
}

/* Lists one file, and the files of a folder that match. Either may be NULL. */
static void list_files(const char *file, const char *folder, const char *pattern,
                       struct strings *paths)
{
    if (file)
        strings_add(paths, file);
    AUTO_FREE char *whole = folder ? path_join(folder, pattern) : NULL;
    glob_t found;
    if (!whole || glob(whole, GLOB_BRACE, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        strings_add(paths, found.gl_pathv[i]);
    globfree(&found);
}

static void read_logins(const json_t *places, struct buffer *logins)
{
    AUTO_STRINGS struct strings paths = { 0 };
    list_files(setting(places, "login"), setting(places, "logins"), "*.conf", &paths);
    VECTOR_EACH (path, &paths) {
        settings_file(*path, logins);
        buffer_add_text(logins, "\n");
    }
}

/* Copies a file of keys for the job, and returns its path there, which the caller frees. The ending
 * is kept, since apt tells the format by it. */
static char *provide_keys(const struct lookup *lookup, const char *path, const char *folder)
{
    AUTO_BUFFER struct buffer keys = { 0 };
    settings_file(path, &keys);
    char *place = xformat("/etc/apt/%s/%zu.%s", folder, lookup->provisions->files.count,
                          ends_with(path, ".asc") ? "asc" : "gpg");
    if (keys.size)
        lookup_provide(lookup, place, &keys);
    return place;
}

static void provide_trusted_keys(const struct lookup *lookup, const json_t *places)
{
    AUTO_STRINGS struct strings paths = { 0 };
    list_files(setting(places, "key"), setting(places, "keys"), "*.{gpg,asc}", &paths);
    VECTOR_EACH (path, &paths)
        free(provide_keys(lookup, *path, "trusted.gpg.d"));
}

/* The PATH of a source of the form mirror+file:PATH, which has a mirror's address on each line.
 * NULL for any other word. The caller frees.
 * The source and apt's report of it differ in their slashes at either end. */
static char *mirror_list_path(const char *source)
{
    if (!starts_with(source, "mirror+file:") && !starts_with(source, "mirror+copy:"))
        return NULL;
    AUTO_FREE char *path = target_decoded(strchr(source, ':') + 1);
    if (!path)
        return NULL;
    const char *start = path + strspn(path, "/");
    size_t length = strlen(start);
    while (length && start[length - 1] == '/')
        length--;
    return xformat("/%.*s", (int)length, start);
}

/* Where the job has its copy of that file. The caller frees. */
static char *mirror_list_place(const char *path)
{
    return xformat("/etc/apt/mirrors/%.12s.list", digest_hex(digest_of(path, strlen(path))).text);
}

/* A tab parts the address from its priority and its limits. */
static int open_mirror(const struct lookup *lookup, char *line, const char *logins,
                       struct buffer *copy, struct error *err)
{
    line += strspn(line, " \t");
    const char *address = strsep(&line, " \t");
    AUTO_URL struct url url = { 0 };
    if (!url_is_http(address))
        return 0;
    if (url_parse(address, &url, err) < 0)
        return -1;
    netrc_log_in(logins, &url);
    buffer_format(copy, "%s/%s%s\n", url.text, line ? "\t" : "", line ? line : "");
    return lookup_open(lookup, &url, err);
}

/* Opens each mirror that is reached by HTTP or HTTPS, and gives the job the list of those, without
 * logins. `logins` is the text of apt's auth.conf. */
static int mirror_list_open(const struct lookup *lookup, const char *path, const char *logins,
                            struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 }, copy = { 0 };
    settings_file(path, &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\r\n"));)
        if (open_mirror(lookup, line, logins, &copy, err) < 0)
            return error_context(err, "%s", path);
    if (!copy.size)
        notify(lookup->notifier,
               "left out the apt mirrors of %s: it is missing, compressed, or has no HTTP or HTTPS "
               "address",
               path);
    AUTO_FREE char *place = mirror_list_place(path);
    lookup_provide(lookup, place, &copy);
    return 0;
}

static bool names_keys(const char *word)
{
    return *word == '/' &&
           (ends_with(word, ".gpg") || ends_with(word, ".asc") || ends_with(word, ".pgp"));
}

/* Copies the next part of a list of sources, and returns its length. A comment may hold a login
 * that is no longer used, so none is copied. */
static size_t copy_part(const struct lookup *lookup, const char *text, struct buffer *copy)
{
    if (*text == '#') {
        buffer_add_text(copy, "#");
        return strcspn(text, "\n");
    }
    AUTO_FREE char *word = xstrndup(text, strchr(WORD_ENDS, *text) ? 1 : strcspn(text, WORD_ENDS));
    AUTO_FREE char *mirrors = mirror_list_path(word);
    if (mirrors) {
        AUTO_FREE char *place = mirror_list_place(mirrors);
        buffer_format(copy, "mirror+file:%s", place);
        return strlen(word);
    }
    const char *scheme_end = strstr(word, "://");
    if (scheme_end) {
        size_t start = (size_t)(scheme_end - word) + strlen("://");
        const char *at = memrchr(text + start, '@', strcspn(text + start, "/ \t\n"));
        buffer_add(copy, text, start);
        return at ? (size_t)(at + 1 - text) : start;
    }
    AUTO_FREE char *keys = names_keys(word) ? provide_keys(lookup, word, "keyrings") : NULL;
    buffer_add_text(copy, keys ? keys : word);
    return strlen(word);
}

static void provide_sources(const struct lookup *lookup, const char *path, size_t number)
{
    AUTO_BUFFER struct buffer text = { 0 }, copy = { 0 };
    settings_file(path, &text);
    for (const char *rest = buffer_text(&text); *rest;)
        rest += copy_part(lookup, rest, &copy);
    AUTO_FREE char *place = xformat("/etc/apt/sources.list.d/%03zu.%s", number,
                                    ends_with(path, ".sources") ? "sources" : "list");
    lookup_provide(lookup, place, &copy);
}

/* Only the index's address keeps a login. */
static int open_repository(const struct lookup *lookup, const char *repository, const char *index,
                           const char *logins, struct error *err)
{
    AUTO_URL struct url url = { 0 }, with_login = { 0 };
    if (url_parse(repository, &url, err) < 0 || url_parse(index, &with_login, err) < 0)
        return -1;
    if (with_login.authorization && !url.authorization)
        url.authorization = xstrdup(with_login.authorization);
    netrc_log_in(logins, &url);
    return lookup_open(lookup, &url, err);
}

/* apt names a repository once for each of its indexes, and a file once for each of its sources. */
static bool is_new(json_t *seen, const char *name)
{
    bool known = json_object_get(seen, name);
    json_object_set_new_nocheck(seen, name, json_true());
    return !known;
}

/* A line is "REPOSITORY INDEX FILE:LINE". */
static int open_source(const struct lookup *lookup, char *line, const char *logins, json_t *seen,
                       struct error *err)
{
    const char *repository = strsep(&line, " "), *index = strsep(&line, " ");
    char *colon = line ? strrchr(line, ':') : NULL;
    if (!colon)
        return 0;
    AUTO_FREE char *mirrors = mirror_list_path(repository);
    bool is_first = is_new(seen, repository);
    if (!mirrors && !url_is_http(repository)) {
        if (is_first)
            notify(lookup->notifier,
                   "left out the apt source at %s: only http:, https: and mirror+file: are opened",
                   line);
        return 0;
    }
    if (is_first && (mirrors ? mirror_list_open(lookup, mirrors, logins, err)
                             : open_repository(lookup, repository, index, logins, err)) < 0)
        return error_context(err, "%s", line);
    *colon = '\0';
    if (is_new(seen, line))
        provide_sources(lookup, line, json_object_size(seen));
    return 0;
}

int apt_look_up(const struct lookup *lookup, struct error *err)
{
    static const char *const question[] = {
        "apt-get",
        "indextargets",
        "--no-release-info",
        "--format",
        "$(REPO_URI) $(URI) $(SOURCESENTRY)",
        NULL,
    };
    json_auto_t *places = json_object(), *seen = json_object();
    AUTO_BUFFER struct buffer sources = { 0 }, logins = { 0 }, config = { 0 };
    if (ask_places(lookup, places, err) < 0 || ask_client(lookup, question, &sources, err) < 0 ||
        lookup_trust(lookup, setting(places, "authority"), err) < 0)
        return -1;
    read_logins(places, &logins);
    for (char *rest = sources.data, *line; (line = strsep(&rest, "\n"));)
        if (open_source(lookup, line, buffer_text(&logins), seen, err) < 0)
            return -1;
    provide_trusted_keys(lookup, places);
    buffer_add_text(&config, jobs_config);
    lookup_provide(lookup, JOBS_CONFIG, &config);
    lookup_set(lookup, "APT_CONFIG", JOBS_CONFIG);
    return 0;
}
