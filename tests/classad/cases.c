#include "tests/classad/cases.h"

#include <check.h>
#include <string.h>
#include <yajl/yajl_tree.h>

static void case_free(gpointer data)
{
    Case *item = data;
    g_free(item->id);
    g_free(item->expr);
    g_free(item->my);
    g_free(item->target);
    g_free(item->expect);
    g_free(item->reason);
    g_free(item);
}

static char *field(yajl_val object, const char *key)
{
    yajl_val value = yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_string);
    return g_strdup(YAJL_GET_STRING(value));
}

GPtrArray *cases_read(const char *path)
{
    const char *source = g_getenv("HAGGLE_SOURCE");
    g_autofree char *full = g_path_is_absolute(path)
                                ? g_strdup(path)
                                : g_build_filename(source ? source : "..", "tests/classad", path, NULL);
    g_autofree char *text = NULL;
    ck_assert_msg(g_file_get_contents(full, &text, NULL, NULL), "cannot read %s", full);
    GPtrArray *cases = g_ptr_array_new_with_free_func(case_free);
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line != NULL; line = strtok_r(NULL, "\n", &rest)) {
        yajl_val object = yajl_tree_parse(line, NULL, 0);
        if (object == NULL)
            ck_abort_msg("%s: not JSON: %s", full, line);
        Case *item = g_new(Case, 1);
        *item = (Case){field(object, "id"),     field(object, "expr"),   field(object, "my"),
                       field(object, "target"), field(object, "expect"), field(object, "reason")};
        g_ptr_array_add(cases, item);
        yajl_tree_free(object);
    }
    ck_assert_uint_gt(cases->len, 0);
    return cases;
}

const Ad *ad_of(const char *text)
{
    GError *error = NULL;
    const Ad *ad = text != NULL ? ad_parse(text, strlen(text), NULL, &error) : NULL;
    if (error != NULL)
        ck_abort_msg("%.200s: %s", text, error->message);
    return ad;
}

const Expr *expr_of(const char *text)
{
    GError *error = NULL;
    const Expr *expr = text != NULL ? expr_parse(text, strlen(text), SYNTAX_NEW, NULL, &error) : NULL;
    if (error != NULL)
        ck_abort_msg("%.200s: %s", text, error->message);
    return expr;
}

char *value_text(Value value)
{
    GString *text = g_string_new(NULL);
    value_print(text, value, SYNTAX_NEW);
    return g_string_free(text, FALSE);
}

char *answer(const char *expr, const char *my, const char *target)
{
    g_autoptr(ConstExpr) parsed = expr_parse(expr, strlen(expr), SYNTAX_NEW, NULL, NULL);
    if (parsed == NULL)
        return NULL;
    g_autoptr(ConstAd) my_ad = ad_of(my);
    g_autoptr(ConstAd) target_ad = ad_of(target);
    g_autoptr(Evaluator) evaluator = evaluator_new(CASE_NOW);
    Scope scopes[] = {{.ad = my_ad}, {.ad = target_ad}};
    return value_text(evaluate(evaluator, parsed, &scopes[0], target != NULL ? &scopes[1] : NULL));
}
