/* The installed library's interface. Its handles are the internal pointers under other names. */
#include "classad/library/haggle-classad.h"

#include "classad/eval.h"
#include "classad/formats/arguments.h"
#include "classad/formats/reader.h"
#include "classad/formats/writer.h"

#include <string.h>
#include <time.h>

G_STATIC_ASSERT((int)HAGGLE_RELATIVE_TIME == (int)VALUE_RELATIVE_TIME);
G_STATIC_ASSERT((int)HAGGLE_FORMAT_XML == (int)AD_FORMAT_XML);

static const Expr *inner_expr(const HaggleExpr *expr)
{
    return expr != NULL ? (const Expr *)expr : expr_from_value(VALUE_OF_UNDEFINED);
}

static void pass_message(GError *failure, char **error)
{
    if (failure != NULL && error != NULL)
        *error = g_strdup(failure->message);
    g_clear_error(&failure);
}

HaggleExpr *haggle_expr_parse(const char *text, char **error)
{
    GError *failure = NULL;
    const Expr *expr = expr_parse_located("expression", 1, text, 0, &failure);
    pass_message(failure, error);
    return (HaggleExpr *)expr;
}

HaggleExpr *haggle_expr_from_string(const char *string)
{
    return (HaggleExpr *)expr_from_string(string);
}

HaggleExpr *haggle_expr_from_integer(int64_t integer)
{
    return (HaggleExpr *)expr_from_integer(integer);
}

HaggleExpr *haggle_expr_from_real(double real)
{
    return (HaggleExpr *)expr_from_value(value_real(real));
}

HaggleExpr *haggle_expr_copy(const HaggleExpr *expr)
{
    return (HaggleExpr *)expr_ref(inner_expr(expr));
}

void haggle_expr_free(HaggleExpr *expr)
{
    expr_unref((const Expr *)expr);
}

char *haggle_expr_print(const HaggleExpr *expr)
{
    GString *text = g_string_new(NULL);
    expr_print(text, inner_expr(expr), SYNTAX_EXACT);
    return g_string_free(text, FALSE);
}

static void release_evaluator(gpointer evaluator)
{
    evaluator_free(evaluator);
}

static Evaluator *thread_evaluator(int64_t now)
{
    static GPrivate key = G_PRIVATE_INIT(release_evaluator);
    Evaluator *evaluator = g_private_get(&key);
    if (evaluator == NULL) {
        evaluator = evaluator_new(now);
        evaluator_seed(evaluator, (uint64_t)g_random_int() << 32 | g_random_int());
        g_private_set(&key, evaluator);
    }
    evaluator_set_now(evaluator, now);
    return evaluator;
}

HaggleExpr *haggle_evaluate_at(const HaggleExpr *expr, const HaggleAd *my, const HaggleAd *target,
                               int64_t now)
{
    Evaluator *evaluator = thread_evaluator(now);
    Scope scopes[] = {{.ad = (const Ad *)my}, {.ad = (const Ad *)target}};
    const Expr *result =
        expr_from_value(evaluate(evaluator, inner_expr(expr), &scopes[0], target ? &scopes[1] : NULL));
    evaluator_reset(evaluator);
    return (HaggleExpr *)result;
}

HaggleExpr *haggle_evaluate(const HaggleExpr *expr, const HaggleAd *my, const HaggleAd *target)
{
    return haggle_evaluate_at(expr, my, target, time(NULL));
}

bool haggle_match(const HaggleAd *first, const HaggleAd *second)
{
    Evaluator *evaluator = thread_evaluator(time(NULL));
    Scope scopes[] = {{.ad = (const Ad *)first}, {.ad = (const Ad *)second}};
    bool met = true;
    for (int my = 0; my < 2 && met; my++)
        met = value_is_true(evaluate_attribute(evaluator, NAME("Requirements"), &scopes[my], &scopes[!my]));
    evaluator_reset(evaluator);
    return met;
}

static Value scalar_of(const HaggleExpr *expr)
{
    return expr_kind(inner_expr(expr)) == EXPR_LITERAL ? expr_literal(inner_expr(expr)) : VALUE_OF_ERROR;
}

HaggleType haggle_expr_type(const HaggleExpr *expr)
{
    switch (expr_kind(inner_expr(expr))) {
    case EXPR_LITERAL:
        return (HaggleType)scalar_of(expr).type;
    case EXPR_LIST:
        return HAGGLE_LIST;
    case EXPR_AD:
        return HAGGLE_AD;
    default:
        return HAGGLE_UNEVALUATED;
    }
}

