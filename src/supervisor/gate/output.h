/* One output, and its findings. It owns its strings. */
#pragma once

#include <jansson.h>
#include <sys/stat.h>

#include "supervisor/gate/changes/file_state.h"
#include "supervisor/plan/plan.h"

enum output_verdict {
    OUTPUT_HELD,
    OUTPUT_RELEASED,
};

struct finding {
    enum finding_kind kind;
    bool allowed; /* by a grant */
    bool final;   /* no grant can let this one through, whatever its kind */
    char *detail;
};

struct findings {
    struct finding *items;
    size_t count, capacity;
};

/* How an output derives from the job's inputs. The masks have a bit for each kind of finding. */
struct ancestry {
    struct file_state input; /* what the job was given at this path, if anything */
    bool input_is_own;       /* it came from this very place in the destination */
    char *origin;            /* the host's file that this is an edit or a renaming of; or NULL */
    struct digest origin_digest;
    unsigned old_in_structure; /* what the origin's name and mode would have been held for too */
    unsigned old_in_content;   /* the same for its bytes */
};

struct output {
    char *path;
    mode_t mode;        /* 0 for a removal */
    mode_t mode_in_job; /* which may have been made writable */
    uint64_t size, modified_ns;
    char *target;    /* of a symlink */
    uint64_t offset; /* in a pack, or in quarantine */
    bool quarantined;
    bool refused;  /* for what it is, in any destination, so its bytes are not kept */
    bool replaced; /* something that the destination had */
    bool hashed;
    bool to_program;         /* a link to one that its project's job was shown */
    bool stays_inside;       /* a link by an absolute path into its own project */
    unsigned allowed_before; /* a bit for each kind that its job was allowed */
    struct digest digest;
    enum output_verdict verdict;
    int failure;               /* errno, if it could have left and writing it failed */
    struct ancestry *ancestry; /* NULL for one that is all new */
    struct findings findings;
};

struct outputs {
    struct output *items;
    size_t count, capacity;
};

/* Adds a finding, and marks it allowed if the rules say so. Returns it. */
struct finding *output_find(struct output *output, const struct output_rules *rules,
                            enum finding_kind kind, const char *format, ...) PRINTF_LIKE(4, 5);
bool output_has(const struct output *output, enum finding_kind kind);
/* The first finding that holds it back, one that cannot be allowed if there is any; or NULL. */
const struct finding *output_obstacle(const struct output *output);
/* A bit for each kind that would be allowed in it. */
unsigned output_allowed_kinds(const struct output *output, const struct output_rules *rules);
/* The caller frees these three. The ancestry may be NULL. */
struct file_state output_state(const struct output *output);
struct ancestry *ancestry_copy(const struct ancestry *ancestry);
struct findings findings_copy(const struct findings *findings);
/* The form that records and `release --json` use. Only a folder in trouble is listed. */
json_t *outputs_json(const struct outputs *outputs);
json_t *findings_json(const struct findings *all);
void ancestry_free(struct ancestry *ancestry);
void findings_free(struct findings *findings);
void outputs_free(struct outputs *outputs);
