#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "supervisor/gate/steps.h"
#include "supervisor/gate/structure.h"
#include "supervisor/gate/usual.h"

/* Holes and further names cost a job nothing, and the gate reads them all. */
#define LEAST_ROOM_FOR_UNSTORED (16 * GIB)

struct collection {
    const struct gate_order *order;
    struct gate_result *result;
    struct stat destination; /* which may lie in the source */
    struct strings left_out;
    uint64_t unstored; /* bytes of the files so far that took no room in the job */
    int uncompared;    /* why the latest file could not be compared with its input; or 0 */
};

bool gate_wants(const struct output_rules *rules, const char *path)
{
    return !rules->keep.count || any_glob_matches(&rules->keep, path) ||
           any_glob_matches(&rules->require, path);
}

/* Times say nothing here: a job can set them, and writing through mmap leaves them alone. A git
 * index whose cache alone is new has nothing to give back to its own folder. */
static bool has_same_bytes(struct collection *collection, const struct tree_entry *entry,
                           const struct manifest_entry *input, bool *only_cache_is_new)
{
    uint64_t size = (uint64_t)entry->status.st_size;
    bool compares_staged = collection->order->in_place && input->staged.known;
    struct digest now;
    if (size != input->size && !compares_staged)
        return false;
    AUTO_CLOSE int fd = open_beneath(entry->parent_fd, entry->name, O_RDONLY | O_NONBLOCK, 0);
    if (fd >= 0 && compares_staged) {
        struct staged_files staged = staged_files_of(entry->path, fd, 0, size);
        *only_cache_is_new = staged.known && digest_equal(&staged.digest, &input->staged.digest);
    }
    if (fd >= 0 && digest_of_file(fd, &now) == 0)
        return digest_equal(&now, &input->digest);
    /* A running job may have removed it, replaced it or closed it to others. */
    if (errno != ENOENT && errno != ELOOP && errno != EACCES)
        collection->uncompared = errno;
    return false;
}

/* It also records on the input whether the job changed it. */
static bool is_untouched(struct collection *collection, const struct tree_entry *entry,
                         struct manifest_entry *input, const char *target)
{
    const struct gate_order *order = collection->order;
    mode_t mode = entry->status.st_mode;
    input->fate = INPUT_OVERWRITTEN;
    if (order->layer)
        input_read_late(order->layer->originals, input);
    if ((mode & S_IFMT) != (input->mode & S_IFMT))
        return false;
    bool only_cache_is_new = false, same_time = modified_ns(&entry->status) == input->modified_ns;
    struct digest target_digest = digest_of(target, strlen(target));
    if (S_ISDIR(mode) || input->is_mount_point ||
        (S_ISLNK(mode) ? digest_equal(&target_digest, &input->digest)
                       : has_same_bytes(collection, entry, input, &only_cache_is_new)))
        input->fate = INPUT_INTACT;
    if (input->is_mount_point || only_cache_is_new)
        return true;
    if (input->fate != INPUT_INTACT || order->part)
        return false;
    if (S_ISDIR(mode))
        return !order->in_place || !((mode ^ input->mode) & 0777);
    /* In place, an unchanged file is no output, unless --require names it. */
    bool writing_counts = !order->in_place || any_glob_matches(&order->rules->require, entry->path);
    /* git gives an object a new time when it needs it again. */
    same_time |= order->in_place && strstr(entry->path, GIT_NAME "/objects/");
    if (S_ISLNK(mode))
        return same_time || !writing_counts;
    /* A job can write a file again with its old bytes and its old time, as `cp -p` does. */
    return same_time && mode == input->mode &&
           !(writing_counts && written_since_stamp(&entry->status));
}

void gate_admit(const struct gate_order *order, struct gate_result *result, struct output *output)
{
    const struct output_rules *rules = order->rules;
    output->to_program = output->target && is_shown_program(order->project, output->target);
    output->stays_inside = output->target && target_in_project(order, output->target);
    judge_structure(output, rules);
    output->refused |= output_obstacle(output) && output_obstacle(output)->final;
    if (output->refused)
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
    output->mode = output->mode_in_job = entry->status.st_mode;
    output->modified_ns = modified_ns(&entry->status);
    output->size = S_ISREG(output->mode) ? (uint64_t)entry->status.st_size : 0;
    output->target = S_ISLNK(output->mode) ? xstrdup(target) : NULL;
    output->hashed = output->target;
    if (output->target)
        output->digest = digest_of(target, strlen(target));
    return output;
}

