#include "base/host/system_settings.h"

#include <string.h>

#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"

static const char *const in_a_prefix[] = {
    "etc/npmrc",
    "lib/node_modules/npm/npmrc",
    "pip.conf",
    "etc/gitconfig",
};

static void add_prefix(struct strings *files, const char *prefix)
{
    for (size_t i = 0; i < ARRAY_LEN(in_a_prefix); i++)
        strings_take(files, path_join(prefix, in_a_prefix[i]));
}

/* npm's prefix is that of the node which runs it. */
struct strings system_settings_files(void)
{
    struct strings files = { 0 };
    add_prefix(&files, "/usr");
    add_prefix(&files, "/usr/local");
    AUTO_FREE char *found = program_on_path("node");
    AUTO_FREE char *node = found ? realpath(found, NULL) : NULL;
    if (!node || !ends_with(node, "/bin/node"))
        return files;
    node[strlen(node) - strlen("/bin/node")] = '\0';
    if (starts_with(node, "/usr/") && strcmp(node, "/usr/local") != 0)
        add_prefix(&files, node);
    return files;
}