bool haggle_expr_is_true(const HaggleExpr *expr)
{
    return value_is_true(scalar_of(expr));
}

static Value number_of(const HaggleExpr *expr)
{
    Value value = scalar_of(expr);
    if (value.type == VALUE_BOOLEAN || value.type == VALUE_ABSOLUTE_TIME)
        return value_integer(value.integer);
    return value.type == VALUE_RELATIVE_TIME ? value_real(value.real) : value;
}

int64_t haggle_expr_integer(const HaggleExpr *expr, int64_t fallback)
{
    Value value = number_of(expr);
    if (value.type == VALUE_REAL)
        value = value_truncated(value.real);
    return value.type == VALUE_INTEGER ? value.integer : fallback;
}

double haggle_expr_real(const HaggleExpr *expr, double fallback)
{
    value_to_number(number_of(expr), &fallback);
    return fallback;
}

const char *haggle_expr_string(const HaggleExpr *expr)
{
    return haggle_expr_type(expr) == HAGGLE_STRING ? scalar_of(expr).string : NULL;
}

const HaggleAd *haggle_expr_ad(const HaggleExpr *expr)
{
    return haggle_expr_type(expr) == HAGGLE_AD ? (const HaggleAd *)expr_ad(inner_expr(expr)) : NULL;
}

size_t haggle_expr_length(const HaggleExpr *list)
{
    return haggle_expr_type(list) == HAGGLE_LIST ? expr_child_count(inner_expr(list)) : 0;
}

const HaggleExpr *haggle_expr_item(const HaggleExpr *list, size_t index)
{
    return index < haggle_expr_length(list) ? (const HaggleExpr *)expr_child(inner_expr(list), index) : NULL;
}

HaggleAd *haggle_ad_parse(const char *text, char **error)
{
    GError *failure = NULL;
    const Ad *ad = ad_read_one("ad", text, &failure);
    pass_message(failure, error);
    return (HaggleAd *)ad;
}

HaggleAd *haggle_ad_with(const HaggleAd *ad, const char *name, const HaggleExpr *expr)
{
    AdBuilder *builder = ad_builder_new((const Ad *)ad);
    const Name *interned = name_intern(name, strlen(name));
    ad_builder_take(builder, interned, expr != NULL ? expr_ref(inner_expr(expr)) : NULL);
    name_unref(interned);
    return (HaggleAd *)ad_builder_end(builder);
}

HaggleAd *haggle_ad_copy(const HaggleAd *ad)
{
    return (HaggleAd *)ad_ref((const Ad *)ad);
}

void haggle_ad_free(HaggleAd *ad)
{
    ad_unref((const Ad *)ad);
}

const HaggleExpr *haggle_ad_lookup(const HaggleAd *ad, const char *name)
{
    const Name *interned = name_intern(name, strlen(name));
    const Expr *expr = ad_lookup((const Ad *)ad, interned);
    name_unref(interned);
    return (const HaggleExpr *)expr;
}

bool haggle_ad_next(const HaggleAd *ad, size_t *cursor, const char **name, const HaggleExpr **expr)
{
    AdIter iter = {(const Ad *)ad, *cursor};
    const Name *found = NULL;
    const Expr *value = NULL;
    if (!ad_iter_next(&iter, &found, &value))
        return false;
    *cursor = iter.position;
    *name = found->text;
    *expr = (const HaggleExpr *)value;
    return true;
}

typedef struct {
    HaggleAdVisitor visit;
    void *data;
    bool stopped;
} AdVisit;

static bool visit_ad(const Ad *ad, G_GNUC_UNUSED size_t line, void *data, GError **error)
{
    AdVisit *visit = data;
    visit->stopped = !visit->visit((const HaggleAd *)ad, visit->data);
    ad_unref(ad);
    if (visit->stopped)
        g_set_error_literal(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "stopped");
    return !visit->stopped;
}

bool haggle_ads_read(const char *path, HaggleAdVisitor visit, void *data, char **error)
{
    AdVisit state = {visit, data, false};
    GError *failure = NULL;
    bool read = ads_read_file(path, visit_ad, &state, &failure) || state.stopped;
    pass_message(failure, read ? NULL : error);
    return read;
}

char *haggle_ads_print(const HaggleAd *const *ads, size_t count, HaggleFormat format)
{
    GString *text = g_string_new(NULL);
    AdWriter *writer = ad_writer_new((AdFormat)format, text);
    for (size_t i = 0; i < count; i++)
        ad_writer_add(writer, (const Ad *)ads[i]);
    ad_writer_end(writer);
    return g_string_free(text, FALSE);
}
