#include "simulator/ad-template.h"

#include <math.h>

/* The first of a draw's values. */
enum {
    AT_INDEX,
    AT_EXPONENTIAL,
    AT_NORMAL,
    GIVEN_COUNT,
};

typedef struct {
    AdTemplate *template;
    GHashTable *seen; /* the set of names' keys */
} DrawnSearch;

static const Name *given_name(int place)
{
    const Name *const names[GIVEN_COUNT] = {NAME("Index"), NAME("Exponential"), NAME("Normal")};
    return names[place];
}

static void search_attribute(DrawnSearch *search, const Name *name);

/* Whether the expression itself names one of the given values. */
static bool search_expr(DrawnSearch *search, const Expr *expr)
{
    bool varies = false;
    if (expr_kind(expr) == EXPR_REFERENCE || expr_kind(expr) == EXPR_SELECT) {
        for (int i = 0; i < GIVEN_COUNT; i++)
            varies |= name_equal(expr_name(expr), given_name(i));
        search_attribute(search, expr_name(expr));
    }
    for (size_t i = 0; i < expr_child_count(expr); i++)
        varies |= search_expr(search, expr_child(expr, i));
    return varies;
}

static bool reads_the_other_ad(const Name *name)
{
    return name_equal(name, NAME("Requirements")) || name_equal(name, NAME("Rank")) ||
           name_equal(name, NAME("Start"));
}

static void search_attribute(DrawnSearch *search, const Name *name)
{
    const Expr *expr = ad_lookup(search->template->ad, name);
    if (expr == NULL || reads_the_other_ad(name) || !g_hash_table_add(search->seen, (void *)name->key))
        return;
    if (search_expr(search, expr) || (expr_traits(expr) & EXPR_READS_RANDOM))
        g_ptr_array_add(search->template->drawn, (void *)name);
}

AdTemplate *ad_template_new(const Ad *ad, const char *const *controls, const UserMaps *maps, const char *path,
                            size_t line)
{
    AdTemplate *template = g_new(AdTemplate, 1);
    *template = (AdTemplate){.ad = ad_ref(ad),
                             .drawn = g_ptr_array_new(),
                             .origin = g_strdup_printf("%s:%zu", path, line),
                             .user_maps = user_maps_ref(maps)};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    AdBuilder *shared = ad_builder_new_flat(ad);
    for (const char *const *control = controls; *control != NULL; control++) {
        const Name *name = name_permanent(*control);
        g_hash_table_add(seen, (void *)name->key);
        ad_builder_remove(shared, name);
    }
    g_autoptr(GPtrArray) names = ad_names_for_printing(ad);
    for (guint i = 0; i < names->len; i++)
        search_attribute(&(DrawnSearch){template, seen}, names->pdata[i]);
    template->shared = ad_builder_end(shared);
    return template;
}

void ad_template_free(AdTemplate *template)
{
    ad_unref(template->ad);
    ad_unref(template->shared);
    g_ptr_array_unref(template->drawn);
    g_free(template->origin);
    user_maps_unref(template->user_maps);
    g_free(template);
}

static Override *value_at(const Draw *draw, guint place)
{
    return &g_array_index(draw->values, Override, place);
}

void draw_init(Draw *draw, const AdTemplate *template, uint64_t seed, uint32_t place)
{
    const guint32 words[] = {(guint32)seed, (guint32)(seed >> 32), place};
    *draw = (Draw){template, evaluator_new_with_maps(0, template->user_maps),
                   g_rand_new_with_seed_array(words, G_N_ELEMENTS(words)),
                   g_array_new(FALSE, FALSE, sizeof(Override))};
    uint64_t high = g_rand_int(draw->random);
    evaluator_seed(draw->evaluator, high << 32 | g_rand_int(draw->random));
    for (int i = 0; i < GIVEN_COUNT; i++)
        g_array_append_vals(draw->values, &(Override){given_name(i), value_integer(0)}, 1);
}

void draw_clear(Draw *draw)
{
    g_clear_pointer(&draw->evaluator, evaluator_free);
    g_clear_pointer(&draw->random, g_rand_free);
    g_clear_pointer(&draw->values, g_array_unref);
}

double draw_exponential(Draw *draw)
{
    return -log(1 - g_rand_double(draw->random));
}

Value draw_value(Draw *draw, const Name *name)
{
    const Expr *expr = ad_lookup(draw->template->ad, name);
    if (expr == NULL)
        return VALUE_OF_UNDEFINED;
    if (expr_traits(expr) & EXPR_READS_NAMES) {
        value_at(draw, AT_EXPONENTIAL)->value = value_real(draw_exponential(draw));
        double radius = sqrt(2 * draw_exponential(draw));
        value_at(draw, AT_NORMAL)->value = value_real(radius * cos(2 * G_PI * g_rand_double(draw->random)));
    }
    return evaluate(draw->evaluator, expr, &(Scope){draw->template->ad, value_at(draw, 0), draw->values->len},
                    NULL);
}

void draw_next(Draw *draw, int64_t index, int64_t now)
{
    evaluator_reset(draw->evaluator);
    evaluator_set_now(draw->evaluator, now);
    g_array_set_size(draw->values, GIVEN_COUNT);
    value_at(draw, AT_INDEX)->value = value_integer(index);
    for (guint i = 0; i < draw->template->drawn->len; i++) {
        const Name *name = draw->template->drawn->pdata[i];
        Override drawn = {name, draw_value(draw, name)};
        g_array_append_val(draw->values, drawn);
    }
}

AdBuilder *draw_builder(const Draw *draw)
{
    AdBuilder *builder = ad_builder_new(draw->template->shared);
    for (guint i = GIVEN_COUNT; i < draw->values->len; i++)
        ad_builder_set(builder, value_at(draw, i)->name, value_at(draw, i)->value);
    return builder;
}

const Ad *ad_template_sample(const AdTemplate *template)
{
    g_auto(Draw) draw = {0};
    draw_init(&draw, template, 0, 0);
    draw_next(&draw, 0, 0);
    return ad_builder_end(draw_builder(&draw));
}

bool draw_number(Draw *draw, const Name *name, double most, double *number, GError **error)
{
    if (ad_lookup(draw->template->ad, name) == NULL)
        return true;
    Value value = draw_value(draw, name);
    double found = -1;
    if (value.type == VALUE_RELATIVE_TIME)
        found = value.real;
    value_to_number(value, &found);
    if (found >= 0 && found <= most) {
        *number = found;
        return true;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    value_print(text, value, SYNTAX_OLD);
    return INVALID_INPUT(error, "%s must be a number from 0 to %.0f, and is %s", name->text, most, text->str);
}
