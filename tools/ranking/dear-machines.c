#include "tools/ranking/dear-machines.h"

#include "negotiator/rules/rules.h"
#include "negotiator/rules/scarcity.h"
#include "tools/output/phrases.h"

enum {
    PRICES_SHOWN = 8,
    SHAPES_SHOWN = 3,
};

struct DearMachines {
    RuleContext context;
    Scarcity *scarcity;
    bool knows_jobs;
};

/* Slots that the same shapes can run on, and that so have one price. */
typedef struct {
    double price;
    GArray *parts;    /* of PricePart */
    GPtrArray *names; /* in the ranking's order */
} LikePriced;

DearMachines *dear_machines_new(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs,
                                int64_t now)
{
    negotiation_fill(negotiation, slots, jobs);
    DearMachines *dear = g_new(DearMachines, 1);
    dear->context = context_new(NULL, g_steal_pointer(&negotiation->pool), negotiation->policy, now);
    negotiation_empty(negotiation);
    pool_prepare(dear->context.pool, now);
    const GPtrArray *notes = ledger_notes(negotiation->ledger, rule_scarcity.name);
    dear->scarcity = scarcity_new(&dear->context, notes);
    dear->knows_jobs = jobs->len > 0 || (notes != NULL && notes->len > 0);
    scarcity_turn_off(negotiation->policy);
    return dear;
}

void dear_machines_free(DearMachines *dear)
{
    Pool *pool = dear->context.pool;
    context_clear(&dear->context);
    pool_free(pool);
    g_free(dear);
}

GPtrArray *dear_machines_label(DearMachines *dear, const GPtrArray *slots)
{
    GPtrArray *labelled = ad_array_new();
    for (guint i = 0; i < slots->len; i++) {
        const char *name = ad_string(dear->context.evaluator, slots->pdata[i], NAME("Name"), "");
        const Slot *slot = pool_find_slot(dear->context.pool, name);
        AdBuilder *builder = ad_builder_new(slots->pdata[i]);
        ad_builder_set(builder, NAME("ScarcityPrice"),
                       value_real(slot != NULL ? scarcity_price(dear->scarcity, slot) : 0));
        g_ptr_array_add(labelled, (void *)ad_builder_end(builder));
    }
    return labelled;
}

static void like_priced_free(void *data)
{
    LikePriced *like = data;
    g_array_unref(like->parts);
    g_ptr_array_unref(like->names);
    g_free(like);
}

static GBytes *shapes_in(const GArray *parts)
{
    const Shape **shapes = g_new(const Shape *, parts->len);
    for (guint i = 0; i < parts->len; i++)
        shapes[i] = g_array_index(parts, PricePart, i).shape;
    return g_bytes_new_take((void *)shapes, parts->len * sizeof(const Shape *));
}

static int compare_prices(const void *left, const void *right)
{
    double a = (*(const LikePriced *const *)left)->price, b = (*(const LikePriced *const *)right)->price;
    return (a < b) - (a > b);
}

/* Of LikePriced, dearest first. */
static GPtrArray *sort_by_price(DearMachines *dear, const GArray *ranking, size_t count)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(like_priced_free);
    g_autoptr(GHashTable) by_shapes =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (guint i = 0; i < MIN(ranking->len, count); i++) {
        const Slot *slot =
            pool_find_slot(dear->context.pool, g_array_index(ranking, RankedOffer, i).slot->name);
        if (slot == NULL)
            continue;
        g_autoptr(GArray) parts = scarcity_price_parts(dear->scarcity, slot);
        g_autoptr(GBytes) shapes = shapes_in(parts);
        LikePriced *like = g_hash_table_lookup(by_shapes, shapes);
        if (like == NULL) {
            like = g_new(LikePriced, 1);
            *like = (LikePriced){scarcity_price(dear->scarcity, slot), g_steal_pointer(&parts),
                                 g_ptr_array_new()};
            g_hash_table_insert(by_shapes, g_steal_pointer(&shapes), like);
            g_ptr_array_add(all, like);
        }
        g_ptr_array_add(like->names, (void *)slot->name);
    }
    g_ptr_array_sort(all, compare_prices);
    return all;
}

