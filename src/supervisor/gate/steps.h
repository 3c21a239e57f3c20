/* The parts of gate_collect() and gate_release(), one file each. */
#pragma once

#include "supervisor/gate/gate.h"

/* ancestry.c: finds the input that each output is an edit or a renaming of. */
void trace_ancestry(const struct gate_order *order, struct gate_result *result);
struct file_state input_state(const struct manifest_entry *input);

/* layer.c: notes which inputs an entry of the upper layer takes away. True if it does only that. */
bool layer_note(const struct gate_order *order, const struct tree_entry *entry);
/* Once the layer has been walked: reads the inputs that are gone. */
void layer_read_deleted(const struct gate_order *order);
/* Whether the host made this file after the inputs were listed, and the job could see it. */
bool layer_showed_late(const struct gate_order *order, const char *path);
/* Lists what the job removed at `path`, if the host made it after the inputs were listed. */
int layer_note_late_removal(const struct gate_order *order, const char *path,
                            struct gate_result *result, struct error *err);

/* scope.c: holds the changes to what came with a project, and is no part of it. */
void judge_scope(const struct gate_order *order, struct gate_result *result);
/* Whether the path stays although the job removed it. In the job a repository's other worktrees
 * look deleted, so git prunes what it knows of them. */
bool scope_keeps(const struct gate_order *order, const char *path);
/* A project keeps its path, so a link may name it. This gives the rest of such a target, or NULL.
 */
const char *target_in_project(const struct gate_order *order, const char *target);

/* git_folder.c: holds what would change how the host's git acts, and passes a worktree's pointers.
 */
void judge_git_folders(const struct gate_order *order, struct gate_result *result);

/* git_unseen.c */
void judge_unseen_files(const struct gate_order *order, struct outputs *outputs);
/* A waiting set no longer knows what its job was shown, so that finding is carried over. */
void judge_unseen_again(const struct change *change, const struct output_rules *rules,
                        struct output *output);

/* mirror.c: makes the paths of the outputs start at `part`, and lists all else that the destination
 * has as removals. */
int mirror_collect(const struct gate_order *order, struct gate_result *result, struct error *err);

/* source.c: where a file's bytes are. False, with a finding, if it is not what was listed. The
 * caller closes `*opened`. */
bool find_source(const struct gate_order *order, struct output *output, struct copy_source *source,
                 int *opened);
void hold_as_changed(const struct gate_order *order, struct output *output);

/* deliver.c: hashes and inspects each output. With a destination, it also places each that passes.
 */
struct destination;
void inspect_outputs(const struct gate_order *order, struct gate_result *result,
                     struct destination *destination);
/* destination.c */
int release_file_by_file(const struct gate_order *order, struct gate_result *result,
                         struct error *err);
/* Judges what the hashed output would replace, and if nothing holds it, puts it in place. A
 * link is staged here. */
void destination_place(struct destination *destination, struct output *output,
                       struct staged *staged);
void destination_make_folder(struct destination *destination, struct output *output);
/* make_room.c: the caller has no turn at any destination. */
void make_room_for_undo(const struct gate_order *order, const struct gate_result *result);
/* whole.c */
void release_whole(const struct gate_order *order, struct gate_result *result);

/* gate.c: a change set for this order, with no changes yet. */
struct change_set change_set_for(const struct gate_order *order);
/* Notes the first reason why something was not written. */
void note_trouble(struct gate_result *result, const struct error *err);

/* summary.c: the value of a flag for `path` and no other, as one word for a shell. `kind` may be
 * NULL. With an empty path it is the kind alone. The caller frees. */
RETURNS_MEMORY char *flag_word(const char *kind, const char *path, const char *suffix);
/* The length, with its slash, of the folder that both paths lie in; at most `most`. */
size_t shared_folder_length(const char *first, const char *second, size_t most);

/* summary_whole.c */
void summarize_whole(const struct gate_result *result, const struct notifier *notifier);
/* Why what was held did not leave. The caller frees. */
RETURNS_MEMORY char *reason_to_wait(const struct gate_result *result);
