/* Held files that a flag could release wait here for a day, so that the job need not run again.
 * They lie end to end in one private file, which nothing opens or runs, beside an index. */
#pragma once

#include "gate/manifest.h"
#include "gate/output.h"
#include "record/state.h"

struct quarantine {
    const struct state *state;
    const char *id; /* NULL if nothing is to be kept */
    int folder_fd, data_fd;
    uint64_t size, charged;
};

void quarantine_prepare(struct quarantine *quarantine, const struct state *state, const char *id);
bool quarantine_has_room(const struct quarantine *quarantine, uint64_t size);
/* Keeps a held output, if its findings allow that and it fits. `fd` is its staged copy, or -1. */
void quarantine_add(struct quarantine *quarantine, struct output *output, int fd);
/* Writes the index. Until then nothing has a name, so a crash leaves nothing. */
int quarantine_finish(struct quarantine *quarantine, struct outputs *outputs,
                      const struct manifest *inputs, struct error *err);

/* Lists what waits for a job, and what each would replace. Returns the data file, locked. */
int quarantine_open(const struct state *state, const char *id, struct outputs *outputs,
                    struct manifest *inputs, struct error *err);
/* Forgets those that have now been released. */
int quarantine_update(const struct state *state, const char *id, const struct outputs *outputs,
                      const struct manifest *inputs, struct error *err);
