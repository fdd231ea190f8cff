/* Every expression of the case files gives HTCondor's answer, or the one that differences.jsonl lists. */
#include "tests/classad/cases.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *path;
    double most_different;
} files[] = {{"language.jsonl", 0.02}, {"random.jsonl", 0.005}, {"unrecorded.jsonl", 0}};

static const char *shown(const char *printed)
{
    return printed != NULL ? printed : "a syntax error";
}

static bool gives(const Case *item, const char *expected)
{
    g_autofree char *actual = answer(item->expr, item->my, item->target);
    if (g_strcmp0(actual, expected) == 0)
        return true;
    printf("%s: %s\n    my %s, target %s\n    gave %s, not %s\n", item->id, item->expr,
           item->my != NULL ? item->my : "none", item->target != NULL ? item->target : "none", shown(actual),
           shown(expected));
    (void)fflush(stdout);
    return false;
}

static const Case *difference_of(const GPtrArray *differences, const Case *item)
{
    for (guint i = 0; i < differences->len; i++) {
        const Case *difference = differences->pdata[i];
        if (g_str_equal(difference->id, item->id)) {
            ck_assert_ptr_nonnull(difference->reason);
            ck_assert_str_eq(difference->expr, item->expr);
            ck_assert_pstr_ne(difference->expect, item->expect);
            return difference;
        }
    }
    return NULL;
}

static void check_file(const char *path, double most_different)
{
    g_autoptr(GPtrArray) cases = cases_read(path);
    g_autoptr(GPtrArray) differences = cases_read("differences.jsonl");
    unsigned wrong = 0;
    unsigned different = 0;
    for (guint i = 0; i < cases->len; i++) {
        const Case *item = cases->pdata[i];
        const Case *difference = difference_of(differences, item);
        different += difference != NULL;
        wrong += !gives(item, difference != NULL ? difference->expect : item->expect);
    }
    printf("%s: %u cases, %u listed differences, %u wrong\n", path, cases->len, different, wrong);
    (void)fflush(stdout);
    ck_assert_uint_eq(wrong, 0);
    ck_assert_double_le(different, most_different * cases->len);
}

START_TEST(recorded_cases)
{
    check_file(files[_i].path, files[_i].most_different);
}

START_TEST(further_cases)
{
    check_file(getenv("HAGGLE_CLASSAD_CASES"), 0);
}

Suite *test_suite(void)
{
    setenv("TZ", "UTC", 1);
    Suite *suite = suite_create("conformance");
    TCase *tests = tcase_create("cases");
    tcase_add_loop_test(tests, recorded_cases, 0, G_N_ELEMENTS(files));
    if (getenv("HAGGLE_CLASSAD_CASES") != NULL)
        tcase_add_test(tests, further_cases);
    suite_add_tcase(suite, tests);
    return suite;
}
