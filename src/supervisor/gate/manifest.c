#include "supervisor/gate/manifest.h"

#include <string.h>

static int by_path(const void *first, const void *second)
{
    return strcmp(((const struct manifest_entry *)first)->path,
                  ((const struct manifest_entry *)second)->path);
}

void manifest_sort(struct manifest *manifest)
{
    VECTOR_SORT(manifest, by_path);
}

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path)
{
    struct manifest_entry key = { .path = (char *)path }, *found = NULL;
    if (manifest && manifest->count)
        found = bsearch(&key, manifest->items, manifest->count, sizeof(key), by_path);
    return found && found->mode ? found : NULL;
}

void manifest_merge(struct manifest *manifest, struct manifest *added)
{
    size_t kept = 0;
    manifest_sort(added);
    VECTOR_EACH (entry, manifest) {
        if (added->count && bsearch(entry, added->items, added->count, sizeof(*entry), by_path))
            free(entry->path);
        else
            manifest->items[kept++] = *entry;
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
