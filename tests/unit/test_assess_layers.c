/* The checks that assess names are those that verify has. */
#include <string.h>

#include "judges/assess/layers.h"
#include "judges/verify/check.h"
#include "unit.h"

TEST(each_named_check_exists_in_its_layer)
{
    for (const struct suspect *row = suspects; row < suspects + SUSPECT_COUNT; row++) {
        AUTO_STRINGS struct strings ids = { 0 };
        suspect_checks(row, &ids);
        assert_true(ids.count > 0);
        VECTOR_EACH (id, &ids) {
            const struct check *check = checks;
            while (check->id && strcmp(check->id, *id) != 0)
                check++;
            if (!check->id || strcmp(check->layer->name, row->layer) != 0)
                fail_msg("verify has no check %s in the layer %s", *id, row->layer);
        }
    }
}

/* Or a layer would pass with one of its checks unseen. */
TEST(no_check_of_a_layer_is_left_out)
{
    for (const struct check *check = checks; check->id; check++) {
        const struct suspect *row = suspect_named(check->layer->name);
        if (row != suspect_named(check->id))
            fail_msg("src/judges/assess/layers.c must list %s under %s", check->id,
                     check->layer->name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_named_check_exists_in_its_layer),
        cmocka_unit_test(no_check_of_a_layer_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
