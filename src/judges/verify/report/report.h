/* The handoff record of a verification, as JSON, Markdown, JUnit XML and HTML. */
#pragma once

#include "judges/verify/verify.h"

/* Makes the folder and shows that it can be written. Call it before verify_run(), which changes
 * what paths mean. The caller closes the result. */
int report_open(const char *given, struct error *err);
/* Each file appears whole, and replaces whatever has its name without following it. */
int report_write(int folder_fd, const struct verification *verification, struct error *err);
