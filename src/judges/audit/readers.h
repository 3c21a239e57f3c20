/* One reader for each format. Each adds containers to the audit of its source. */
#pragma once

#include "judges/audit/config_item.h"

bool is_compose(struct config_item top);
void read_compose(struct config_item top);

bool is_devcontainer(struct config_item top);
void read_devcontainer(struct config_item top);

bool is_kubernetes(struct config_item top);
void read_kubernetes(struct config_item top);

bool is_oci(struct config_item top);
void read_oci(struct config_item top);

bool is_inspect(struct config_item top);
void read_inspect(struct config_item top);

/* Parts a command line as a shell would, expanding nothing. */
int command_split(const char *line, struct strings *words, struct error *err);
void read_command(const struct source *source);
/* Reads the flags of `docker run` that the words start with, and gives how many words that took. */
size_t read_run_flags(struct container *container, const struct fact *words, size_t count);

/* For what Docker's API and the OCI both write as JSON. */
void read_seccomp_profile(struct container *container, const char *default_action, unsigned line);
