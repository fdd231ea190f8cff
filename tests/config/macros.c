/* The configuration language, its limits, the getters and the tables. */
#include "config/config.h"
#include "config/knobs.h"
#include "config/templates.h"
#include "tests/support/suite.h"

#include <string.h>

static GStrv cases;

static Config *configured(const char *text)
{
    Config *config = config_new();
    g_autoptr(GError) error = NULL;
    ck_assert_msg(config_read_text(config, "case", text, &error), "%s", error->message);
    return config;
}

static void assert_fails(const char *text, const char *complaint)
{
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    if (config_read_text(config, "case", text, &error))
        g_free(config_expand(config, "A", &error));
    ck_assert_msg(error != NULL && strstr(error->message, complaint) != NULL, "wanted %s, got %s", complaint,
                  error ? error->message : "no error");
}

/* Checks what the case's comments expect of `text`, which is the case in some spelling. */
static void assert_case(const char *original, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(original, "\n", -1);
    unsigned expectations = 0;
    for (char **line = lines; *line != NULL; line++) {
        if (g_str_has_prefix(*line, "#! ")) {
            assert_fails(text, *line + 3);
            expectations++;
        } else if (g_str_has_prefix(*line, "#> ")) {
            g_auto(GStrv) pair = g_strsplit(*line + 3, "=", 2);
            g_autoptr(Config) config = configured(text);
            g_autofree char *value = config_expand(config, pair[0], NULL);
            g_autofree char *expected = g_strcompress(pair[1]);
            ck_assert_msg(g_strcmp0(value, expected) == 0, "%s: %s is '%s'", lines[0], pair[0], value);
            expectations++;
        }
    }
    ck_assert_uint_gt(expectations, 0);
}

START_TEST(language_case)
{
    static const char *const line_ends[] = {"\n", "\r\n", " \t\n", "\n\t "};
    for (size_t i = 0; i < G_N_ELEMENTS(line_ends); i++) {
        g_autoptr(GString) text = g_string_new(cases[_i]);
        g_string_prepend(text, i % 2 ? "\xef\xbb\xbf#" : "#");
        g_string_replace(text, "\n", line_ends[i], 0);
        assert_case(cases[_i], text->str);
    }
}
END_TEST

/* `first`, then `step` for each level with @ as the level and % as the one before, then `last`. */
static const struct {
    const char *first, *step;
    int levels;
    const char *last, *complaint;
} excesses[] = {
    {"A = 0123456789\n", "A = $(A)$(A)\n", 40, "", "longer than 16 MiB"},
    {"M0 = $(NOTHING)\n", "M@ = $(M%)$(M%)\n", 60, "A = $(M60)", "too many references"},
    {"M0 = 1\n", "M@ = $(M%)\n", 300, "A = $(M300)", "nest more than 256 deep"},
    {"", "if true\n", 65, "", "if nests more than 64 deep"},
};

START_TEST(limits_refuse_excess)
{
    g_autoptr(GString) text = g_string_new(excesses[_i].first);
    for (int level = 1; level <= excesses[_i].levels; level++)
        for (const char *c = excesses[_i].step; *c != '\0'; c++)
            if (*c == '@' || *c == '%')
                g_string_append_printf(text, "%d", level - (*c == '%'));
            else
                g_string_append_c(text, *c);
    assert_fails(g_string_append(text, excesses[_i].last)->str, excesses[_i].complaint);
}
END_TEST

