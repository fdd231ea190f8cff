#include "negotiator/accountant/leases.h"
#include "negotiator/driver/clock-step.h"
#include "negotiator/rules/rules.h"
#include "tests/support/random-pool.h"
#include "tests/support/suite.h"

#include <math.h>

enum {
    START = 1000000,
    DAY = 86400,
};

static const char ana[] = "phys.ana@example.org";
static Policy *policy;
static Ledger *ledger;

static Policy *policy_from(const char *text)
{
    g_autoptr(Config) config = config_new();
    ck_assert(config_read_text(config, "config", text, NULL));
    return policy_new(config, NULL);
}

static void set_up(void)
{
    policy = policy_from(
        "GROUP_NAMES = Phys, bio\nGROUP_PRIO_FACTOR_bio = 10\nACCOUNTANT_LOCAL_DOMAIN = example.org\n");
    ledger = ledger_new();
}

static void tear_down(void)
{
    ledger_free(ledger);
    policy_free(policy);
}

static bool put(const char *attributes)
{
    g_autoptr(ConstAd) ad = ad_printf("%s", attributes);
    return ledger_put_ad(ledger, policy, ad, NULL);
}

static bool edit(const char *name, AccountEdit what, double value)
{
    return ledger_edit(ledger, policy, name, what, value, START + DAY, NULL);
}

START_TEST(priority_moves_halfway_to_usage_each_half_life)
{
    ledger_charge(ledger, policy, ana, 16, 2, START);
    ledger_charge(ledger, policy, ana, -16, -2, START + DAY);
    const Account *account = ledger_find(ledger, ana);
    ck_assert_double_eq(account->real_priority, 8.25);
    ck_assert_double_eq(account->priority, 8250);
    ck_assert_double_eq(account->weighted_seconds, 16 * DAY);
    ck_assert_double_eq(ledger_find(ledger, "Phys")->slot_seconds, 2 * DAY);

    for (int hour = 1; hour <= 24; hour++)
        ledger_advance(ledger, policy, START + DAY + hour * 3600);
    ledger_advance(ledger, policy, START);
    ck_assert_double_eq_tol(account->real_priority, 4.125, 1e-12);
    ledger_advance(ledger, policy, START + 100 * DAY);
    ck_assert_double_eq(account->real_priority, 0.5);
    ck_assert_int_eq(account->first_usage, START);
    ck_assert_int_eq(account->last_usage, START + DAY);
}
END_TEST

START_TEST(a_surcharge_counts_as_usage_until_cleared)
{
    ledger_set_surcharge(ledger, policy, ana, 3, START);
    ledger_clear_surcharges(ledger, policy, START + DAY);
    ledger_advance(ledger, policy, START + 2 * DAY);
    ck_assert_double_eq(ledger_find(ledger, ana)->real_priority, 0.875);
    ck_assert_double_eq(ledger_find(ledger, "Phys")->weighted_seconds, 3 * DAY);
}
END_TEST

START_TEST(newcomers_get_the_first_factor_that_applies)
{
    ck_assert_double_eq(policy_priority_factor(policy, "nice-user.ana@elsewhere.org"), 1e10);
    ck_assert_double_eq(policy_priority_factor(policy, "BIO.lab.ana@elsewhere.org"), 10);
    ck_assert_double_eq(policy_priority_factor(policy, "phys.ana@elsewhere.org"), 1e7);
    ck_assert_double_eq(policy_priority_factor(policy, "bio@example.org"), 1000);
}
END_TEST

START_TEST(only_factors_that_were_never_set_follow_the_policy)
{
    ledger_charge(ledger, policy, ana, 4, 1, START);
    ck_assert(edit("bo@example.org", EDIT_FACTOR, 1000));
    g_autoptr(GPtrArray) ads = ledger_to_ads(ledger);
    g_autoptr(Policy) next = policy_from("DEFAULT_PRIO_FACTOR = 7\n");
    g_autoptr(Ledger) restored = ledger_from_ads(ads, next, NULL);
    ledger_apply_policy(restored, next);
    ck_assert_double_eq(ledger_find(restored, ana)->priority, 2.25 * 7);
    ck_assert_double_eq(ledger_find(restored, "bo@example.org")->factor, 1000);
    ck_assert_double_eq(ledger_find(restored, "Phys")->weight_in_use, 0);
    ck_assert_double_eq(ledger_find(restored, ROOT_GROUP_NAME)->weight_in_use, 4);
}
END_TEST

