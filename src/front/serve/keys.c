/* The keys that clients must show. */
#include <errno.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/fd.h"
#include "base/formats/encoding.h"
#include "front/serve/serve.h"

#define OWN_KEY_FILE "server-key"
#define SHORTEST_KEY 16
#define LONGEST_KEY 256
#define MOST_KEYS 10000
#define BLANKS " \t"

/* No error quotes a line, which may be a key. */
static int add_key(char *line, struct keys *keys, struct error *err)
{
    char *rest = NULL;
    const char *key = strtok_r(line, BLANKS, &rest), *quota = strtok_r(NULL, BLANKS, &rest);
    if (!key || *key == '#')
        return 0;
    size_t length = strlen(key);
    struct server_key added = { digest_hex(digest_of(key, length)) };
    if (length < SHORTEST_KEY || length > LONGEST_KEY)
        return error_set(
            err, "a key has %d to %d characters; make one with: echo e2b_$(openssl rand -hex 20)",
            SHORTEST_KEY, LONGEST_KEY);
    for (const char *at = key; *at; at++)
        if (*at < '!' || *at > '~' || strchr("\"',;", *at))
            return error_set(err, "a key is plain ASCII, with no quotes, commas or semicolons");
    if (quota && *quota != '#') {
        const char *more = strtok_r(NULL, BLANKS, &rest);
        if (limit_parse(LIMIT_CONCURRENCY, quota, &added.quota, err) < 0 || (more && *more != '#'))
            return error_set(err, "a key may be followed only by its number of sandboxes; put each "
                                  "key on its own line");
    }
    VECTOR_EACH (known, &keys->all)
        if (strcmp(known->digest.text, added.digest.text) == 0)
            return error_set(err, "this key is there twice; keep one");
    if (keys->all.count == MOST_KEYS)
        return error_set(err, "a server takes at most %d keys", MOST_KEYS);
    *VECTOR_ADD(&keys->all) = added;
    if (!keys->first)
        keys->first = xstrdup(key);
    return 0;
}

int keys_parse(const struct buffer *text, struct keys *keys, struct error *err)
{
    AUTO_BUFFER struct buffer plain = { 0 };
    if (encoding_normalize(buffer_text(text), text->size, &plain, err) < 0)
        return -1;
    unsigned number = 1;
    for (char *rest = plain.data, *line; (line = strsep(&rest, "\n")); number++)
        if (add_key(line, keys, err) < 0)
            return error_context(err, "line %u", number);
    return keys->all.count ? 0 : error_set(err, "it has no key");
}

/* Two servers that start at once must agree on the key. E2B's clients may check its form. */
static int read_own_key(const struct state *state, struct buffer *text, struct error *err)
{
    AUTO_CLOSE int fd =
        openat(state->fd, OWN_KEY_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct digest random;
    if (fd >= 0 && flock(fd, LOCK_EX) == 0 && read_all(fd, MIB, text) == 0) {
        if (text->size)
            return 0;
        if (getrandom(&random, sizeof(random), 0) == sizeof(random))
            buffer_format(text, "e2b_%.40s\n", digest_hex(random).text);
        if (text->size && write_all(fd, text->data, text->size) == 0 && fsync(fd) == 0)
            return 0;
    }
    error_errno(err, "keep the server's key");
    return state_advise(state, err);
}

int keys_load(const char *path, const struct state *state, struct keys *keys, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC) : -1;
    if (path && (fd < 0 || read_all(fd, 4 * MIB, &text) < 0))
        return error_errno(err, "read the key file %s", path);
    if (!path && read_own_key(state, &text, err) < 0)
        return -1;
    if (keys_parse(&text, keys, err) == 0)
        return 0;
    return path ? error_context(err, "key file %s", path)
                : error_context(err, "key file %s/" OWN_KEY_FILE, state->path);
}

void serving_note_key_file(struct serving *serving, const char *path)
{
    char *canonical = realpath(path, NULL);
    strings_take(&serving->key_files, canonical ? canonical : xstrdup(path));
}

void keys_free(struct keys *keys)
{
    free(keys->all.items);
    free(keys->first);
    *keys = (struct keys){ 0 };
}
