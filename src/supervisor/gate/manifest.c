#include "supervisor/gate/manifest.h"

#include <string.h>

static int by_path(const void *first, const void *second)
{
    return strcmp(((const struct manifest_entry *)first)->path,
                  ((const struct manifest_entry *)second)->path);
}

void manifest_add_parents(struct manifest *manifest, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        *VECTOR_ADD(manifest) = (struct manifest_entry){
            .path = xstrndup(path, (size_t)(slash - path)),
            .mode = S_IFDIR | 0755,
        };
}

void manifest_sort(struct manifest *manifest)
{
    VECTOR_SORT(manifest, by_path);
}

struct manifest_entry *manifest_mention(const struct manifest *manifest, const char *path)
{
    struct manifest_entry key = { .path = (char *)path };
    return manifest && manifest->count
               ? bsearch(&key, manifest->items, manifest->count, sizeof(key), by_path)
               : NULL;
}

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path)
{
    struct manifest_entry *found = manifest_mention(manifest, path);
    return found && found->mode ? found : NULL;
}

static size_t count_before(const struct manifest *manifest, const char *path)
{
    size_t low = 0;
    for (size_t high = manifest->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(manifest->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* "0" is the character after "/". */
struct manifest manifest_beneath(const struct manifest *manifest, const char *folder)
{
    AUTO_FREE char *start = xformat("%s/", folder), *end = xformat("%s0", folder);
    size_t first = count_before(manifest, start);
    return (struct manifest){ manifest->items + first, count_before(manifest, end) - first };
}

void manifest_merge(struct manifest *manifest, struct manifest *added)
{
    size_t kept = 0;
    manifest_sort(added);
    VECTOR_EACH (entry, manifest) {
        struct manifest_entry *namesake =
            added->count ? bsearch(entry, added->items, added->count, sizeof(*entry), by_path)
                         : NULL;
        if (!namesake) {
            manifest->items[kept++] = *entry;
            continue;
        }
        /* Making a folder that is there already does not bring it to the upper layer. */
        namesake->is_below |= entry->is_below && S_ISDIR(entry->mode) && S_ISDIR(namesake->mode);
        free(entry->path);
    }
    manifest->count = kept;
    VECTOR_EACH (entry, added)
        *VECTOR_ADD(manifest) = *entry;
    added->count = 0;
    manifest_sort(manifest);
}

void manifest_free(struct manifest *manifest)
{
    VECTOR_EACH (entry, manifest)
        free(entry->path);
    free(manifest->items);
    *manifest = (struct manifest){ 0 };
}