static enum tree_step hold_unlisted(struct collection *collection, const struct tree_entry *entry)
{
    const struct output_rules *rules = collection->order->rules;
    struct outputs *outputs = &collection->result->outputs;
    struct output *folder = outputs->count ? &outputs->items[outputs->count - 1] : NULL;
    if (!folder || strcmp(folder->path, entry->path) != 0)
        folder = add_output(collection, entry, "");
    folder->refused = true;
    /* Inputs in a folder that could not be listed do not count as deleted. */
    for (size_t i = 0; collection->order->inputs && i < collection->order->inputs->count; i++)
        if (path_within(collection->order->inputs->items[i].path, entry->path))
            collection->order->inputs->items[i].fate = INPUT_INTACT;
    if (entry->unlisted == ENAMETOOLONG)
        output_find(folder, rules, FINDING_PATH,
                    "folders nested too deep: past %d levels, or a path of %d bytes", TREE_DEEPEST,
                    TREE_LONGEST_FOLDER);
    else
        output_find(folder, rules, FINDING_UNINSPECTED, "it cannot be listed: %s",
                    strerror(entry->unlisted))
            ->final = true;
    return TREE_SKIP;
}

static uint64_t room_for_unstored(const struct gate_order *order)
{
    return MAX(order->rules->max_size, LEAST_ROOM_FOR_UNSTORED);
}

/* A file that is still as long as its input is bounded by what the user gave. */
static bool is_too_hollow(struct collection *collection, const struct tree_entry *entry,
                          const struct manifest_entry *input)
{
    const struct stat *status = &entry->status;
    uint64_t size = (uint64_t)status->st_size;
    if (collection->order->source != SOURCE_WORKSPACE || !S_ISREG(status->st_mode) ||
        (input && input->size == size))
        return false;
    uint64_t unstored =
        size - MIN(size, (uint64_t)status->st_blocks * 512) / MAX(status->st_nlink, 1);
    if (unstored > room_for_unstored(collection->order) - collection->unstored)
        return true;
    collection->unstored += unstored;
    return false;
}

static void hold_hollow(struct collection *collection, const struct tree_entry *entry)
{
    const struct gate_order *order = collection->order;
    struct output *output = add_output(collection, entry, "");
    output->refused = true;
    output_find(output, order->rules, FINDING_SIZE,
                "past the %s of holes and hard links that the gate reads; raise --max-size",
                amount_format(room_for_unstored(order), UNIT_BYTES).text)
        ->final = true;
}

/* A job may take its own read permission away. */
static int make_readable(const struct tree_entry *entry)
{
    mode_t mode = entry->status.st_mode, needed = S_ISDIR(mode) ? 0500 : S_ISREG(mode) ? 0400 : 0;
    if ((mode & needed) == needed)
        return 0;
    return fchmodat(entry->parent_fd, entry->name, (mode & 0777) | needed, 0);
}

/* It can never leave, and would keep all the rest of a project's changes waiting. */
static bool is_left_by_a_server(const struct gate_order *order, const struct tree_entry *entry)
{
    return order->project && order->in_place && !manifest_find(order->inputs, entry->path) &&
           (S_ISSOCK(entry->status.st_mode) || S_ISFIFO(entry->status.st_mode));
}

static void tell_left_out(struct collection *collection)
{
    AUTO_FREE char *names = text_few_of(&collection->left_out);
    if (collection->left_out.count)
        notify(collection->order->notifier, "left out %s: sockets and FIFOs never come back",
               names);
    strings_free(&collection->left_out);
}

