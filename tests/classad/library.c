/* The shared library through its public header alone, also from several threads at once. */
#include "classad/library/haggle-classad.h"
#include "tests/support/suite.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 4,
    ROUNDS = 500,
};

static HaggleExpr *value_of(const char *text, const HaggleAd *my, const HaggleAd *target)
{
    HaggleExpr *expr = haggle_expr_parse(text, NULL);
    HaggleExpr *value = haggle_evaluate_at(expr, my, target, 1000);
    haggle_expr_free(expr);
    return value;
}

static void expect_text(char *actual, const char *expected)
{
    ck_assert_pstr_eq(actual, expected);
    free(actual);
}

START_TEST(values_are_read_by_type)
{
    HaggleExpr *list = value_of(
        "{true, 7, -2.5, \"a\", [k = 1], absTime(\"1970-01-01T00:01:00Z\"), 1 + 1, error}", NULL, NULL);
    const HaggleType types[] = {HAGGLE_BOOLEAN,     HAGGLE_INTEGER, HAGGLE_REAL,
                                HAGGLE_STRING,      HAGGLE_AD,      HAGGLE_ABSOLUTE_TIME,
                                HAGGLE_UNEVALUATED, HAGGLE_ERROR,   HAGGLE_UNDEFINED};
    const int64_t integers[] = {1, 7, -2, 99, 99, 60, 99, 99, 99};
    ck_assert_uint_eq(haggle_expr_length(list), 8);
    for (size_t i = 0; i <= haggle_expr_length(list); i++) {
        ck_assert_int_eq(haggle_expr_type(haggle_expr_item(list, i)), types[i]);
        ck_assert_int_eq(haggle_expr_integer(haggle_expr_item(list, i), 99), integers[i]);
        ck_assert(haggle_expr_is_true(haggle_expr_item(list, i)) == (i < 3));
    }
    ck_assert_double_eq(haggle_expr_real(haggle_expr_item(list, 2), 0), -2.5);
    ck_assert_str_eq(haggle_expr_string(haggle_expr_item(list, 3)), "a");
    ck_assert_ptr_nonnull(haggle_ad_lookup(haggle_expr_ad(haggle_expr_item(list, 4)), "K"));
    haggle_expr_free(list);
}

START_TEST(ads_are_built_and_printed)
{
    HaggleExpr *name = haggle_expr_from_string("a \"b\"");
    HaggleAd *first = haggle_ad_parse("Cpus = 4\n", NULL);
    HaggleAd *both = haggle_ad_with(first, "Name", name);
    HaggleAd *second = haggle_ad_with(both, "CPUS", NULL);
    expect_text(haggle_ads_print((const HaggleAd *[]){first, second}, 2, HAGGLE_FORMAT_LONG),
                "Cpus = 4\n\nName = \"a \\\"b\\\"\"\n\n");
    size_t cursor = 0;
    const char *found = NULL;
    const HaggleExpr *value = NULL;
    ck_assert(haggle_ad_next(second, &cursor, &found, &value));
    ck_assert_str_eq(found, "Name");
    expect_text(haggle_expr_print(value), "\"a \\\"b\\\"\"");
    ck_assert(!haggle_ad_next(second, &cursor, &found, &value));
    haggle_expr_free(name);
    haggle_ad_free(first);
    haggle_ad_free(both);
    haggle_ad_free(second);
}

START_TEST(a_number_as_a_name_reads_back)
{
    HaggleAd *ad = haggle_ad_parse("{\"107\": 1}", NULL);
    expect_text(haggle_ads_print((const HaggleAd *[]){ad}, 1, HAGGLE_FORMAT_LONG), "'107' = 1\n\n");
    haggle_ad_free(ad);
}

START_TEST(failures_have_messages)
{
    char *error = NULL;
    ck_assert_ptr_null(haggle_expr_parse("1 +\n  )", &error));
    expect_text(error, "expression:2:3: syntax error: unexpected ')'");
    ck_assert_ptr_null(haggle_ad_parse("", &error));
    expect_text(error, "ad: there is no ad in it");
    ck_assert_ptr_null(haggle_ad_parse("[a = 1] [a = 2]", NULL));
}

/* Every round makes and drops names, layouts and patterns that the other threads use too. */
static void *count_right_answers(void *shared_slot)
{
    size_t *right = calloc(1, sizeof *right);
    for (int round = 0; round < ROUNDS; round++) {
        char text[256];
        (void)snprintf(text, sizeof text,
                       "[ Want%d = %d; Requirements = regexp(\"^slot\", TARGET.Name) && TARGET.Cpus > "
                       "eval(\"WANT%d\") ]",
                       round % 7, round % 8, round % 7);
        HaggleAd *job = haggle_ad_parse(text, NULL);
        HaggleAd *slot = haggle_ad_with(shared_slot, "Twin", haggle_ad_lookup(shared_slot, "Name"));
        HaggleExpr *value =
            value_of("strcat(TARGET.Twin, splitTime(time()).Year, size(TARGET.Gpus))", job, slot);
        *right += haggle_match(job, shared_slot) == (round % 8 < 4) &&
                  strcmp(haggle_expr_string(value), "slot119702") == 0;
        haggle_expr_free(value);
        haggle_ad_free(slot);
        haggle_ad_free(job);
    }
    return right;
}

START_TEST(threads_share_ads)
{
    setenv("TZ", "UTC", 1);
    HaggleAd *slot =
        haggle_ad_parse("[ Name = \"slot1\"; Cpus = 4; Gpus = split(\"a b\"); Requirements = true ]", NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, count_right_answers, slot), 0);
    for (int i = 0; i < THREADS; i++) {
        void *right = NULL;
        pthread_join(threads[i], &right);
        ck_assert_uint_eq(*(size_t *)right, ROUNDS);
        free(right);
    }
    haggle_ad_free(slot);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("library");
    TCase *tests = tcase_create("library");
    tcase_add_test(tests, values_are_read_by_type);
    tcase_add_test(tests, ads_are_built_and_printed);
    tcase_add_test(tests, a_number_as_a_name_reads_back);
    tcase_add_test(tests, failures_have_messages);
    tcase_add_test(tests, threads_share_ads);
    suite_add_tcase(suite, tests);
    return suite;
}
