/* What the rest of the program relies on, the indexed engine above all. */
#include "classad/user-map.h"
#include "tests/classad/cases.h"
#include "tests/classad/properties.h"
#include "tests/support/suite.h"

#include <math.h>
#include <string.h>

static void require(const char *broken_promise, const Expr *expr)
{
    if (broken_promise == NULL)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    expr_print(text, expr, SYNTAX_EXACT);
    ck_abort_msg("it does not hold that %s: %.1000s", broken_promise, text->str);
}

static void check_every_part(const Expr *expr, const Ad *my, const Ad *target)
{
    require(check_printing(expr), expr);
    require(check_dependencies(expr, my, target), expr);
    require(check_composition(expr, my, target), expr);
    for (size_t i = 0; i < expr_child_count(expr); i++)
        if (expr_kind(expr_child(expr, i)) != EXPR_LITERAL)
            check_every_part(expr_child(expr, i), my, target);
}

static const char *const case_files[] = {"language.jsonl", "random.jsonl", "unrecorded.jsonl"};

START_TEST(properties_hold_for_the_cases)
{
    g_autoptr(GPtrArray) cases = cases_read(case_files[_i]);
    for (guint i = 0; i < cases->len; i++) {
        const Case *item = cases->pdata[i];
        g_autoptr(ConstExpr) expr = expr_parse(item->expr, strlen(item->expr), SYNTAX_NEW, NULL, NULL);
        g_autoptr(ConstAd) my = ad_of(item->my);
        g_autoptr(ConstAd) target = ad_of(item->target);
        if (expr != NULL)
            check_every_part(expr, my, target);
    }
}

static const Name *random_name(GRand *random)
{
    static const char *const names[] = {"a",  "B",    "e5",        "MY",   "target",
                                        "is", "TRUE", "two words", "it's", "9"};
    return name_permanent(names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))]);
}

static const Expr *random_leaf(GRand *random)
{
    uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    Value value = {.type = VALUE_REAL, .integer = (int64_t)bits};
    char bytes[sizeof bits + 1] = "";
    switch (g_rand_int_range(random, 0, 6)) {
    case 0:
        return expr_from_value(isnan(value.real) ? value_real(-0.0) : value);
    case 1:
        return expr_from_integer(value.integer >> g_rand_int_range(random, 0, 64));
    case 2:
        return expr_from_string(memcpy(bytes, &bits, bits % sizeof bytes));
    case 3:
        return expr_from_value((Value){.type = (ValueType)(bits % 3), .integer = g_rand_boolean(random)});
    case 4:
        return expr_new(EXPR_ABSOLUTE, random_name(random), NULL, 0);
    default:
        return expr_new_reference(random_name(random));
    }
}

/* Made without parentheses, so that the printer must supply them. */
static const Expr *random_tree(GRand *random, int depth)
{
    if (depth == 0)
        return random_leaf(random);
    size_t count = (size_t)g_rand_int_range(random, 1, 4);
    const Expr *parts[3] = {0};
    for (size_t i = 0; i < count; i++)
        parts[i] = random_tree(random, g_rand_int_range(random, depth / 2, depth));
    int form = g_rand_int_range(random, 0, 8);
    if (form == 0)
        return expr_new_list(parts, count);
    if (form == 1)
        return expr_new_call(random_name(random), parts, count);
    if (form == 2) {
        AdBuilder *builder = ad_builder_new(NULL);
        for (size_t i = 0; i < count; i++)
            ad_builder_take(builder, random_name(random), parts[i]);
        return expr_new_ad(ad_builder_end(builder));
    }
    if (count == 3 || (count == 2 && form == 3))
        return expr_new(count == 3 ? EXPR_CONDITIONAL : EXPR_SUBSCRIPT, NULL, parts, count);
    if (count == 2)
        return expr_new_binary((Operator)g_rand_int_range(random, OP_ADD, OP_ELVIS + 1), parts[0], parts[1]);
    if (form == 3)
        return expr_new_select(parts[0], random_name(random));
    return expr_new_unary((Operator)g_rand_int_range(random, OP_NEGATE, OP_BIT_NOT + 1), parts[0]);
}

START_TEST(random_trees_print_and_parse)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 10000; i++) {
        g_autoptr(ConstExpr) expr = random_tree(random, 1 + i % 4);
        require(check_printing(expr), expr);
    }
}

START_TEST(equality_is_exact)
{
    static const char *const distinct[] = {"1",       "1.0",
                                           "true",    "\"1\"",
                                           "\"a\"",   "\"A\"",
                                           "0.0",     "-0.0",
                                           "{1}",     "{1.0}",
                                           "a",       ".a",
                                           "MY.a",    "a + b",
                                           "b + a",   "a - b",
                                           "[a = 1]", "[a = 1.0]",
                                           "[b = 1]", "undefined",
                                           "error",   "4611686018427387904",
                                           "int(a)",  "real(a)"};
    for (size_t i = 0; i < G_N_ELEMENTS(distinct); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(distinct); j++) {
            g_autoptr(ConstExpr) a = expr_of(distinct[i]);
            g_autoptr(ConstExpr) b = expr_of(distinct[j]);
            ck_assert_msg(expr_equal(a, b) == (i == j), "%s and %s", distinct[i], distinct[j]);
            ck_assert(i != j || expr_hash(a) == expr_hash(b));
        }
    }
}