START_TEST(ads_and_copies_give_the_ledger_back)
{
    ledger_charge(ledger, policy, ana, 1.0 / 3, 1, START);
    ck_assert(edit(ana, EDIT_CEILING, 12) && edit(ana, EDIT_FLOOR, 2.5) &&
              edit(ana, EDIT_REAL_PRIORITY, 7.1));
    ck_assert(put("MyType = \"RuleNote\"; Rule = \"test\"; Name = \"one\"; Count = 3"));
    g_autoptr(GPtrArray) before = ledger_to_ads(ledger);
    g_autoptr(Ledger) restored = ledger_from_ads(before, policy, NULL);
    g_autoptr(Ledger) copy = ledger_copy(restored);
    ledger_advance(restored, policy, START + 9 * DAY);
    g_autoptr(GPtrArray) after = ledger_to_ads(copy);
    ck_assert_uint_eq(after->len, 3);
    for (guint i = 0; i < after->len; i++)
        ck_assert(ad_equal(before->pdata[i], after->pdata[i]));
}
END_TEST

START_TEST(a_bad_ad_changes_nothing)
{
    ck_assert(!put("Priority = 5"));
    ck_assert(!put("Name = \"a\"; FloorLeaseExpiration = \"soon\""));
    ck_assert(!put("Name = \"a\"; PriorityFactorLeaseExpiration = 5; PriorityFactorPreLeaseValue = 0"));
    ck_assert(!put("Name = \"a\"; Priority = 0"));
    ck_assert(!put("Name = \"a\"; Priority = real(\"INF\")"));
    ck_assert(!put("Name = \"a\"; Ceiling = \"ten\""));
    ck_assert(!put("Name1 = \"a\"; Name2 = \"b\"; Priority2 = -1"));
    ck_assert_uint_eq(ledger_accounts(ledger)->len, 0);
    ck_assert(put("Name1 = \"a\"; Name2 = \"b\"; Priority2 = 40; PriorityFactor2 = 10; LastUpdate = 5"));
    ck_assert_double_eq(ledger_find(ledger, "b")->real_priority, 4);
    ck_assert_int_eq(ledger_updated(ledger), 5);
}
END_TEST

START_TEST(edits_are_checked_and_a_deleted_account_keeps_its_claims)
{
    ck_assert(!edit(ana, EDIT_FACTOR, 0) && !edit(ana, EDIT_FLOOR, NAN) && !edit(ana, EDIT_DELETE, 0));
    ledger_charge(ledger, policy, ana, 8, 1, START);
    ck_assert(edit(NULL, EDIT_RESET_ALL, 0));
    ck_assert_double_eq(ledger_find(ledger, "Phys")->weighted_seconds, 0);
    ck_assert(edit(ana, EDIT_DELETE, 0));
    ck_assert_double_eq(ledger_find(ledger, ana)->priority, 500);
    ck_assert_double_eq(ledger_find(ledger, ana)->weight_in_use, 8);
    ledger_charge(ledger, policy, ana, -8, -1, START + DAY);
    ck_assert(edit(ana, EDIT_DELETE, 0));
    ck_assert_ptr_null(ledger_find(ledger, ana));
}
END_TEST

START_TEST(accounting_ads_list_groups_then_submitters)
{
    ledger_charge(ledger, policy, ana, 8, 1, START);
    g_autoptr(GPtrArray) ads = accounting_ads(ledger, policy, NULL);
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    const char *const names[] = {ROOT_GROUP_NAME, "bio", "Phys", ana};
    ck_assert_uint_eq(ads->len, G_N_ELEMENTS(names));
    for (guint i = 0; i < ads->len; i++)
        ck_assert_str_eq(ad_string(evaluator, ads->pdata[i], NAME("Name"), ""), names[i]);
    ck_assert_double_eq(ad_number(evaluator, ads->pdata[0], NAME("HierWeightedResourcesUsed"), 0), 8);
    ck_assert_str_eq(ad_string(evaluator, ads->pdata[3], NAME("AccountingGroup"), ""), "Phys");
}
END_TEST

