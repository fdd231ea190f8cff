/* Each limit holds, and what lies just within it works. */
#include "classad/limits.h"
#include "tests/classad/cases.h"
#include "tests/classad/properties.h"
#include "tests/support/suite.h"

#include <string.h>

static char *nested(const char *opening, const char *middle, const char *closing, int levels)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < levels; i++)
        g_string_append(text, opening);
    g_string_append(text, middle);
    for (int i = 0; i < levels; i++)
        g_string_append(text, closing);
    return g_string_free(text, FALSE);
}

static const char *const nestings[][2] = {
    {"(", ")"},      {"{", "}"},       {"[b=1;a=", "]"}, {"debug(", ")"}, {"!", ""},   {"", "+1"},
    {"", "||false"}, {"false?0:", ""}, {"true?", ":0"},  {"", ".a"},      {"", "[0]"}, {"1?:", ""},
};

START_TEST(nesting_is_bounded)
{
    g_autofree char *deepest = nested(nestings[_i][0], "true", nestings[_i][1], LIMIT_NESTING);
    g_autoptr(ConstExpr) expr = expr_of(deepest);
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    evaluate(evaluator, expr, NULL, NULL);
    ck_assert(!evaluator_aborted(evaluator));
    ck_assert_pstr_eq(check_printing(expr), NULL);

    for (int levels = LIMIT_NESTING + 1; levels < 1000000; levels *= 100) {
        g_autofree char *text = nested(nestings[_i][0], "true", nestings[_i][1], levels);
        g_autoptr(GError) error = NULL;
        ck_assert_ptr_null(expr_parse(text, strlen(text), SYNTAX_NEW, NULL, &error));
        ck_assert(g_error_matches(error, CLASSAD_ERROR, CLASSAD_ERROR_LIMIT));
    }
}

START_TEST(length_is_bounded)
{
    g_autofree char *text = g_strnfill(LIMIT_EXPRESSION_BYTES + 1, ' ');
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(expr_parse(text, LIMIT_EXPRESSION_BYTES + 1, SYNTAX_NEW, NULL, &error));
    ck_assert(g_error_matches(error, CLASSAD_ERROR, CLASSAD_ERROR_LIMIT));
}

/* An ad in which a0 is `first`, and each later attribute is `step` with the one before it for @. */
static const struct {
    const char *first;
    const char *step;
    int links;
    const char *question; /* with the last for @ */
    const char *expect;   /* NULL if the evaluation is given up */
} chains[] = {
    {"1", "@ + @", 14, "@", "16384"},
    {"1", "@ + @", 200, "isError(@)", NULL},
    {"1", "{@}[0] + {@}[0]", 200, "{@}[0]", NULL},
    {"1", "eval(\"@ + @\")", 100, "@", NULL},
    {"1", "countMatches(@ + @, {[], []})", 30, "@", NULL},
    {"1", "@", LIMIT_REFERENCE_DEPTH - 1, "@", "1"},
    {"1", "@", LIMIT_REFERENCE_DEPTH, "@", NULL},
    {"1", "debug(debug(debug(debug(debug(debug(debug(debug(debug(debug(@))))))))))", 390, "@", "1"},
    {"1", "int(int(int(int(int(int(int(int(int(int(int(int(int(int(int(@)))))))))))))))", 390, "@", NULL},
    {"\"ab\"", "strcat(@, @)", 12, "size(@)", "8192"},
    {"\"ab\"", "strcat(@, @)", 100, "size(@)", NULL},
    {"\"ab\"", "replace(\".*\", @, \"\\\\0\\\\0\")", 100, "size(@)", NULL},
    {"\"ab\"", "replaceAll(\"\", @, \"xxxx\")", 100, "size(@)", NULL},
    {"\"ab\"", "join(@, 1, 2, 3, 4)", 100, "size(@)", NULL},
    {"\"\\\"\"", "string(split(@))", 100, "size(@)", NULL},
    {"\"'\"", "listToArgs({@})", 100, "size(@)", NULL},
    {"{1}", "{[k = @]}[0].k", 100, "@", "{ 1 }"},
    {"1", "{[k = @], [k = @]}.k", 100, "@", NULL},
};

static char *link_text(const char *template, int link)
{
    GString *text = g_string_new(template);
    g_autofree char *name = g_strdup_printf("a%d", link);
    g_string_replace(text, "@", name, 0);
    return g_string_free(text, FALSE);
}

static void expect_value(const char *question, const char *my, const char *expect)
{
    g_autoptr(ConstAd) ad = ad_of(my);
    g_autoptr(ConstExpr) expr = expr_of(question);
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    /* Again and again, since neither a compiled pattern nor having given up may change a later result. */
    for (int round = 0; round < 3; round++) {
        g_autofree char *actual = value_text(evaluate(evaluator, expr, &(Scope){.ad = ad}, NULL));
        ck_assert_str_eq(actual, expect != NULL ? expect : "error");
        ck_assert(evaluator_aborted(evaluator) == (expect == NULL));
    }
    g_autoptr(ConstExpr) easy = expr_of("size({1}[0] + 1 ? \"ab\" : x)");
    ck_assert_int_eq(evaluate(evaluator, easy, NULL, NULL).integer, 2);
}

