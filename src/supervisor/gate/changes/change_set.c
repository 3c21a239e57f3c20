#include "supervisor/gate/changes/change_set.h"

#include <string.h>

#include "base/fd.h"

static int by_path(const void *first, const void *second)
{
    return strcmp(((const struct change *)first)->path, ((const struct change *)second)->path);
}

void change_set_sort(struct change_set *set)
{
    VECTOR_SORT(&set->changes, by_path);
}

struct change *change_set_find(const struct change_set *set, const char *path)
{
    struct change key = { .path = (char *)path };
    return set->changes.count
               ? bsearch(&key, set->changes.items, set->changes.count, sizeof(key), by_path)
               : NULL;
}

void change_set_compact(struct change_set *set)
{
    size_t kept = 0;
    VECTOR_EACH (change, &set->changes) {
        if (change->path)
            set->changes.items[kept++] = *change;
        else
            change_free(change);
    }
    set->changes.count = kept;
}

void change_free(struct change *change)
{
    free(change->path);
    file_state_free(&change->side[SIDE_BEFORE]);
    file_state_free(&change->side[SIDE_AFTER]);
    findings_free(&change->findings);
    ancestry_free(change->ancestry);
    *change = (struct change){ 0 };
}

void change_set_free(struct change_set *set)
{
    VECTOR_EACH (change, &set->changes)
        change_free(change);
    free(set->changes.items);
    free(set->folder);
    free(set->destination);
    free(set->reason);
    project_free(&set->project);
    close_fd(&set->store_fd);
    close_fd(&set->index_fd);
    close_fd(&set->data_fd);
    *set = NO_CHANGE_SET;
}
