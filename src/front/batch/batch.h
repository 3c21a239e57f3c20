/* Many jobs under one plan: a line in, a result out. */
#pragma once

#include "api/sandbox.h"
#include "base/host/outlet.h"
#include "front/batch/result.h"

struct tally {
    uint64_t lines;   /* that are not blank; 0 where they cannot be counted ahead */
    uint64_t earlier; /* results that were there at the start */
    uint64_t results; /* those too */
    uint64_t of[ENDING_COUNT];
};

/* Nothing here is owned by the batch. */
struct batch_order {
    /* What all jobs share: the plan, which is each line's ceiling, the image, state, signals and
     * notifier. Each job's outputs go to a folder in the destination. */
    struct sandbox_options job;
    int input_fd;
    uint64_t lines_before;    /* for a shard: the numbers go on from here */
    const char *results_path; /* canonical; NULL for stdout */
    uint64_t jobs;            /* at once; 0 for one a CPU */
    uint64_t spares;          /* how many sandboxes to prepare while no line is there */
    json_t *terms;            /* for a shard: the whole batch's; else NULL */
    bool mixes_results;       /* those of other terms count too */
    json_t *node;             /* goes into each result; or NULL */
    void (*show_progress)(const struct tally *tally); /* or NULL */
};

struct batch {
    struct batch_order order;
    struct tally tally;
    struct outlet outlet;
    int results_fd, answered_fd;
    struct strings own_paths; /* which no job gets as an input */
    json_t *terms;            /* which go into each result; NULL if nothing will be resumed */
    struct strings ignored;   /* files that the terms leave out */
    uint64_t without_terms;   /* earlier results that do not state theirs */
    struct line_reader reader;
    off_t input_start; /* -1 if the input cannot be read twice */
    uint64_t skipped;  /* lines that had a result, in this reading */
    int interrupted_by;
};

/* Reads the results that an earlier run left. Call batch_close() even if this fails. */
int batch_open(const struct batch_order *order, struct batch *batch, struct error *err);
/* Runs each line that has no result, on this machine. It fails if it cannot get to the end. */
int batch_run(struct batch *batch, struct error *err);
void batch_close(struct batch *batch);

/* The rest is for the local engine and the clusters. */

/* input.c: if the input is a file, counts its lines and checks that earlier results still match
 * them. */
int batch_survey(struct batch *batch, struct error *err);
/* One read of the input. */
int batch_read(struct batch *batch, struct error *err);
/* The next line without a result, of what has been read: 1, or 0 if there is none. */
int batch_next(struct batch *batch, struct batch_line *line, struct error *err);
/* Calls `visit` for each such line of a file, to its end. */
typedef int line_visitor(void *context, const struct batch_line *line, struct error *err);
int batch_each(struct batch *batch, line_visitor *visit, void *context, struct error *err);

/* results.c */
int results_open(struct batch *batch, struct error *err);
int results_add(struct batch *batch, const struct answered_line *answer, const char *text,
                size_t size, struct error *err);
int results_add_error(struct batch *batch, const struct batch_line *line, json_t *id,
                      const char *why, struct error *err);
/* Reads the complete results in another file from `*offset` on, and advances `*offset`. A result is
 * dropped if its line already has one. The rest are added, or only counted if `copy` is false. */
int results_merge(struct batch *batch, int fd, off_t *offset, bool copy, struct error *err);
/* Syncs the results file to disk. */
int results_finish(struct batch *batch, struct error *err);

/* batch.c: sets `terms` and `ignored`, once. */
int batch_settle_terms(struct batch *batch, struct error *err);
/* At the end of one that has terms. */
void batch_tell_of_changed_inputs(const struct batch *batch);
/* Fails if the caller's signal has come, or comes within `wait_ms`. */
int batch_heed_signal(struct batch *batch, int wait_ms, struct error *err);

/* worker.c */
/* The line's text follows. With the number 0 there is none, and no reply: the worker is to prepare
 * a sandbox. */
struct worker_request {
    uint64_t number, size;
};

/* The result follows; or, where the answer's number is 0, why the batch cannot go on. */
struct worker_reply {
    struct answered_line answer;
    uint64_t size;
    int signal; /* if that is why */
    bool early; /* only says that the command has exited: the real reply is to come */
};

/* Returns when the batch has shut its side. Shutting it and then sending SIGNAL_KILL_JOB ends the
 * running job with no result. Gives 1 if a sandbox that it prepared is not proved gone. */
int worker_serve(const struct batch *batch, int socket, bool replies_early);
