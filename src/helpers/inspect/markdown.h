/* Markdown that a notebook renders: its HTML and its links count, and its code does not. */
#pragma once

#include "helpers/inspect/inspect.h"

/* Overwrites the code in `text`, which has a NUL after it. */
void inspect_markdown(struct inspection *inspection, char *text, size_t size);