static const struct {
    const char *text;
    ExprTraits traits;
    bool strict;
} calls[] = {
    {"strcat(1, 2)", 0, true},
    {"size(a)", EXPR_READS_NAMES, true},
    {"size([a = time()])", EXPR_READS_CLOCK, true},
    {"formatTime(0)", 0, true},
    {"formatTime()", EXPR_READS_CLOCK, false},
    {"random(5)", EXPR_READS_RANDOM, false},
    {"eval(\"a\")", EXPR_READS_NAMES | EXPR_READS_ANY_NAME, false},
    {"IFTHENELSE(1, 2, 3)", 0, false},
    {"countMatches(1, {})", 0, false},
};

START_TEST(calls_have_their_traits)
{
    g_autoptr(ConstExpr) call = expr_of(calls[_i].text);
    ck_assert_int_eq(expr_traits(call), calls[_i].traits);
    ck_assert(expr_call_is_strict(call) == calls[_i].strict);
    ck_assert(expr_is_if_then_else(call) == g_str_has_prefix(calls[_i].text, "IF"));
}

START_TEST(names_know_their_scope)
{
    ck_assert_int_eq(name_scope(NAME("My")), SCOPE_NAME_MY);
    ck_assert_int_eq(name_scope(NAME("TARGET")), SCOPE_NAME_TARGET);
    ck_assert_int_eq(name_scope(NAME("Targets")), SCOPE_NAME_NONE);
    ck_assert(name_equal(NAME("Cpus"), NAME("CPUS")) && NAME("Cpus") != NAME("CPUS"));
}

START_TEST(a_name_knows_if_a_layout_has_it)
{
    const Name *const spellings[] = {NAME("Seldom"), NAME("SELDOM")};
    ck_assert(!any_layout_has(NAME("seldom")));
    const AdLayout *first = ad_layout_intern(&spellings[0], 1), *second = ad_layout_intern(&spellings[1], 1);
    ad_layout_unref(first);
    ck_assert(any_layout_has(spellings[0]));
    ad_layout_unref(second);
    ck_assert(!any_layout_has(spellings[0]));
}

static void note_lookup(const Scope *scope, const Name *name, void *log)
{
    if (name == NULL || name_scope(name) == SCOPE_NAME_NONE)
        g_string_append_printf(log, "%s.%s ", scope->override_count == 2 ? "my" : "target",
                               name != NULL ? name->text : "*");
}

START_TEST(overrides_and_lookups_are_seen)
{
    g_autoptr(ConstAd) ad = ad_of("[a = 1; b = a * 10]");
    Scope my = {ad, (Override[]){{NAME("A"), value_integer(2)}, {NAME("a"), value_integer(3)}}, 2};
    Scope target = {ad, (Override[]){{NAME("c"), value_integer(100)}}, 1};
    g_autoptr(ConstExpr) expr = expr_of("false && x || b + TARGET.b + c + size(TARGET) == 133");
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    ck_assert(value_is_true(evaluate(evaluator, expr, &my, &target)));
    g_autoptr(GString) log = g_string_new(NULL);
    evaluator_observe(evaluator, note_lookup, log);
    ck_assert(value_is_true(evaluate(evaluator, expr, &my, &target)));
    ck_assert_str_eq(log->str, "my.b my.a target.b target.a my.c target.c target.* ");
    ck_assert_int_eq(evaluator_take_reads(evaluator), 0);
}

START_TEST(user_maps_answer)
{
    static const char *const answers[][2] = {
        {"userMap(\"groups\", \"ana\")", "\"physics,chemistry\""},
        {"userMap(\"GROUPS\", \"ana\", \"Chemistry\")", "\"chemistry\""},
        {"userMap(\"groups\", \"ana\", \"art\")", "\"physics\""},
        {"userMap(\"groups\", \"CMS42\")", "\"cms_42\""},
        {"userMap(\"groups\", \"bo\", \"art\", \"guests\")", "\"guests\""},
    };
    g_autoptr(UserMaps) maps = user_maps_new();
    ck_assert(user_maps_define(maps, "Groups",
                               "# who\r\n* ana physics,chemistry\r\n\r\n* /^cms(\\d+)$/i cms_\\1", NULL));
    g_autoptr(GError) error = NULL;
    ck_assert(!user_maps_define(maps, "groups", "* ana a\n* /(/ b\n", &error));
    ck_assert_str_eq(error->message, "2: the regular expression is malformed");
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(0, maps);
    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++) {
        g_autoptr(ConstExpr) call = expr_parse_trusted(answers[i][0]);
        g_autoptr(GString) actual = g_string_new(NULL);
        value_print(actual, evaluate(evaluator, call, NULL, NULL), SYNTAX_NEW);
        ck_assert_str_eq(actual->str, answers[i][1]);
    }
    g_autofree char *without_maps = answer(answers[0][0], NULL, NULL);
    ck_assert_str_eq(without_maps, "undefined");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("interfaces");
    TCase *tests = tcase_create("interfaces");
    tcase_add_loop_test(tests, properties_hold_for_the_cases, 0, G_N_ELEMENTS(case_files));
    tcase_add_test(tests, random_trees_print_and_parse);
    tcase_add_test(tests, equality_is_exact);
    tcase_add_loop_test(tests, calls_have_their_traits, 0, G_N_ELEMENTS(calls));
    tcase_add_test(tests, names_know_their_scope);
    tcase_add_test(tests, a_name_knows_if_a_layout_has_it);
    tcase_add_test(tests, overrides_and_lookups_are_seen);
    tcase_add_test(tests, user_maps_answer);
    suite_add_tcase(suite, tests);
    return suite;
}
