/* The settings that git finds in a project's job. */
#pragma once

#include "supervisor/network/provisions.h"
#include "supervisor/plan/plan.h"

/* Gives the job the caller's name and address, and those settings that decide what a commit holds.
 */
int git_provide_settings(const struct project *project, struct provisions *provisions,
                         struct error *err);
/* Of a repository's settings that hold a credential, keeps what git needs to read the repository,
 * and its remotes without their logins. */
void git_strip_settings(const char *text, size_t size, struct buffer *kept);
