#include "supervisor/workspace/tracked.h"

#include <nettle/base16.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>
#include <string.h>

static char *line_for(const char *path, struct cursor id)
{
    char hex[2 * SHA256_DIGEST_SIZE + 1] = "";
    base16_encode_update(hex, id.left, id.at);
    return xformat("%s %s", hex, path);
}

static void add_line(void *context, const char *path, struct cursor id)
{
    struct tracked_files *tracked = context;
    const struct manifest_entry *entry = manifest_find(&tracked->inputs->manifest, path);
    bool is_copied = entry && !entry->input && !(tracked->inputs->is_layered && entry->is_below);
    if (tracked->only ? strcmp(path, tracked->only) == 0 : is_copied)
        strings_take(&tracked->lines, line_for(path, id));
}

static int compare_lines(const void *line, const void *known)
{
    return strcmp(line, *(char *const *)known);
}

bool tracked_as_it_is(struct tracked_files *tracked, const char *path, const char *data,
                      size_t size)
{
    const struct nettle_hash *const hashes[] = { &nettle_sha1, &nettle_sha256 };
    const struct project *project = &tracked->inputs->plan->project;
    if (!project->git_folder || !manifest_find(&tracked->inputs->manifest, GIT_NAME "/objects"))
        return false;
    if (!tracked->is_read) {
        project_each_tracked(project, add_line, tracked);
        strings_sort(&tracked->lines);
        tracked->is_read = true;
    }
    AUTO_FREE char *head = xformat("blob %zu", size);
    for (size_t i = 0; tracked->lines.count && i < ARRAY_LEN(hashes); i++) {
        AUTO_FREE void *hashing = xcalloc(1, hashes[i]->context_size);
        uint8_t id[SHA256_DIGEST_SIZE];
        hashes[i]->init(hashing);
        hashes[i]->update(hashing, strlen(head) + 1, (const uint8_t *)head);
        hashes[i]->update(hashing, size, (const uint8_t *)data);
        hashes[i]->digest(hashing, hashes[i]->digest_size, id);
        AUTO_FREE char *line = line_for(path, (struct cursor){ id, hashes[i]->digest_size });
        if (bsearch(line, tracked->lines.items, tracked->lines.count, sizeof(char *),
                    compare_lines))
            return true;
    }
    return false;
}
