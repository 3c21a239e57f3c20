/* What the commands of an operator share: who acts, why, and how the result is shown. */
#pragma once

#include "front/common/cli.h"
#include "front/manage/recover/recover.h"

struct operation {
    struct command_line line; /* its flags come after --by, --why and --json */
    bool needs_why;
    json_t *(*perform)(const struct operator_act *act, const struct strings *operands,
                       struct error *err);
    void (*print)(const json_t *result);
};

/* Returns the exit status for the result's verdict. */
int operate(const struct operation *operation, char **argv);
/* Each of the result's "problems", indented. */
void print_problems(const json_t *result);
/* Adds the job that `given` names: by its id, or by a start or an end that fits no other. */
int choose_running(const struct strings *running, const char *given, struct strings *chosen,
                   struct error *err);

int profile_init(char **argv);
int profile_add(char **argv);
int profile_learn(char **argv);
int profile_list(char **argv);
int profile_show(char **argv);
int profile_remove(char **argv);
int profile_rollback(char **argv);
