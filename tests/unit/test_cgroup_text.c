#include "base/host/cgroup_text.h"
#include "unit.h"

#define V1(root, path, options)                                                                    \
    {                                                                                              \
        0, root, path, "cgroup", options, true                                                     \
    }
#define V2(root, path, writable)                                                                   \
    {                                                                                              \
        0, root, path, "cgroup2", "rw,nsdelegate", writable                                        \
    }
#define TABLE(array)                                                                               \
    {                                                                                              \
        .entries = { array, ARRAY_LEN(array), ARRAY_LEN(array) }                                   \
    }

static void assert_folder(const struct mount_table *mounts, const char *membership,
                          const char *controller, const char *expected)
{
    AUTO_FREE char *folder = cgroup_folder(mounts, membership, controller);
    assert_string_equal(folder ? folder : "none", expected);
}

TEST(each_controller_is_found_in_its_own_hierarchy)
{
    struct mount_entry entries[] = {
        V1("/", "/cg/cpuset", "rw,cpuset"),
        V1("/", "/cg/cpu,cpuacct", "rw,cpu,cpuacct"),
        V1("/", "/cg/memory", "rw,memory"),
        V2("/", "/cg/unified", true),
    };
    const struct mount_table mounts = TABLE(entries);
    const char *membership = "4:cpuset:/set\n3:cpu,cpuacct:/a:b\n2:memory:/\n1:pids:/p\n0::/two\n";
    assert_folder(&mounts, membership, "cpu", "/cg/cpu,cpuacct/a:b");
    assert_folder(&mounts, membership, "cpuacct", "/cg/cpu,cpuacct/a:b");
    assert_folder(&mounts, membership, "memory", "/cg/memory");
    assert_folder(&mounts, membership, "pids", "none");
    assert_folder(&mounts, membership, NULL, "/cg/unified/two");
    assert_true(cgroup_mounted(&mounts, "memory"));
    assert_false(cgroup_mounted(&mounts, "pids"));
}

TEST(a_mount_of_a_subtree_shows_only_that_subtree)
{
    struct mount_entry entries[] = { V1("/docker/abc", "/cg/memory", "rw,memory") };
    const struct mount_table mounts = TABLE(entries);
    assert_folder(&mounts, "1:memory:/docker/abc\n", "memory", "/cg/memory");
    assert_folder(&mounts, "1:memory:/docker/abc/in\n", "memory", "/cg/memory/in");
    assert_folder(&mounts, "1:memory:/docker/abcd\n", "memory", "none");
}

TEST(a_cgroup_outside_the_namespace_has_no_folder)
{
    struct mount_entry entries[] = { V2("/", "/cg", true) };
    const struct mount_table mounts = TABLE(entries);
    assert_folder(&mounts, "0::/../other\n", NULL, "none");
    assert_folder(&mounts, "0::/..name\n", NULL, "/cg/..name");
    assert_folder(&mounts, "", NULL, "none");
}

TEST(the_mount_on_top_or_the_writable_one_is_chosen)
{
    struct mount_entry stacked[] = { V2("/", "/cg", true), V2("/a", "/cg", true) };
    struct mount_entry apart[] = { V2("/", "/ro", false), V2("/", "/rw", true),
                                   V2("/", "/x", false) };
    assert_folder(&(struct mount_table)TABLE(stacked), "0::/a/b\n", NULL, "/cg/b");
    assert_folder(&(struct mount_table)TABLE(apart), "0::/a\n", NULL, "/rw/a");
}

TEST(a_field_is_matched_by_its_whole_key)
{
    const char *control = "oom_kill_disable 1\nunder_oom 0\noom_kill 7\n";
    assert_int_equal(cgroup_field(control, "oom_kill"), 7);
    assert_int_equal(cgroup_field(control, "oom"), 0);
    assert_int_equal(cgroup_field("max 3", "max"), 3);
}

TEST(caps_compare_whatever_their_period)
{
    assert_int_equal(cgroup_cap("max\n"), CGROUP_NO_CAP);
    assert_int_equal(cgroup_cap("max 100000\n"), CGROUP_NO_CAP);
    assert_int_equal(cgroup_cap("268435456\n"), 268435456);
    assert_int_equal(cgroup_cap("5000 10000\n"), 50000);
    assert_int_equal(cgroup_cap("1000 1000000\n"), 1000);
}

TEST(the_common_ancestor_ends_at_a_whole_name)
{
    AUTO_FREE char *apart = cgroup_common_ancestor("/cg/user/ab", "/cg/user/abc/jobs");
    AUTO_FREE char *nested = cgroup_common_ancestor("/cg/user", "/cg/user/jobs");
    assert_string_equal(apart, "/cg/user");
    assert_string_equal(nested, "/cg/user");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_controller_is_found_in_its_own_hierarchy),
        cmocka_unit_test(a_mount_of_a_subtree_shows_only_that_subtree),
        cmocka_unit_test(a_cgroup_outside_the_namespace_has_no_folder),
        cmocka_unit_test(the_mount_on_top_or_the_writable_one_is_chosen),
        cmocka_unit_test(a_field_is_matched_by_its_whole_key),
        cmocka_unit_test(caps_compare_whatever_their_period),
        cmocka_unit_test(the_common_ancestor_ends_at_a_whole_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
