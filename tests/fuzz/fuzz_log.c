/* A log that was damaged in any way can still be read and added to, and is not called whole. */
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/tree.h"
#include "fuzz.h"
#include "supervisor/record/log_files.h"

static char folder[] = "/dev/shm/cordon-fuzz-XXXXXX";
static struct state state = { folder, -1 };

static void remove_state(void)
{
    tree_empty(state.fd);
    rmdir(folder);
}

static enum verdict check(void)
{
    struct log_survey survey;
    struct error err;
    REQUIRE(log_read(&state, &(struct log_reading){ 0 }, &survey, &err) == 0);
    strings_free(&survey.problems);
    return survey.verdict;
}

/* The first byte says where the rest is written over the entries. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    if (size < 2)
        return 0;
    if (state.fd < 0) {
        REQUIRE(mkdtemp(folder) && atexit(remove_state) == 0);
        state.fd = open(folder, O_RDONLY | O_CLOEXEC);
    }
    REQUIRE(tree_empty(state.fd) == 0);
    for (int i = 0; i < 3; i++)
        REQUIRE(log_add(&state, "test", json_object(), &err) == 0);
    REQUIRE(check() == VERDICT_PASS);
    AUTO_FREE char *path = xformat("log/%s", log_segment_name(1).text);
    AUTO_CLOSE int fd = openat(state.fd, path, O_RDWR | O_CLOEXEC);
    off_t at = 2 * (off_t)data[0];
    uint8_t before = 0;
    REQUIRE(pread(fd, &before, 1, at) == 1 && pwrite(fd, data + 1, size - 1, at) > 0);
    REQUIRE(before == data[1] || check() == VERDICT_FAIL);
    REQUIRE(log_add(&state, "test", json_object(), &err) == 0);
    REQUIRE(before == data[1] || check() == VERDICT_FAIL);
    return 0;
}
