#include "base/confine/landlock.h"

#include <stdint.h>
#include <sys/syscall.h>

#include "base/fd.h"

/* Spelled out, since the build machine's headers are often older than the kernel that runs. */
enum {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_FOLDER = 1 << 3,
    MAKE_CHARACTER_DEVICE = 1 << 6,
    MAKE_BLOCK_DEVICE = 1 << 11,
    ALL_OF_VERSION_2 = (1 << 14) - 1,
    TRUNCATE = 1 << 14,
    DEVICE_IOCTL = 1 << 15,
    REACH_SOCKET = 1 << 16,
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
};

struct ruleset_attributes {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t allowed;
    int32_t fd;
};

static uint64_t known_rights(int version)
{
    return ALL_OF_VERSION_2 | (version >= 3 ? TRUNCATE : 0) | (version >= 5 ? DEVICE_IOCTL : 0) |
           (version >= LANDLOCK_GUARDS_SOCKETS ? REACH_SOCKET : 0);
}

int landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
    return version < 2 ? 0 : (int)version;
}

int landlock_start(int version, struct error *err)
{
    struct ruleset_attributes handled = {
        .files = known_rights(version),
        .scopes = version >= 6 ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
    };
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    return ruleset < 0 ? error_errno(err, "make a Landlock ruleset") : ruleset;
}

int landlock_allow(int ruleset, int version, const char *folder, enum landlock_use use,
                   struct error *err)
{
    static const uint64_t rights[] = {
        [LANDLOCK_READ] = EXECUTE | READ_FILE | READ_FOLDER,
        [LANDLOCK_DEVICES] = READ_FILE | READ_FOLDER | WRITE_FILE | TRUNCATE | DEVICE_IOCTL,
        [LANDLOCK_WRITE] = ~(uint64_t)(MAKE_CHARACTER_DEVICE | MAKE_BLOCK_DEVICE | DEVICE_IOCTL),
    };
    AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct path_rule rule = { rights[use] & known_rights(version), fd };
    if (fd < 0 || syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) < 0)
        return error_errno(err, "add a Landlock rule for %s", folder);
    return 0;
}

int landlock_enforce(int ruleset, struct error *err)
{
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_errno(err, "enforce the Landlock rules");
    return 0;
}
