/* The output gate: finds what is new in a folder, judges it, and releases what may leave. */
#pragma once

#include "base/notice.h"
#include "gate/manifest.h"
#include "gate/output.h"
#include "record/state.h"

struct gate_progress {
    uint64_t bytes, total_bytes, files, total_files;
};

/* Called often, and with NULL at the end. */
typedef void progress_shower(const struct gate_progress *progress);

struct gate_order {
    enum {
        SOURCE_FOLDER,    /* somebody's, which may be changing */
        SOURCE_WORKSPACE, /* a stopped job's, in which the gate may change modes */
        SOURCE_PACK,      /* one file that holds each output's bytes at its offset */
    } source;
    int source_fd;
    const char *only;        /* one name of the folder, or NULL for all that is in it */
    const char *part;        /* if set, only this normal path is listed, with all that is in it */
    struct manifest *inputs; /* what has not changed is no output; may be NULL */
    /* Opens the original of an input for reading, or gives -1. May be NULL. */
    int (*open_input)(const void *context, const struct manifest_entry *input);
    const void *context;
    const struct output_rules *rules;
    const char *destination; /* canonical; NULL only lists what would be discarded */
    int destination_fd;
    const struct state *state;
    const char *job_id; /* for quarantine; NULL keeps nothing */
    int cancel_fd;      /* once it is readable, the rest is held; or -1 */
    progress_shower *show_progress;
};

struct gate_result {
    struct outputs outputs;
    uint64_t bytes, entries; /* what those take of the budget */
    uint32_t depth;
    struct strings deleted; /* inputs; reported, never applied */
    struct strings missing; /* required patterns that no released output matches */
    struct strings discarded;
    bool paused; /* so outputs with no finding were held too */
};

/* Makes the destination if it is missing, and opens it. The caller closes it. */
int gate_open_destination(const char *canonical, struct error *err);

/* Three ways to list the outputs, with the findings that their place gives. */
int gate_collect(const struct gate_order *order, struct gate_result *result, struct error *err);
/* An archive's members. It makes the order's source a pack, which the caller closes. */
int gate_unpack(struct gate_order *order, const char *name, int archive_fd,
                struct gate_result *result, struct error *err);
/* Judges one more output by its name, type and mode, and charges it to the budget. */
void gate_admit(const struct output_rules *rules, struct gate_result *result,
                struct output *output);
bool gate_wants(const struct output_rules *rules, const char *path);

/* Releases what is listed and may leave. A held output is no error. */
int gate_release(const struct gate_order *order, struct gate_result *result, struct error *err);
/* Its main part, in deliver.c. */
int gate_deliver(const struct gate_order *order, struct gate_result *result, struct error *err);

bool gate_held_any(const struct gate_result *result);
/* Whether an output could have left, and was not written. */
bool gate_failed_any(const struct gate_result *result);
/* summary.c: a few lines for each kind of finding, with the flag that would release it. */
void gate_summarize(const struct gate_result *result, const struct notifier *notifier);
/* After a failure too. */
void gate_result_free(struct gate_result *result);
