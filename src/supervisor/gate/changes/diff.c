/* Finds the two sides of each change, and pairs a removal with the same bytes elsewhere. */
#include "supervisor/gate/changes/diff.h"

#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/gate/git_paths.h"
#include "supervisor/gate/usual.h"

#define LARGEST_SHOWN (64 * MIB)
/* So few changes in a generated folder are shown, as they may be somebody's edits. */
#define FEW_CHANGES 5

struct entry {
    const struct change *change;
    struct file_state before;
    const struct entry *renamed_from;
    bool is_renamed, is_counted;
};

struct listing {
    const struct change_set *set;
    struct work_tree tree;
    VECTOR(struct entry) entries;
};

const char *file_diff_kind(const struct file_diff *diff)
{
    const struct diff_side *before = &diff->side[SIDE_BEFORE], *after = &diff->side[SIDE_AFTER];
    return !before->state.mode                      ? "created"
           : !after->state.mode                     ? "deleted"
           : strcmp(before->path, after->path) != 0 ? "renamed"
                                                    : "changed";
}

static bool is_gits_own(const struct change *change)
{
    return glob_matches(".git", change->path);
}

/* Settings that pass the gate are still shown, since they can add a remote. */
static bool is_gits_routine(const struct change *change)
{
    return is_gits_own(change) && !change->findings.count &&
           git_file_kind(change->path) != GIT_CONFIG;
}

static int by_digest(const void *first, const void *second)
{
    const struct entry *a = *(struct entry *const *)first, *b = *(struct entry *const *)second;
    return memcmp(&a->before.digest, &b->before.digest, sizeof(struct digest));
}

static void pair_renames(struct listing *listing)
{
    VECTOR(struct entry *) removed = { 0 };
    VECTOR_EACH (entry, &listing->entries)
        if (S_ISREG(entry->before.mode) && entry->before.size && !entry->is_counted &&
            !entry->change->side[SIDE_AFTER].mode && !is_gits_own(entry->change))
            *VECTOR_ADD(&removed) = entry;
    if (!removed.count)
        return;
    qsort(removed.items, removed.count, sizeof(void *), by_digest);
    VECTOR_EACH (entry, &listing->entries) {
        const struct file_state *after = &entry->change->side[SIDE_AFTER];
        if (entry->before.mode || !S_ISREG(after->mode) || !after->hashed || entry->is_counted ||
            is_gits_own(entry->change))
            continue;
        struct entry wanted = { .before.digest = after->digest }, *key = &wanted;
        struct entry **found =
            bsearch(&key, removed.items, removed.count, sizeof(void *), by_digest);
        if (found && !(*found)->is_renamed) {
            (*found)->is_renamed = true;
            entry->renamed_from = *found;
        }
    }
    free(removed.items);
}

/* Bytes that the set does not keep are in the destination, until somebody edits them. */
static void load(const struct listing *listing, struct diff_side *side)
{
    const struct file_state *state = &side->state;
    if (state->target)
        buffer_add_text(&side->bytes, state->target);
    if (!S_ISREG(state->mode))
        return;
    side->unavailable = "it is too large to show";
    if (state->size > LARGEST_SHOWN)
        return;
    AUTO_CLOSE int fd =
        state->stored ? -1 : work_tree_open(listing->tree, side->path, O_RDONLY | O_NONBLOCK);
    ssize_t got =
        pread(state->stored ? listing->set->data_fd : fd, buffer_reserve(&side->bytes, state->size),
              state->size, (off_t)(state->stored ? state->offset : 0));
    buffer_commit(&side->bytes, got < 0 ? 0 : (size_t)got);
    struct digest digest = digest_of(side->bytes.data, side->bytes.size);
    side->unavailable = state->hashed && digest_equal(&digest, &state->digest)
                            ? NULL
                            : "its bytes were not kept, or have been edited since";
}

static void note_findings(struct file_diff *diff)
{
    VECTOR_EACH (finding, diff->findings)
        diff_note(&diff->text, "%s: %s (%s: %s)", diff->side[SIDE_AFTER].path,
                  finding->allowed && !finding->final ? "allowed" : "HELD",
                  finding_kinds[finding->kind].name, finding->detail);
}

static int show(const struct listing *listing, const struct entry *entry,
                const struct diff_order *order, struct error *err)
{
    const struct entry *from = entry->renamed_from ? entry->renamed_from : entry;
    struct file_diff diff = {
        { { from->change->path, from->before },
          { entry->change->path, entry->change->side[SIDE_AFTER] } },
        &entry->change->findings,
    };
    const struct file_state *before = &diff.side[SIDE_BEFORE].state,
                            *after = &diff.side[SIDE_AFTER].state;
    diff.only_attributes =
        same_content(before, after) && digest_equal(&before->digest, &after->digest);
    for (int side = 0; side < 2 && !diff.only_attributes; side++)
        load(listing, &diff.side[side]);
    note_findings(&diff);
    int result = diff_file(&diff, order->for_reader, err);
    if (result == 0)
        order->receive(order->context, &diff);
    buffer_free(&diff.side[SIDE_BEFORE].bytes);
    buffer_free(&diff.side[SIDE_AFTER].bytes);
    buffer_free(&diff.text);
    return result;
}

