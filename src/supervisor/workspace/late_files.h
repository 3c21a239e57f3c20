/* An overlay shows the host's folder as it is now. So cordon keeps looking at that folder, and
 * hides what appears there if it would have been hidden at the start. The kernel cannot hold a new
 * name back until it has been judged, so a job that is waiting for the file can still read it
 * first. */
#pragma once

#include "supervisor/workspace/inputs.h"

struct watched_file {
    char *path;
    enum {
        WATCHED_FILE,
        WATCHED_FOLDER,
        WATCHED_EXCLUDED,
        WATCHED_NEVER_SHOWN
    } kind;
    uint64_t inode, changed_ns; /* as last judged; the time is 0 if it must be judged again */
    bool has_changed, is_gone;
};

struct unwanted_file {
    char *path;
    const char *credential; /* its kind; NULL for what is excluded */
};

/* A zeroed one is ready for use. */
struct late_files {
    VECTOR(struct watched_file) watched;   /* sorted */
    VECTOR(struct unwanted_file) unwanted; /* until the overlay is made to hide each */
    struct strings untold;                 /* notices */
    struct strings told;                   /* the paths of the credential files that have had one */
};

/* For layered inputs: adds to `unwanted`, and says whether it did. If somebody `is_waiting`, a
 * large folder's old files are not compared, so one that was rewritten in place is missed this
 * time. */
bool late_files_look(struct late_files *late, const struct inputs *inputs, bool is_waiting);
/* late_hiding.c: marks each unwanted file as absent in the upper layer, and as left out in
 * `inputs`. One in a folder that the overlay does not show now stays on the list. True if something
 * was hidden, which takes effect when the overlay is refreshed. */
bool late_files_hide(struct late_files *late, struct inputs *inputs, struct work_tree overlay,
                     struct work_tree upper);
/* For a job that has ended: looks once more, and only adds notices. */
void late_files_look_last(struct late_files *late, const struct inputs *inputs);
/* Adds the one notice of a credential file. `cause` is 0 if it is hidden now, ENOENT if there is
 * nothing to hide, and else why that failed. */
void late_files_note(struct late_files *late, const struct unwanted_file *file, int cause);
void late_files_tell(struct late_files *late, const struct notifier *notifier);
void late_files_free(struct late_files *late);
