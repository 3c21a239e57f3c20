#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/limits/cgroup.h"
#include "unit.h"

static enum verdict reap(const char *path)
{
    AUTO_STRINGS struct strings paths = { 0 };
    strings_add(&paths, path);
    return cgroups_reap("job", &paths).verdict;
}

/* An empty folder, which rmdir() would take if it were tried. */
static void assert_left_alone(const char *name)
{
    char base[] = "/tmp/cordon-test-XXXXXX";
    assert_non_null(mkdtemp(base));
    AUTO_FREE char *path = path_join(base, name);
    assert_int_equal(mkdir(path, 0700), 0);
    assert_int_equal(reap(path), VERDICT_UNKNOWN);
    assert_int_equal(rmdir(path), 0);
    assert_int_equal(rmdir(base), 0);
}

TEST(a_folder_with_the_right_name_that_is_no_cgroup_is_left_alone)
{
    assert_left_alone("cordon-job");
    assert_left_alone("cordon-job.supervisor");
}

TEST(another_name_is_not_even_looked_for)
{
    assert_int_equal(reap("/no/such/cordon-job"), VERDICT_PASS);
    assert_int_equal(reap("/no/such/cordon-job2"), VERDICT_UNKNOWN);
    assert_int_equal(reap("/no/such/cordon-job/.."), VERDICT_UNKNOWN);
    assert_int_equal(reap("cordon-job"), VERDICT_UNKNOWN);
}

TEST(a_job_that_had_no_cgroup_passes_and_says_so)
{
    struct observation observation = cgroups_reap("job", &(struct strings){ 0 });
    assert_int_equal(observation.verdict, VERDICT_PASS);
    assert_string_equal(observation.seen, "no cgroup was made");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_with_the_right_name_that_is_no_cgroup_is_left_alone),
        cmocka_unit_test(another_name_is_not_even_looked_for),
        cmocka_unit_test(a_job_that_had_no_cgroup_passes_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
