/* Judges other people's container configurations. It runs nothing, and opens no file that one of
 * them names. The audit owns all that is reached through it. */
#pragma once

#include "base/formats/tree.h"
#include "base/verdict.h"
#include "judges/audit/container.h"

#define AUDIT_MOST_BYTES (4 << 20)

/* A file, or a command line. */
struct source {
    struct audit *audit;
    const char *name;
    size_t index;
    struct tree tree;
    struct strings words;
};

struct audit {
    VECTOR(struct source *) sources;
    VECTOR(struct container *) containers;
    VECTOR(struct audit_finding) findings; /* by file and line, once judged */
    enum verdict verdict;
    struct strings texts;
    size_t work;
    /* The first fault stays. After it readers find nothing, so they need not check. */
    bool failed;
    struct error fault;
};

#define AUTO_AUDIT __attribute__((cleanup(audit_free)))

/* Add every source to a zeroed audit and then judge, since one file may bear on another. */
int audit_add_file(struct audit *audit, const char *path, struct error *err);
int audit_add_text(struct audit *audit, const char *name, const char *data, size_t size,
                   struct error *err);
/* "docker", "run", ...; or all of that in one word. */
int audit_add_command(struct audit *audit, char *const *words, struct error *err);
int audit_judge(struct audit *audit, struct error *err);
/* Sets the verdict from the findings. */
void audit_settle(struct audit *audit);
void audit_free(struct audit *audit);
