/* What `release` and `apply` share: one pass through the gate, and its report. */
#pragma once

#include "front/manage/change_sets.h"
#include "supervisor/gate/gate.h"

struct release {
    const char *action; /* the command's name */
    const char *json;
    struct state state;
    struct plan plan;
    struct plan flags; /* alone, with no defaults */
    char *source, *destination, *folder;
    struct change_set waiting; /* if that is the source */
    struct gate_order order;
    struct gate_result result;
};

void release_start(struct release *release, const char *action);
/* Opens the state folder and reads the flags. */
int release_prepare(struct release *release, const struct request *request, struct error *err);
int release_open_destination(struct release *release, const char *given, struct error *err);
/* Makes the open waiting set the source. It is released whole if `whole` is set, or if it was made
 * in place and `destination` is its own folder. */
int release_list_waiting(struct release *release, const char *destination, bool whole,
                         struct error *err);
/* Returns the exit status. */
int release_and_report(struct release *release);
void release_free(struct release *release);
