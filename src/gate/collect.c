#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "gate/gate.h"
#include "gate/structure.h"

struct collection {
    const struct gate_order *order;
    struct gate_result *result;
    struct stat destination; /* which may lie in the source */
};

bool gate_wants(const struct output_rules *rules, const char *path)
{
    return !rules->keep.count || any_glob_matches(&rules->keep, path) ||
           any_glob_matches(&rules->require, path);
}

/* Times say nothing here: a job can set them, and writing through mmap leaves them alone. */
static bool same_bytes(const struct tree_entry *entry, const struct manifest_entry *input)
{
    struct digest now;
    AUTO_CLOSE int fd = open_beneath(entry->parent_fd, entry->name, O_RDONLY | O_NONBLOCK, 0);
    return fd >= 0 && digest_of_file(fd, &now) == 0 && digest_equal(&now, &input->digest);
}

static bool is_unchanged(const struct collection *collection, const struct tree_entry *entry,
                         const struct manifest_entry *input, const char *target)
{
    mode_t mode = entry->status.st_mode;
    if (!input || (mode & S_IFMT) != (input->mode & S_IFMT))
        return false;
    if (S_ISDIR(mode) || input->is_mount_point)
        return true;
    if (S_ISLNK(mode)) {
        struct digest now = digest_of(target, strlen(target));
        return digest_equal(&now, &input->digest);
    }
    /* A required output that the job wrote again, to the same bytes, was still delivered. */
    if (modified_ns(&entry->status) != input->modified_ns &&
        any_glob_matches(&collection->order->rules->require, entry->path))
        return false;
    return !((mode ^ input->mode) & (S_ISUID | S_ISGID | 0111)) &&
           (uint64_t)entry->status.st_size == input->size && same_bytes(entry, input);
}

void gate_admit(const struct output_rules *rules, struct gate_result *result, struct output *output)
{
    judge_structure(output, rules);
    if (output_obstacle(output) && output_obstacle(output)->final)
        return;
    if (result->entries >= rules->max_entries) {
        output_find(output, rules, FINDING_SIZE, "past the %s entries of --max-entries",
                    amount_format(rules->max_entries, UNIT_COUNT).text);
    } else if (output->size > rules->max_size - result->bytes) {
        output_find(output, rules, FINDING_SIZE, "past the %s of --max-size",
                    amount_format(rules->max_size, UNIT_BYTES).text);
    } else {
        result->entries++;
        result->bytes += output->size;
    }
}

static struct output *add_output(struct collection *collection, const struct tree_entry *entry,
                                 const char *target)
{
    struct output *output = VECTOR_ADD(&collection->result->outputs);
    output->path = xstrdup(entry->path);
    output->mode = entry->status.st_mode;
    output->size = S_ISREG(output->mode) ? (uint64_t)entry->status.st_size : 0;
    output->target = S_ISLNK(output->mode) ? xstrdup(target) : NULL;
    return output;
}

static enum tree_step hold_unlisted(struct collection *collection, const struct tree_entry *entry)
{
    const struct output_rules *rules = collection->order->rules;
    struct outputs *outputs = &collection->result->outputs;
    struct output *folder = outputs->count ? &outputs->items[outputs->count - 1] : NULL;
    if (!folder || strcmp(folder->path, entry->path) != 0)
        folder = add_output(collection, entry, "");
    if (entry->unlisted == ENAMETOOLONG)
        output_find(folder, rules, FINDING_PATH, "folders nested too deep to name");
    else
        output_find(folder, rules, FINDING_UNINSPECTED, "it cannot be listed: %s",
                    strerror(entry->unlisted))
            ->final = true;
    return TREE_SKIP;
}

/* A job may take its own read permission away. */
static int make_readable(const struct tree_entry *entry)
{
    mode_t mode = entry->status.st_mode, needed = S_ISDIR(mode) ? 0500 : S_ISREG(mode) ? 0400 : 0;
    if ((mode & needed) == needed)
        return 0;
    return fchmodat(entry->parent_fd, entry->name, (mode & 0777) | needed, 0);
}

static enum tree_step visit(void *context, const struct tree_entry *entry, struct error *err)
{
    struct collection *collection = context;
    const struct gate_order *order = collection->order;
    if (order->part && !path_within(entry->path, order->part))
        return path_within(order->part, entry->path) ? TREE_ENTER : TREE_SKIP;
    if (entry->unlisted)
        return hold_unlisted(collection, entry);
    if (entry->status.st_ino == collection->destination.st_ino &&
        entry->status.st_dev == collection->destination.st_dev)
        return TREE_SKIP;
    if (order->source == SOURCE_WORKSPACE && make_readable(entry) < 0)
        return error_errno(err, "make %s readable", entry->path);
    char target[PATH_MAX];
    ssize_t length = 0;
    if (S_ISLNK(entry->status.st_mode))
        length = readlinkat(entry->parent_fd, entry->name, target, sizeof(target) - 1);
    if (length < 0)
        return error_errno(err, "read the link %s", entry->path);
    target[length] = '\0';
    struct manifest_entry *input = manifest_find(order->inputs, entry->path);
    if (input)
        input->survived = true;
    if (!gate_wants(order->rules, entry->path) || is_unchanged(collection, entry, input, target))
        return TREE_ENTER;
    struct output *output = add_output(collection, entry, target);
    gate_admit(order->rules, collection->result, output);
    return TREE_ENTER;
}

/* A folder stands for all that went with it. */
static void list_deleted(const struct manifest *inputs, struct strings *deleted)
{
    VECTOR_EACH (input, inputs) {
        if (!input->mode || input->survived || input->is_mount_point)
            continue;
        AUTO_FREE char *parent_path = path_parent(input->path);
        const struct manifest_entry *parent = manifest_find(inputs, parent_path);
        if (!parent || parent->survived)
            strings_add(deleted, input->path);
    }
}

int gate_collect(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    struct collection collection = { .order = order, .result = result };
    struct tree_entry only = { order->source_fd, order->only, order->only };
    if (order->destination && fstat(order->destination_fd, &collection.destination) < 0)
        return error_errno(err, "look at the destination");
    if (order->only && fstatat(only.parent_fd, only.name, &only.status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "read %s", order->only);
    if ((order->only ? visit(&collection, &only, err)
                     : tree_walk(order->source_fd, visit, &collection, err)) < 0)
        return error_context(err, "cannot collect the outputs");
    if (order->inputs && order->destination)
        list_deleted(order->inputs, &result->deleted);
    return 0;
}
