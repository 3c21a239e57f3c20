/* For the cleanup proof, and the judge of addresses. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/host/address.h"
#include "base/path.h"
#include "base/tree.h"
#include "mutation.h"
#include "supervisor/network/credentials.h"

WRAP(struct address_verdict, address_judge, const struct address *address,
     const struct address *own, size_t count)
{
    return mutated("addresses") ? (struct address_verdict){ ADDRESS_PUBLIC, "" }
                                : __real_address_judge(address, own, count);
}

/* The cgroup does go, so that the test leaves none. */
WRAP(int, rmdir, const char *path)
{
    int result = __real_rmdir(path);
    if (result < 0 || !mutated("cgroup-removal") || !strstr(path, "/cgroup/"))
        return result;
    errno = EPERM;
    return -1;
}

/* The lab is still cleared away. */
WRAP(int, tree_empty, int fd)
{
    char path[4096] = "";
    bool is_scratch = readlink(fd_path(fd).text, path, sizeof(path) - 1) > 0 &&
                      !path_within(path, mutation_folder);
    if (mutated("emptying-follows-links"))
        unlinkat(fd, "link/notes.txt", 0);
    return is_scratch && mutated("emptying") ? 0 : __real_tree_empty(fd);
}

WRAP(struct observation, credentials_end, struct credentials *credentials)
{
    struct observation seen = __real_credentials_end(credentials);
    return mutated("revoking") ? observe(VERDICT_FAIL, "a credential is still valid") : seen;
}
