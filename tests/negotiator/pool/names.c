/* The names of resources' attributes and of dynamic slots. */
#include "negotiator/pool/resources.h"
#include "negotiator/pool/slot-names.h"
#include "tests/support/suite.h"

#include <string.h>

static const struct {
    const char *dynamic, *parent;
    bool found;
} PARENTS[] = {
    {"slot1_7@a_b", "slot1@a_b", true},    {"slot1_7@host", "host", true}, {"slot1_7", "slot1", true},
    {"slot2_7@host", "slot1@host", false}, {"slot2@a_b", "a_b", false},
};

START_TEST(finds_a_parent_by_name)
{
    g_autofree char *text = g_strdup_printf("[Name = \"%s\"; PartitionableSlot = true]", PARENTS[_i].parent);
    g_autoptr(ConstAd) ad = ad_parse(text, strlen(text), NULL, NULL);
    const MatchPolicy policy = {0};
    g_autoptr(Pool) pool = pool_new(&policy);
    const Slot *parent = pool_add_slot(pool, ad, NULL);
    pool_prepare(pool, 0);
    ck_assert_ptr_eq(slot_parent(pool, PARENTS[_i].dynamic), PARENTS[_i].found ? parent : NULL);
}

START_TEST(a_held_resource_list_outlasts_many_others)
{
    g_autoptr(ConstResourceList) held = resource_list_get("Cpus Swap cpus Tokens");
    for (int i = 0; i < 1000; i++) {
        g_autofree char *text = g_strdup_printf("Cpus Other%d", i);
        resource_list_release(resource_list_get(text));
    }
    g_autoptr(ConstResourceList) again = resource_list_get("Cpus Swap cpus Tokens");
    ck_assert_ptr_eq(again, held);
    ck_assert_int_eq(held->count, 2);
    ck_assert_str_eq(held->items[1].total->text, "TotalSlotTokens");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("names");
    tcase_add_loop_test(tests, finds_a_parent_by_name, 0, G_N_ELEMENTS(PARENTS));
    tcase_add_test(tests, a_held_resource_list_outlasts_many_others);
    Suite *suite = suite_create("names");
    suite_add_tcase(suite, tests);
    return suite;
}
