/* The output gate: finds what is new in a folder, judges it, and releases what may leave. */
#pragma once

#include "base/event.h"
#include "base/host/state.h"
#include "supervisor/gate/changes/store.h"
#include "supervisor/gate/manifest.h"
#include "supervisor/gate/output.h"

struct gate_order {
    enum {
        SOURCE_FOLDER,    /* somebody's, which may be changing */
        SOURCE_WORKSPACE, /* a stopped job's, in which the gate may change modes */
        SOURCE_PACK,      /* one file that holds each output's bytes at its offset */
    } source;
    int source_fd, source_repository_fd; /* as in struct work_tree */
    /* If set, the source is an overlay's upper layer, or with `part` the overlay itself. */
    const struct layer *layer;
    const char *only; /* one name of the folder, or NULL for all that is in it */
    const char
        *part; /* if set, only this normal path is listed, with all that is in it, changed or not */
    struct manifest *inputs; /* what the job did not write is no output; may be NULL */
    /* Opens the original of an input for reading, or gives -1. May be NULL. */
    int (*open_input)(const void *context, const struct manifest_entry *input);
    const void *context;
    const char
        *origins; /* the folder that has the originals, where there is no manifest; or NULL */
    const struct output_rules *rules;
    const char *destination;                       /* canonical; NULL releases nothing */
    int destination_fd, destination_repository_fd; /* gate_release() opens the second itself */
    const struct project *project;                 /* or NULL */
    enum gate_way {
        WAY_FILE_BY_FILE,
        WAY_WHOLE, /* all outputs leave, or none */
        WAY_NONE,  /* all of them wait */
    } way;
    unsigned own_input;
    const char *stopped; /* if the job was cut short, why; it then replaces nothing */
    const struct state *state;
    const char *job_id; /* or NULL */
    enum {
        HELD_STAYS_IN_SOURCE,
        HELD_WAITS,         /* in quarantine, if the rules allow */
        HELD_WAITS_ALREADY, /* the source is a waiting change set */
    } held;
    const char *folder; /* the user's current one. Without it, only a replacement can be undone. */
    const struct notifier *notifier;
    int cancel_fd; /* once it is readable, the rest is held; or -1 */
    /* The destination is the input `own_input`, so removals, exact modes and times count too. */
    bool in_place;
    bool mirrors;            /* the destination is to become equal to the folder `part` */
    bool review;             /* all is judged, and then waits */
    bool lists_deleted;      /* even with no destination */
    bool source_stays;       /* if the gate fails, so nothing is lost */
    bool may_consume_source; /* its files give up their room as they are kept */
};

static inline struct work_tree gate_source(const struct gate_order *order)
{
    return (struct work_tree){ order->source_fd, order->source_repository_fd };
}

static inline struct work_tree gate_destination(const struct gate_order *order)
{
    return (struct work_tree){ order->destination_fd, order->destination_repository_fd };
}

struct gate_result {
    struct outputs outputs;
    struct outputs removals; /* only in place */
    uint64_t bytes, entries; /* what those take of the budget */
    uint32_t depth;
    struct strings deleted;   /* inputs, of which a folder stands for all that went with it; or of a
                                 mirror, the destination's files */
    struct strings missing;   /* required patterns that no released output matches */
    struct strings unmatched; /* patterns of `keep` that chose nothing */
    struct strings discarded;
    bool paused; /* so outputs with no finding were held too */
    /* Of the order: */
    enum gate_way way;
    bool in_place, held_stays, source_stays, review, is_part;
    char *destination, *stopped;
    char *flags_given;    /* which the command that goes on must repeat; or NULL */
    struct error trouble; /* why outputs that could have left were not written; or empty */
    bool keeping_failed;
    struct kept_set waiting, undo;
};

/* Two ways to list the outputs, with the findings that their place gives. quarantine.h has a third.
 */
int gate_collect(const struct gate_order *order, struct gate_result *result, struct error *err);
/* An archive's members. It makes the order's source a pack, which the caller closes. */
int gate_unpack(struct gate_order *order, const char *name, int archive_fd,
                struct gate_result *result, struct error *err);
/* judge_file.c: for one file that goes to a program, and not to a folder. The source is that file,
 * which nobody else can write, `only` is its path, and the destination has room for scratch files.
 * The result's one output is released if nothing holds it. */
int gate_judge_file(const struct gate_order *order, struct gate_result *result, struct error *err);
/* Judges one more output by its name, type and mode, and charges it to the budget. */
void gate_admit(const struct gate_order *order, struct gate_result *result, struct output *output);
bool gate_wants(const struct output_rules *rules, const char *path);

/* Releases what is listed and may leave, and keeps the rest. A held output is no error, and nor is
 * one that could not be written; one that is lost is. */
int gate_release(const struct gate_order *order, struct gate_result *result, struct error *err);
/* For a session that keeps running: adds what was released into the input `own_input` to the
 * manifest, so that later releases treat it as an input. */
void gate_note_released(struct manifest *inputs, unsigned own_input, const char *repository,
                        struct work_tree upper, const struct gate_result *result);

bool gate_held_any(const struct gate_result *result);
/* Whether an output could have left, and was not written. */
bool gate_failed_any(const struct gate_result *result);
/* summary.c: what did not leave and why, with the flag or the command that goes on. */
void gate_summarize(const struct gate_result *result, const struct notifier *notifier);
/* What is kept of the release, for a record. The caller owns it. */
json_t *gate_changes_json(const struct gate_result *result);
/* After a failure too. */
void gate_result_free(struct gate_result *result);
