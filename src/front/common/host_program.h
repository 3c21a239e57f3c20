/* Programs that cordon takes from the caller's PATH, such as kubectl, and runs on the host. */
#pragma once

/* Where the PATH has `name`, but for the places that a job could write to; or NULL. It says once
 * what it passed over. The caller frees. */
char *host_program(const char *name);
