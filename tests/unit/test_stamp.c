#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "supervisor/boundary/channel/tree.h"
#include "unit.h"

static int late_ticks;

/* As a kernel whose clock ticks between the access time and the change time. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int utimensat(int dir_fd, const char *path, const struct timespec times[2], int flags)
{
    int result = (int)syscall(SYS_utimensat, dir_fd, path, times, flags);
    if (result < 0 || !late_ticks)
        return result;
    late_ticks--;
    usleep(30000);
    return fchmodat(dir_fd, path, 0644, 0);
}

TEST(a_file_that_arrives_as_the_clock_ticks_does_not_count_as_written)
{
    char folder[] = "/dev/shm/stamp-XXXXXX";
    assert_non_null(mkdtemp(folder));
    AUTO_CLOSE int fd = open(folder, O_PATH | O_CLOEXEC);
    struct tree_receiver receiver = tree_receiver_new(fd, TREE_ADDS);
    const struct step_header steps[] = { { .kind = STEP_TREE_FILE },
                                         { .kind = STEP_TREE_FILE_END, .flags = 0644 } };
    struct stat status = { 0 };
    int result = 0;
    late_ticks = 2;
    for (size_t i = 0; i < ARRAY_LEN(steps); i++)
        result |= tree_receiver_take(&receiver, &steps[i], "a", "");
    tree_receiver_free(&receiver);
    result |= fstatat(fd, "a", &status, 0) | unlinkat(fd, "a", 0) | rmdir(folder);
    assert_int_equal(result, 0);
    assert_int_equal(late_ticks, 0);
    assert_false(written_since_stamp(&status));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_arrives_as_the_clock_ticks_does_not_count_as_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