/* A folder that is made or removed with what is in it needs no line of its own. */
static bool goes_without_saying(const struct listing *listing, const struct entry *entry)
{
    mode_t before = entry->before.mode, after = entry->change->side[SIDE_AFTER].mode;
    if (entry->is_counted || entry->change->findings.count)
        return entry->is_counted;
    if (entry->is_renamed || (!before && !after) || is_gits_routine(entry->change))
        return true;
    if (S_ISDIR(before) && S_ISDIR(after))
        return before == after;
    const struct entry *end = listing->entries.items + listing->entries.count;
    size_t length = strlen(entry->change->path);
    if (!(S_ISDIR(before) && !after) && !(S_ISDIR(after) && !before))
        return false;
    for (const struct entry *next = entry + 1;
         next < end && strncmp(next->change->path, entry->change->path, length) == 0; next++)
        if (next->change->path[length] == '/')
            return true;
    return false;
}

/* git applies no patch to its own folder. What runs programs there has a finding, and is shown. */
static void note_gits_own(const struct listing *listing, const struct diff_order *order)
{
    struct file_diff note = { 0 };
    size_t count = 0;
    VECTOR_EACH (entry, &listing->entries)
        count += is_gits_routine(entry->change) && !entry->is_counted &&
                 !S_ISDIR(entry->change->side[SIDE_AFTER].mode) && !S_ISDIR(entry->before.mode);
    if (count) {
        diff_note(&note.text, "not shown: %zu of git's own files, such as commits and branches",
                  count);
        order->receive(order->context, &note);
    }
    buffer_free(&note.text);
}

static bool is_held(const struct change *change)
{
    return output_obstacle(&(struct output){ .findings = change->findings });
}

static void note_counted(const char *folder, struct entry *first, const struct entry *end,
                         const struct diff_order *order)
{
    size_t created = 0, changed = 0, deleted = 0, allowed[FINDING_KIND_COUNT] = { 0 };
    for (const struct entry *entry = first; entry < end; entry++) {
        mode_t before = entry->before.mode, after = entry->change->side[SIDE_AFTER].mode;
        if (is_held(entry->change) || S_ISDIR(after ? after : before) || (!before && !after))
            continue;
        ++*(!before ? &created : !after ? &deleted : &changed);
        VECTOR_EACH (finding, &entry->change->findings)
            allowed[finding->kind]++;
    }
    if (created + changed + deleted <= FEW_CHANGES)
        return;
    for (struct entry *entry = first; entry < end; entry++)
        entry->is_counted = !is_held(entry->change);
    AUTO_BUFFER struct buffer findings = { 0 };
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (allowed[kind])
            buffer_format(&findings, "%s %zu %s", findings.size ? "," : "; allowed:", allowed[kind],
                          finding_kinds[kind].name);
    struct file_diff note = { .counted = created + changed + deleted };
    diff_note(&note.text, "%s not shown: %zu created, %zu changed, %zu deleted%s", folder, created,
              changed, deleted, buffer_text(&findings));
    order->receive(order->context, &note);
    buffer_free(&note.text);
}

/* The entries are sorted, so those of one folder stand together. */
static void count_generated(struct listing *listing, const struct diff_order *order)
{
    struct entry *end = listing->entries.items + listing->entries.count;
    for (struct entry *first = listing->entries.items, *next; first < end; first = next) {
        size_t length = generated_folder_length(first->change->path);
        next = first + 1;
        if (!length)
            continue;
        AUTO_FREE char *folder = xstrndup(first->change->path, length + 1);
        while (next < end && starts_with(next->change->path, folder) &&
               generated_folder_length(next->change->path) == length)
            next++;
        note_counted(folder, first, next, order);
    }
}

int change_set_diff(const struct change_set *set, const struct diff_order *order, struct error *err)
{
    AUTO_WORK_TREE struct work_tree folder = { -1 };
    if (set->destination)
        folder = work_tree_at(set->destination, set->project.repository);
    struct listing listing = { set, folder };
    int result = 0;
    VECTOR_EACH (change, &set->changes) {
        struct entry *entry = VECTOR_ADD(&listing.entries);
        entry->change = change;
        if (set->passed || folder.fd < 0)
            entry->before = file_state_copy(&change->side[SIDE_BEFORE]);
        else if (file_state_read(folder, change->path, NULL, &entry->before) < 0)
            result = error_errno(err, "read %s in %s", change->path, set->destination);
    }
    if (result == 0 && order->counts_generated && listing.entries.count)
        count_generated(&listing, order);
    pair_renames(&listing);
    VECTOR_EACH (entry, &listing.entries)
        if (result == 0 && !goes_without_saying(&listing, entry))
            result = show(&listing, entry, order, err);
    if (result == 0)
        note_gits_own(&listing, order);
    VECTOR_EACH (entry, &listing.entries)
        file_state_free(&entry->before);
    free(listing.entries.items);
    return result;
}
