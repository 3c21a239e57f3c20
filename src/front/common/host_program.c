#include "front/common/host_program.h"

#include <string.h>

#include "base/host/host_variables.h"
#include "base/spawn.h"
#include "base/text.h"
#include "front/common/cli.h"

char *host_program(const char *name)
{
    static bool has_said;
    AUTO_STRINGS struct strings variables = host_variables(NULL, &silent_notifier);
    const char *search_path = "/usr/bin";
    VECTOR_EACH (variable, &variables)
        if (starts_with(*variable, "PATH="))
            search_path = *variable + strlen("PATH=");
    AUTO_FREE char *first = program_on_path(name);
    char *path = program_in(search_path, name);
    if (first && !has_said && (!path || strcmp(first, path) != 0)) {
        say("passed over %s, which a job may have written; if you trust it, link to it from "
            "another folder on your PATH",
            first);
        has_said = true;
    }
    return path;
}
