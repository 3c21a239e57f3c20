/* A layer's archive, and what a subverted unpacker could send in its place. Both are written into a
 * root that lies beside a canary. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/confine/landlock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "front/image/sources.h"
#include "fuzz.h"
#include "helpers/unpack/unpacker.h"

#define MOST_STREAM (1 << 20)

static char scratch[] = "/dev/shm/cordon-fuzz-XXXXXX";

static void remove_scratch(void)
{
    AUTO_CLOSE int fd = open(scratch, O_PATH | O_CLOEXEC);
    if (tree_empty(fd) == 0)
        rmdir(scratch);
}

static int open_scratch(void)
{
    REQUIRE(mkdtemp(scratch) && atexit(remove_scratch) == 0);
    int fd = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(mknodat(fd, "canary", S_IFREG | 0600, 0) == 0);
    return fd;
}

static enum tree_step require_plain(void *context, const struct tree_entry *entry,
                                    struct error *err)
{
    (void)context;
    (void)err;
    mode_t mode = entry->status.st_mode;
    REQUIRE(mode == (S_IFDIR | 0755) || mode == (S_IFREG | 0755) || mode == (S_IFREG | 0644) ||
            S_ISLNK(mode));
    return TREE_ENTER;
}

static void require_untouched(int outside)
{
    struct stat canary;
    REQUIRE(fstatat(outside, "canary", &canary, AT_SYMLINK_NOFOLLOW) == 0);
    REQUIRE(canary.st_mode == (S_IFREG | 0600) && canary.st_nlink == 1 && !canary.st_size);
    AUTO_CLOSEDIR DIR *folder = folder_open(outside, ".");
    REQUIRE(folder && folder_next(folder) && !folder_next(folder));
}

/* Twice, so that it also meets itself as a lower layer. */
static void apply(int outside, int stream)
{
    AUTO_ROOT_WRITER struct root_writer writer = { .root_fd =
                                                       make_folders_beneath(outside, "root", 0755),
                                                   .most_bytes = MOST_STREAM };
    struct digest digest;
    struct error err;
    bool whole = true;
    for (int layer = 0; layer < 2; layer++) {
        json_decref(writer.layer);
        writer.layer = json_object();
        lseek(stream, 0, SEEK_SET);
        whole &= root_from_stream(&writer, stream, &digest, &err) == 0;
    }
    REQUIRE(writer.bytes <= MOST_STREAM);
    if (whole)
        REQUIRE(tree_walk(writer.root_fd, require_plain, NULL, &err) == 0);
    REQUIRE(tree_remove(outside, "root") == 0);
    require_untouched(outside);
}

/* Should the writer ever be led out of its root, Landlock keeps it in the scratch folder. It binds
 * one thread, so libFuzzer can still write its corpus. */
static void *apply_confined(void *context)
{
    const int *fds = context;
    struct error err;
    int version = landlock_version();
    REQUIRE(version);
    AUTO_CLOSE int rules = landlock_start(version, &err);
    REQUIRE(landlock_allow(rules, version, "/", LANDLOCK_READ, &err) == 0 &&
            landlock_allow(rules, version, scratch, LANDLOCK_WRITE, &err) == 0);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
            landlock_enforce(rules, &err) == 0);
    apply(fds[0], fds[1]);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int outside = -1;
    outside = outside < 0 ? open_scratch() : outside;
    struct error err;
    AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
    /* It cannot grow, which ends a bomb. */
    AUTO_CLOSE int stream = memfd_create("stream", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    REQUIRE(ftruncate(stream, MOST_STREAM) == 0 && fcntl(stream, F_ADD_SEALS, F_SEAL_GROW) == 0);
    REQUIRE(write_all(input, data, size) == 0 && lseek(input, 0, SEEK_SET) == 0);
    int fds[] = { outside, unpacker_convert(input, stream, &err) == 0 ? stream : input };
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, apply_confined, fds) == 0 &&
            pthread_join(thread, NULL) == 0);
    return 0;
}