START_TEST(chains_of_references_are_bounded)
{
    g_autoptr(GString) ad = g_string_new(NULL);
    g_string_printf(ad, "[a0 = %s", chains[_i].first);
    for (int link = 1; link <= chains[_i].links; link++) {
        g_autofree char *step = link_text(chains[_i].step, link - 1);
        g_string_append_printf(ad, "; a%d = %s", link, step);
    }
    g_autofree char *question = link_text(chains[_i].question, chains[_i].links);
    expect_value(question, g_string_append_c(ad, ']')->str, chains[_i].expect);
}

static const char *const patterns[][2] = {
    {"regexp(\"b$\", Text)", "true"},
    {"regexp(\"^(a|b)*$\", Text)", "true"},
    {"regexp(\"^(a+)+$\", Text)", NULL},
    {"regexp(\"(a|aa)+$\", Text)", NULL},
    {"regexp(\"a*a*a*a*[cd]\", Text)", NULL},
    {"size(replaceAll(\"(*UTF)a\", Text, \"\"))", "1"},
    {"regexpMember(\"x\", split(replaceAll(\"a\", Text, \"a,\")), Text)", NULL},
    {"regexpMember(\"^(a+)+$\", {Text})", NULL},
    {"stringList_regexpMember(\"^(a+)+$\", Text)", NULL},
};

START_TEST(runaway_patterns_are_bounded)
{
    g_autofree char *text = nested("a", "b", "", 5000);
    g_autofree char *ad = g_strdup_printf("[Text = \"%s\"]", text);
    expect_value(patterns[_i][0], ad, patterns[_i][1]);
}

/* Each backtracks on some texts of these characters, and not on others that differ in one. */
static const char *const fickle_patterns[][3] = {
    {"^([0-4]+ ?)*$", "", "0123456"},       {"^([b-d]+)+$", "i", "bcdBCDEF"},
    {"^([[:xdigit:]]+)+$", "", "0abcefgh"}, {"^([\\\\x31-\\\\x36]+)+$", "", "24578"},
    {"^(.)(\\\\1+)+$", "", "kkkkkm"},       {"^(?<n>.)((?P=n)+)+$", "", "uuuuuv"},
};

START_TEST(earlier_runaways_change_no_result)
{
    enum {
        TEXTS = 400,
        LENGTH = 10,
        FEW_STEPS = 60,
    };
    const char *const *fickle = fickle_patterns[_i];
    g_autofree char *call = g_strdup_printf("regexp(\"%s\", Text, \"%s\")", fickle[0], fickle[1]);
    g_autoptr(ConstExpr) expr = expr_of(call);
    g_autoptr(Evaluator) used = evaluator_new(0);
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    char text[LENGTH + 1] = {0};
    int runaways = 0;
    for (int i = 0; i < TEXTS; i++) {
        int choices = (int)strlen(fickle[2]);
        memset(text, fickle[2][g_rand_int_range(rand, 0, choices)], LENGTH);
        text[LENGTH - 1] = fickle[2][g_rand_int_range(rand, 0, choices)];
        const Scope my = {NULL, &(Override){NAME("Text"), value_string(text, LENGTH)}, 1};
        g_autoptr(Evaluator) fresh = evaluator_new(0);
        int64_t steps = i % 4 == 0 ? LIMIT_STEPS : FEW_STEPS;
        Value expected = evaluate_within(fresh, expr, &my, NULL, steps);
        Value actual = evaluate_within(used, expr, &my, NULL, steps);
        ck_assert_int_eq(actual.type, expected.type);
        ck_assert(value_is_true(actual) == value_is_true(expected));
        runaways += evaluator_ran_away(fresh);
    }
    ck_assert_int_gt(runaways, 0);
    ck_assert_int_lt(runaways, TEXTS / 2);
}

START_TEST(indentation_is_bounded)
{
    g_autofree char *items = nested("1,", "1", "", 100000);
    g_autofree char *list = nested("{", items, "}", LIMIT_NESTING);
    g_autoptr(ConstExpr) expr = expr_of(list);
    g_autoptr(GString) text = g_string_new(NULL);
    expr_print_multiline(text, expr);
    ck_assert_uint_lt(text->len, 2 << 20);
}

START_TEST(long_lists_of_real_pools_fit)
{
    g_autoptr(GString) items = g_string_new("first");
    for (int i = 0; i < 20000; i++)
        g_string_append_printf(items, ",node%05d.example.org", i);
    g_autofree char *ad = g_strdup_printf("[Hosts = \"%s\"; Last = \"node19999.example.org\"]", items->str);
    expect_value("stringListMember(Last, Hosts) && member(Last, split(Hosts))", ad, "true");
    expect_value("stringListSubsetMatch(Hosts, Hosts)", ad, "true");
    expect_value("regexp(Last, Hosts)", ad, "true");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("limits");
    TCase *tests = tcase_create("limits");
    tcase_add_loop_test(tests, nesting_is_bounded, 0, G_N_ELEMENTS(nestings));
    tcase_add_test(tests, length_is_bounded);
    tcase_add_loop_test(tests, chains_of_references_are_bounded, 0, G_N_ELEMENTS(chains));
    tcase_add_loop_test(tests, runaway_patterns_are_bounded, 0, G_N_ELEMENTS(patterns));
    tcase_add_loop_test(tests, earlier_runaways_change_no_result, 0, G_N_ELEMENTS(fickle_patterns));
    tcase_add_test(tests, indentation_is_bounded);
    tcase_add_test(tests, long_lists_of_real_pools_fit);
    suite_add_tcase(suite, tests);
    return suite;
}