static Phrase latest_job(const Shape *shape)
{
    return phrase_printf("%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT, shape->cluster, shape->proc);
}

static void print_parts(const GArray *parts)
{
    static const TableColumn columns[] = {
        {"Adds", ALIGN_RIGHT},   {"Jobs like", ALIGN_LEFT}, {"Submitter", ALIGN_LEFT},
        {"Cpus", ALIGN_RIGHT},   {"Memory", ALIGN_RIGHT},   {"GPUs", ALIGN_RIGHT},
        {"Demand", ALIGN_RIGHT}, {"Capacity", ALIGN_RIGHT}, {"Machines", ALIGN_RIGHT}};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < MIN(parts->len, SHAPES_SHOWN); i++) {
        const PricePart *part = &g_array_index(parts, PricePart, i);
        const Shape *shape = part->shape;
        table_add(table, amount(part->load).text);
        table_add(table, latest_job(shape).text);
        table_add(table, expr_literal(shape->submitter).string);
        const double figures[] = {shape->size.cpus, shape->size.memory, shape->size.gpus, part->demand,
                                  shape->capacity};
        for (size_t figure = 0; figure < G_N_ELEMENTS(figures); figure++)
            table_add(table, amount(figures[figure]).text);
        table_add(table, part->is_everywhere ? "all" : amount(shape->machines).text);
    }
    table_print(table);
    print_rest(parts->len, SHAPES_SHOWN, "shape");
}

void dear_machines_print(DearMachines *dear, const GArray *ranking)
{
    g_autoptr(GPtrArray) all = sort_by_price(dear, ranking, ranking->len);
    const char *why_none = dear->knows_jobs ? "as no recent job can run there." : "as no jobs are known.";
    for (guint i = 0; i < MIN(all->len, PRICES_SHOWN); i++) {
        const LikePriced *like = all->pdata[i];
        Phrase others = phrase_printf(" and %s", counted(like->names->len - 1, "other slot").text);
        print_heading("ScarcityPrice is %.6g on %s%s, %s", like->price, (const char *)like->names->pdata[0],
                      like->names->len > 1 ? others.text : "",
                      like->parts->len > 0 ? "for these jobs:" : why_none);
        if (like->parts->len > 0)
            print_parts(like->parts);
    }
    if (all->len > PRICES_SHOWN)
        print_prose(STYLE_PLAIN, "%s", "");
    print_rest(all->len, PRICES_SHOWN, "price");
}

static void print_part_json(Json *json, const PricePart *part)
{
    const Shape *shape = part->shape;
    json_begin_object(json, NULL);
    json_real(json, "adds", part->load);
    json_string(json, "like_job", latest_job(shape).text);
    json_string(json, "submitter", expr_literal(shape->submitter).string);
    json_real(json, "cpus", shape->size.cpus);
    json_real(json, "memory", shape->size.memory);
    json_real(json, "gpus", shape->size.gpus);
    json_real(json, "demand", part->demand);
    json_real(json, "capacity", shape->capacity);
    json_integer(json, "machines", shape->machines);
    json_end_object(json);
}

void dear_machines_print_json(DearMachines *dear, const GArray *ranking, size_t shown, Json *json)
{
    g_autoptr(GPtrArray) all = sort_by_price(dear, ranking, shown);
    json_begin_array(json, "scarcity");
    for (guint i = 0; i < all->len; i++) {
        const LikePriced *like = all->pdata[i];
        json_begin_object(json, NULL);
        json_real(json, "price", like->price);
        json_begin_array(json, "slots");
        for (guint name = 0; name < like->names->len; name++)
            json_string(json, NULL, like->names->pdata[name]);
        json_end_array(json);
        json_begin_array(json, "jobs");
        for (guint part = 0; part < like->parts->len; part++)
            print_part_json(json, &g_array_index(like->parts, PricePart, part));
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}
