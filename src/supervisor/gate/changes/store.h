/* Change sets in the state folder: those that wait in quarantine/, and those that can be undone in
 * undo/. Each lasts seven days. Each folder has a cap, and no set is ever removed to make room. */
#pragma once

#include "base/host/staging.h"
#include "supervisor/gate/changes/change_set.h"

/* What the record says of a set that is kept. The id is empty if there is none. */
struct kept_set {
    struct job_id id;
    uint64_t bytes;
};

const char *store_folder_name(enum change_store store);
/* Fails if the cap is set wrongly, or if room is needed and nothing more could wait. */
int change_store_check(const struct state *state, bool needs_room, struct error *err);
bool change_store_has_room(const struct state *state, enum change_store store, uint64_t bytes);

/* Readies a set whose job is filled in. It gets the job's id, or a new one if that is taken. */
int change_set_begin(struct change_set *set, const struct state *state, enum change_store store,
                     struct error *err);
/* Keeps the bytes of `state`, which must have its digest if it is hashed; else it gets theirs. */
int change_set_add_data(struct change_set *set, const char *path, const struct copy_source *source,
                        struct file_state *state, struct error *err);
/* The same for the file that `state` was read from. */
int change_set_add_file(struct change_set *set, struct work_tree folder, const char *path,
                        struct file_state *state, struct error *err);
/* Writes the index, whole or not at all. With `durable`, the set is on the disk afterwards. */
int change_set_save(struct change_set *set, bool durable, struct error *err);
/* Adds one line to a saved index. To take it back, truncate to the earlier `index_size`. */
int change_set_append(struct change_set *set, const struct change *change, struct error *err);
void change_set_truncate(struct change_set *set, uint64_t index_size);
/* Makes it the latest, and gives it its whole seven days. */
void change_set_touch(const struct change_set *set);
void change_set_set_time(const struct change_set *set, uint64_t time_ns);
/* Frees the room of a file's bytes, which then read as zeros. */
void change_set_erase(const struct change_set *set, const struct file_state *state);
struct kept_set change_set_kept(const struct change_set *set);

/* With `lock`, it waits until no other command has it open so. ENOENT in `err->number` if there is
 * none. Free the set after a failure too. */
int change_set_open(const struct state *state, enum change_store store, const char *id, bool lock,
                    struct change_set *set, struct error *err);
/* For a set in undo/ that is no longer applied, and has all its bytes. It copies nothing. */
int change_set_move_to_waiting(struct change_set *set, bool undone, struct error *err);
int change_set_remove(const struct state *state, enum change_store store, const char *id);
/* Removes data that has no index, as a killed supervisor can leave. */
void change_set_discard_draft(const struct state *state, enum change_store store, const char *id);

struct change_sets {
    struct change_set *items;
    size_t count, capacity;
};

/* The first line of each set in both stores, the latest first. */
void change_sets_list(const struct state *state, struct change_sets *sets);
void change_sets_free(struct change_sets *sets);