START_TEST(any_text_gives_a_value_or_a_placed_error)
{
    static const char *const pieces[] = {
        "A",          "B",
        " = ",        "\nA = ",
        "\nB = ",     "$(",
        "$(A)",       "$(B:",
        ")",          ")",
        "(",          ",",
        "\"",         "\\\n",
        "$INT(",      "$REAL(",
        "$SUBSTR(",   "$CHOICE(",
        "$Fdn(",      "$EVAL(",
        "-1",         "1e99",
        "%d",         "/",
        "\nif ",      "\nendif",
        "defined ",   "version ",
        " @=x\n",     "\n@x\n",
        "$$",         "\nuse POLICY : ",
        "Pack",       "$RANDOM_INTEGER(",
        "$BASENAME(", "$STRING(",
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new("A = ");
        for (int count = g_rand_int_range(random, 1, 12); count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autoptr(Config) config = config_new();
        g_autoptr(GError) error = NULL;
        g_autofree char *value =
            config_read_text(config, "case", text->str, &error) ? config_expand(config, "A", &error) : NULL;
        if (value ? error != NULL : !g_str_has_prefix(error->message, "case:"))
            ck_abort_msg("%s: %s", text->str, error->message);
    }
}
END_TEST

START_TEST(getters_convert_or_blame)
{
    g_autoptr(Config) config =
        configured("N = 6 * $(HOUR)\nT = Yes\nL = a,b  c,\nPRIORITY_HALFLIFE =\nBAD = 5 # five\n");
    double number = 0;
    ck_assert(config_get_number(config, "n", &number, NULL) && number == 21600);
    ck_assert(config_get_number(config, "absent", &number, NULL) && number == 21600);
    ck_assert(config_get_number(config, "PRIORITY_HALFLIFE", &number, NULL) && number == 86400);
    bool truth = false;
    ck_assert(config_get_boolean(config, "T", &truth, NULL) && truth);
    g_auto(GStrv) list = NULL;
    ck_assert(config_get_list(config, "L", &list, NULL));
    ck_assert(g_strv_equal((const char *const *)list, (const char *[]){"a", "b", "c", NULL}));
    g_autoptr(GError) error = NULL;
    ck_assert(!config_get_number(config, "BAD", &number, &error));
    ck_assert_str_eq(error->message,
                     "case:5: BAD: \"5 # five\" is not a number (a comment needs a line of its own)");
}
END_TEST

START_TEST(unknown_templates_are_known_by_category)
{
    g_autoptr(Config) config = configured("use FEATURE : GPUs\nuse security : Strong, Imagined\n");
    ck_assert_str_eq(config_unknown_template(config, "SECURITY"), "case:2: use security : Imagined");
    ck_assert_ptr_null(config_unknown_template(config, "ROLE"));
}
END_TEST

static void assert_knobs_have_their_types(const Config *config)
{
    size_t count = 0;
    const Knob *knobs = knob_table(&count);
    for (const Knob *knob = knobs; knob < knobs + count; knob++) {
        g_autoptr(GError) error = NULL;
        ck_assert_msg(config_check_type(config, knob->name, knob->type, &error), "%s", error->message);
    }
}

START_TEST(defaults_and_templates_are_valid)
{
    size_t count = 0;
    const Template *templates = template_table(&count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *line = g_strdup_printf("use %s : %s", templates[i].category, templates[i].name);
        g_autoptr(Config) config = configured(line);
        size_t used = 0;
        const TemplateUse *uses = config_template_uses(config, &used);
        for (size_t k = 0; k < used; k++)
            ck_assert_ptr_nonnull(template_find(uses[k].category, uses[k].name));
        ck_assert(template_is_htcondors(templates[i].category, templates[i].name) ==
                  (templates[i].help == NULL));
        assert_knobs_have_their_types(config);
    }
}
END_TEST

START_TEST(the_longest_family_wins)
{
    ck_assert_str_eq(knob_find("group_quota_dynamic_a.b")->name, "GROUP_QUOTA_DYNAMIC_<group>");
    ck_assert_str_eq(knob_find("GROUP_QUOTA_a")->name, "GROUP_QUOTA_<group>");
    ck_assert_str_eq(knob_find("GROUP_QUOTA_ROUND_ROBIN_RATE")->name, "GROUP_QUOTA_ROUND_ROBIN_RATE");
    ck_assert_str_eq(knob_find("matlab_limit")->name, "<name>_LIMIT");
    ck_assert_ptr_null(knob_find("_LIMIT"));
}
END_TEST

Suite *test_suite(void)
{
    g_autofree char *path = g_build_filename(g_getenv("HAGGLE_SOURCE"), "tests/config/language.cases", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        g_error("cannot read %s", path);
    cases = g_strsplit(text, "\n#= ", -1);
    g_setenv("HAGGLE_TEST_VARIABLE", "present", true);

    TCase *tests = tcase_create("macros");
    tcase_add_loop_test(tests, language_case, 0, (int)g_strv_length(cases));
    tcase_add_loop_test(tests, limits_refuse_excess, 0, G_N_ELEMENTS(excesses));
    tcase_add_test(tests, any_text_gives_a_value_or_a_placed_error);
    tcase_add_test(tests, getters_convert_or_blame);
    tcase_add_test(tests, unknown_templates_are_known_by_category);
    tcase_add_test(tests, defaults_and_templates_are_valid);
    tcase_add_test(tests, the_longest_family_wins);
    Suite *suite = suite_create("config");
    suite_add_tcase(suite, tests);
    return suite;
}
