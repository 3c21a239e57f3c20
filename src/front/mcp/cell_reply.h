/* A cell's results and its error, as parts of a reply. */
#pragma once

#include "front/mcp/reply.h"

struct cell_reply {
    struct reply parts; /* they follow what the cell printed */
    struct room room;
    size_t structure_room;
    size_t results_omitted, images_omitted;
};

struct cell_reply cell_reply_new(void);
/* Takes an event of api/interpreter.h, other than printed text. */
void cell_reply_add(struct cell_reply *cell, const json_t *event);
/* Moves it all into `reply`. Returns whether the cell had an error. */
bool cell_reply_finish(struct cell_reply *cell, struct reply *reply);
