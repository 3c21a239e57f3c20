/* A turn is the lock that lets one command at a time write to a destination. During the writing, an
 * empty file in the state folder's unfinished/ names the change set. If the command is killed, the
 * next one finds that file and repairs the destination. */
#pragma once

#include "base/event.h"
#include "supervisor/gate/changes/change_set.h"

enum turn_work {
    WORK_RELEASE, /* file by file; what has arrived stays */
    WORK_APPLY,   /* rolled back */
    WORK_UNDO,    /* rolled back */
};

struct turn {
    const struct state *state;
    int lock_fd;
    char place[16]; /* from the destination's digest */
    char mark[80];  /* the path of its empty file, or "" */
};

#define NO_TURN ((struct turn){ .lock_fd = -1 })
#define AUTO_TURN __attribute__((cleanup(turn_end)))

/* Waits for the destination, until `cancel_fd` is readable, and mends it if need be. */
int turn_take(struct turn *turn, const struct state *state, const char *destination, int cancel_fd,
              const struct notifier *notifier, struct error *err);
/* Before the first write to the set's files or to the destination, and after the last. */
int turn_begin_work(struct turn *turn, const struct change_set *set, enum turn_work work,
                    struct error *err);
/* -1 with errno set if the mark stays, so that the next command will mend the destination. */
int turn_finish_work(struct turn *turn);
/* Work that was not finished is left for the next command. */
void turn_end(struct turn *turn);

/* Repairs every destination that a killed command left half changed, and says so. False if one
 * cannot be repaired. */
bool turns_mend(const struct state *state, const struct notifier *notifier);
/* Whether a command is, or was, in the middle of that work on the set. */
bool turn_is_unfinished(const struct state *state, const char *id, enum turn_work work);

/* mend.c */
int change_set_mend(const struct state *state, const char *id, enum turn_work work,
                    const struct notifier *notifier, struct error *err);
