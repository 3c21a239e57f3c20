/* The frames of one cell of the interpreter. They pass between a front end, the cell's command, the
 * context's daemon and the language's script, which spells the same letters. */
#pragma once

#include "base/units.h"

#define CELL_MOST_FRAME (16 * MIB)

enum cell_frame {
    /* The command's stdin: a name and a value for each variable, and last the code. */
    CELL_NAME = 'n',
    CELL_VALUE = 'v',
    CELL_CODE = 'c',
    /* Its stdout. A script sends the last three too. */
    CELL_STDOUT = 'o',
    CELL_STDERR = 'e',
    CELL_EVENT = 'j',   /* as JSON */
    CELL_FAILURE = 'f', /* an error from a sender with no JSON: its name, a colon, its value */
    CELL_END = 'z',
    /* From the command to the daemon. */
    CELL_RUN = 'r', /* the language, the folder and the script's request; each ends with a NUL */
    CELL_QUIT = 'q',
    /* From the script to the daemon. */
    CELL_READY = 'y',
    CELL_BEGUN = 'b', /* from here on, an interrupt reaches the cell */
};