static enum tree_step visit(void *context, const struct tree_entry *entry, struct error *err)
{
    struct collection *collection = context;
    const struct gate_order *order = collection->order;
    if (order->part && !path_within(entry->path, order->part))
        return path_within(order->part, entry->path) ? TREE_ENTER : TREE_SKIP;
    /* Holding a stopped job's folder would lose what is in it, which another try may list. */
    if (entry->unlisted && order->source == SOURCE_WORKSPACE && entry->unlisted != ENAMETOOLONG &&
        entry->unlisted != EACCES) {
        errno = entry->unlisted;
        return error_errno(err, "list %s", entry->path);
    }
    if (entry->unlisted)
        return hold_unlisted(collection, entry);
    if (entry->status.st_ino == collection->destination.st_ino &&
        entry->status.st_dev == collection->destination.st_dev)
        return TREE_SKIP;
    if (order->source == SOURCE_WORKSPACE && make_readable(entry) < 0)
        return error_errno(err, "make %s readable", entry->path);
    if (order->layer && !order->part && layer_note(order, entry))
        return layer_note_late_removal(order, entry->path, collection->result, err) < 0
                   ? TREE_FAILED
                   : TREE_SKIP;
    if (is_left_by_a_server(order, entry)) {
        strings_add(&collection->left_out, entry->path);
        return TREE_SKIP;
    }
    char target[PATH_MAX];
    ssize_t length = 0;
    if (S_ISLNK(entry->status.st_mode))
        length = readlinkat(entry->parent_fd, entry->name, target, sizeof(target) - 1);
    if (length < 0)
        return error_errno(err, "read the link %s", entry->path);
    target[length] = '\0';
    struct manifest_entry *input = manifest_find(order->inputs, entry->path);
    bool is_wanted = gate_wants(order->rules, entry->path);
    if ((is_wanted || input) && is_too_hollow(collection, entry, input)) {
        if (input)
            input->fate = INPUT_OVERWRITTEN;
        if (is_wanted)
            hold_hollow(collection, entry);
        return TREE_ENTER;
    }
    bool is_input = input && is_untouched(collection, entry, input, target);
    /* Taken for an edit, it would leave with whatever credential it came with. */
    if (collection->uncompared) {
        errno = collection->uncompared;
        return error_errno(err, "read %s", entry->path);
    }
    if (is_input || !is_wanted)
        return TREE_ENTER;
    struct output *output = add_output(collection, entry, target);
    if (input && input->fate == INPUT_INTACT && S_ISREG(output->mode)) {
        output->digest = input->digest;
        output->hashed = true;
    }
    return TREE_ENTER;
}

/* In place, only what came from the destination can be removed there. */
static void list_deleted(const struct gate_order *order, struct gate_result *result)
{
    VECTOR_EACH (input, order->inputs) {
        if (!input->mode || input->fate != INPUT_DELETED || input->is_mount_point ||
            scope_keeps(order, input->path))
            continue;
        bool may_be_there =
            S_ISDIR(input->mode) || input->input == order->own_input || input->input == INPUT_PUT;
        if (order->in_place && (!may_be_there || !gate_wants(order->rules, input->path)))
            continue;
        AUTO_FREE char *parent_path = path_parent(input->path);
        const struct manifest_entry *parent = manifest_find(order->inputs, parent_path);
        if (!parent || parent->fate != INPUT_DELETED)
            strings_add(&result->deleted, input->path);
        if (order->in_place)
            VECTOR_ADD(&result->removals)->path = xstrdup(input->path);
    }
}

int gate_collect(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    struct collection collection = { .order = order, .result = result };
    struct tree_entry only = { order->source_fd, order->only, order->only };
    for (size_t i = 0; order->inputs && i < order->inputs->count; i++)
        order->inputs->items[i].fate =
            order->part || (order->layer && order->inputs->items[i].is_below) ? INPUT_INTACT
                                                                              : INPUT_DELETED;
    if (order->destination_fd >= 0 && fstat(order->destination_fd, &collection.destination) < 0)
        return error_errno(err, "look at the destination");
    if (order->only && fstatat(only.parent_fd, only.name, &only.status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "read %s", order->only);
    int walked = order->only ? visit(&collection, &only, err)
                             : work_tree_walk(gate_source(order), visit, &collection, err);
    tell_left_out(&collection);
    if (walked < 0)
        return error_context(err, "cannot collect the outputs");
    if (order->layer && order->inputs)
        layer_read_deleted(order);
    if (order->inputs && (order->destination || order->lists_deleted))
        list_deleted(order, result);
    if (order->inputs)
        trace_ancestry(order, result);
    if (order->mirrors && mirror_collect(order, result, err) < 0)
        return -1;
    VECTOR_EACH (output, &result->outputs)
        gate_admit(order, result, output);
    return 0;
}
