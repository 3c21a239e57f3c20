/* The stateful interpreter of a session, as a front end uses it.
 *
 * A context is one live interpreter inside the sandbox, which starts with its first cell. Each cell
 * is an ordinary command of the session, so it has the session's limits and a place in its record.
 * Ending that command interrupts the cell, and the context keeps its state. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/memory.h"

/* "python", "javascript" or "bash" for any of their usual names; NULL for another language. */
const char *interpreter_language(const char *name);
/* The command that runs one cell. `context` has only letters, digits and dashes. `folder` is where
 * a new context starts; "" is the workspace. */
void interpreter_words(const char *context, const char *language, const char *folder,
                       struct strings *words);
/* The command that ends a context. Its next cell starts it afresh. */
void interpreter_end_words(const char *context, struct strings *words);
/* The cell's stdin. `variables` is an object of strings that hold for this cell alone, or NULL. */
void interpreter_input(const char *code, size_t size, const json_t *variables, struct buffer *out);

/* The stdin of a blank Python cell that loads those modules, and names none of them. */
void interpreter_preload_input(const struct strings *modules, struct buffer *out);

/* Reads the cell's stdout, which is the job's word. A zeroed one is ready. */
struct interpreter_reader {
    struct buffer unread;
    struct buffer cut[2]; /* the start of a character that stdout or stderr has not finished */
    bool has_ended;       /* the cell has run to its end, or to an error */
};

/* Appends to the array `events` each one that these bytes complete. False if they make no sense.
 * Each event is an object with a "type":
 *   "number_of_executions"  "execution_count"
 *   "stdout", "stderr"      "text", and "timestamp" in nanoseconds
 *   "result"                "is_main_result", and any of "text", "html", "markdown", "svg", "png",
 *                           "jpeg", "pdf", "latex", "json", "javascript", "data", "chart", "extra"
 *   "error"                 "name", "value", "traceback" */
bool interpreter_read(struct interpreter_reader *reader, const char *data, size_t size,
                      json_t *events);
void interpreter_reader_free(struct interpreter_reader *reader);