static bool lease(LeaseKind kind, double value, int64_t seconds)
{
    return ledger_start_lease(ledger, policy, ana, kind, value, seconds, START, NULL);
}

START_TEST(each_lease_ends_at_its_own_time)
{
    ck_assert(!lease(LEASE_FACTOR, 0.5, 10) && !lease(LEASE_FLOOR, NAN, 10) && !lease(LEASE_FLOOR, 1, 0));
    ck_assert_ptr_null(ledger_find(ledger, ana));
    ck_assert(lease(LEASE_FACTOR, 2, 10) && lease(LEASE_CEILING, 5, 20) && !lease(LEASE_CEILING, 6, 5));
    const Account *account = ledger_find(ledger, ana);
    ck_assert(!ledger_end_leases(ledger, policy, START + 9, NULL));
    ck_assert_double_eq(account->priority, 1);
    ck_assert(ledger_end_leases(ledger, policy, START + 10, NULL));
    ck_assert(account->priority == 500 && account->ceiling == 5);
    ck_assert(ledger_end_leases(ledger, policy, START + 20, NULL));
    ck_assert_double_eq(account->ceiling, -1);
    ck_assert(!ledger_cancel_lease(ledger, policy, ana, LEASE_CEILING, NULL));
}
END_TEST

START_TEST(a_factor_that_followed_the_policy_does_so_again_after_its_lease)
{
    ck_assert(lease(LEASE_FACTOR, 2, 10));
    g_autoptr(GPtrArray) ads = ledger_to_ads(ledger);
    g_autoptr(Policy) next = policy_from("DEFAULT_PRIO_FACTOR = 7\n");
    g_autoptr(Ledger) restored = ledger_from_ads(ads, next, NULL);
    ledger_apply_policy(restored, next);
    ck_assert_double_eq(ledger_find(restored, ana)->factor, 2);
    ck_assert(ledger_end_leases(restored, next, START + 10, NULL));
    ck_assert_double_eq(ledger_find(restored, ana)->factor, 7);
    ledger_apply_policy(restored, policy);
    ck_assert_double_eq(ledger_find(restored, ana)->factor, 1000);
}
END_TEST

START_TEST(a_lease_keeps_its_length_when_the_clock_is_set)
{
    ck_assert(lease(LEASE_FLOOR, 2, 10));
    clock_step_ledger(clock_step_by(DAY), &ledger, policy);
    ck_assert_int_eq(ledger_find(ledger, ana)->leases[LEASE_FLOOR].expiration, START + DAY + 10);
    clock_step_ledger(clock_step_back_to(START - DAY, ledger_updated(ledger)), &ledger, policy);
    ck_assert_int_eq(ledger_find(ledger, ana)->leases[LEASE_FLOOR].expiration, START - DAY + 10);
    ck_assert_int_eq(ledger_find(ledger, ana)->leases[LEASE_CEILING].expiration, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ledger");
    TCase *accounts = tcase_create("accounts");
    tcase_add_checked_fixture(accounts, set_up, tear_down);
    tcase_add_test(accounts, priority_moves_halfway_to_usage_each_half_life);
    tcase_add_test(accounts, a_surcharge_counts_as_usage_until_cleared);
    tcase_add_test(accounts, newcomers_get_the_first_factor_that_applies);
    tcase_add_test(accounts, only_factors_that_were_never_set_follow_the_policy);
    tcase_add_test(accounts, ads_and_copies_give_the_ledger_back);
    tcase_add_test(accounts, a_bad_ad_changes_nothing);
    tcase_add_test(accounts, edits_are_checked_and_a_deleted_account_keeps_its_claims);
    tcase_add_test(accounts, accounting_ads_list_groups_then_submitters);
    tcase_add_test(accounts, each_lease_ends_at_its_own_time);
    tcase_add_test(accounts, a_factor_that_followed_the_policy_does_so_again_after_its_lease);
    tcase_add_test(accounts, a_lease_keeps_its_length_when_the_clock_is_set);
    suite_add_tcase(suite, accounts);
    return suite;
}
