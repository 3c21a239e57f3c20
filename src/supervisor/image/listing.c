#include "supervisor/image/listing.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "supervisor/image/store.h"

#define FIRST_LINE "cordon.image-files/1\n"
/* What stands before a name: six octal digits, a digest and two spaces. */
#define FACTS_SIZE (6 + 2 * SHA256_DIGEST_SIZE + 2)

static void add(struct listing *listing, mode_t mode, struct digest digest, char mark,
                const char *name)
{
    buffer_format(&listing->text, "%06o %s %c%s", mode, digest_hex(digest).text, mark, name);
    buffer_add(&listing->text, "", 1);
}

static int digest_entry(const struct tree_entry *entry, struct digest *digest)
{
    if (S_ISREG(entry->status.st_mode)) {
        AUTO_CLOSE int fd = open_beneath(entry->parent_fd, entry->name, O_RDONLY | O_NONBLOCK, 0);
        return fd < 0 ? -1 : digest_of_file(fd, digest);
    }
    char target[PATH_MAX] = "";
    ssize_t size = S_ISLNK(entry->status.st_mode)
                       ? readlinkat(entry->parent_fd, entry->name, target, sizeof(target))
                       : 0;
    *digest = digest_of(target, size < 0 ? 0 : (size_t)size);
    return size < 0 ? -1 : 0;
}

static enum tree_step list_entry(void *context, const struct tree_entry *entry, struct error *err)
{
    struct listing *listing = context;
    struct digest digest = { { 0 } };
    /* What its owner cannot read has a mode that no stored file has, so it shows as changed. */
    if (entry->unlisted == EACCES)
        return TREE_SKIP;
    errno = entry->unlisted;
    if (entry->unlisted || (digest_entry(entry, &digest) < 0 && errno != EACCES))
        return error_errno(err, "read the image's /%s", entry->path);
    add(listing, entry->status.st_mode, digest, '/', entry->path);
    listing->entries++;
    listing->bytes += S_ISREG(entry->status.st_mode) ? (uint64_t)entry->status.st_size : 0;
    image_show(listing->show, listing->doing, listing->bytes, listing->expected_bytes);
    return TREE_ENTER;
}

int listing_make(struct listing *listing, int folder_fd, const struct strings *variables,
                 struct error *err)
{
    buffer_add_text(&listing->text, FIRST_LINE);
    VECTOR_EACH (variable, variables) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        const char *value = *variable + strlen(name) + 1;
        add(listing, 0, digest_of(value, strlen(value)), '$', name);
    }
    AUTO_CLOSE int root = open_beneath(folder_fd, STORE_ROOT, O_PATH | O_DIRECTORY, 0);
    if (root < 0)
        return error_errno(err, "open the image's root");
    return tree_walk(root, list_entry, listing, err);
}

/* From each name to its facts. */
static json_t *index_of(const struct buffer *text)
{
    json_t *index = json_object();
    for (size_t at = strlen(FIRST_LINE); at < text->size; at += strlen(text->data + at) + 1)
        if (strlen(text->data + at) > FACTS_SIZE)
            json_object_set_new_nocheck(index, text->data + at + FACTS_SIZE,
                                        json_stringn_nocheck(text->data + at, FACTS_SIZE));
    return index;
}

void listing_compare(const struct buffer *then, const struct buffer *now,
                     struct strings *differences)
{
    json_auto_t *before = index_of(then), *after = index_of(now);
    const char *name;
    json_t *facts;
    json_object_foreach (after, name, facts) {
        const json_t *earlier = json_object_get(before, name);
        if (!json_equal(earlier, facts))
            strings_take(differences, xformat("%s %s", earlier ? "changed" : "added", name));
    }
    json_object_foreach (before, name, facts)
        if (!json_object_get(after, name))
            strings_take(differences, xformat("missing %s", name));
}

void listing_free(struct listing *listing)
{
    buffer_free(&listing->text);
}
