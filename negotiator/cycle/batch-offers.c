#include "negotiator/cycle/batch-offers.h"

#include "negotiator/pool/classes.h"
#include "negotiator/pool/hash.h"

enum {
    MAX_OFFERS = 50000,
    WORK_PER_LOOKUP = 50,
};

/* Each job has these numbers, and then its cut. */
enum {
    AT_COST, /* NAN if it gets no offer */
    AT_RANK,
    AT_CUT,
};

struct SlotOffers {
    uint64_t key;
    uint32_t cut_count;
    double numbers[];
};

struct OfferTable {
    Batch *batch;
    const GPtrArray *jobs;
    GPtrArray *read_names; /* of const Name: what the jobs read of slots. NULL stands for anything */
    References refs;
    GHashTable *rows; /* of SlotOffers */
};

OfferTable *offer_table_new(Batch *batch, const GPtrArray *jobs)
{
    OfferTable *table = g_new(OfferTable, 1);
    *table = (OfferTable){batch, jobs, g_ptr_array_new(),
                          .rows = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    References *refs = &table->refs;
    for (guint i = 0; i < jobs->len; i++) {
        references_start(refs, ((const Job *)jobs->pdata[i])->ad);
        references_add_attribute(refs, NAME("Requirements"), FOLLOW_PLAIN);
        references_add_attribute(refs, NAME("Rank"), FOLLOW_PLAIN);
        for (const TargetRef *target = refs->targets; target < refs->targets + refs->target_count; target++)
            if (g_hash_table_add(seen, (void *)target->name))
                g_ptr_array_add(table->read_names,
                                target->name != NULL ? (void *)name_ref(target->name) : NULL);
    }
    return table;
}

void offer_table_free(OfferTable *table)
{
    for (guint i = 0; i < table->read_names->len; i++)
        name_unref(table->read_names->pdata[i]);
    g_ptr_array_unref(table->read_names);
    references_clear(&table->refs);
    g_hash_table_unref(table->rows);
    g_free(table);
}

/* A sum, since the order of the lookups follows that of the ad. */
static uint64_t slot_key(OfferTable *table, const Slot *slot)
{
    References *refs = &table->refs;
    const ResourceList *resources = slot->slot_class->resources;
    references_start(refs, slot->ad);
    references_add_attribute(refs, NAME("Requirements"), FOLLOW_PLAIN);
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++) {
        references_add_attribute(refs, resources->items[i].name, FOLLOW_PLAIN);
        references_add_attribute(refs, resources->items[i].consumption, FOLLOW_PLAIN);
    }
    for (guint i = 0; i < table->read_names->len; i++) {
        if (table->read_names->pdata[i] != NULL)
            references_add_attribute(refs, table->read_names->pdata[i], FOLLOW_PLAIN);
        else
            references_add_all(refs, FOLLOW_PLAIN);
    }
    uint64_t key = (uint64_t)value_real(slot->weight).integer;
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++)
        key = hash_step(key, g_str_hash(resources->items[i].name->key->text));
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++)
        if (lookup->expr != NULL)
            key += hash_step(g_str_hash(lookup->name->key->text), expr_hash(lookup->expr));
    table->batch->work -= (double)WORK_PER_LOOKUP * refs->lookup_count;
    return key;
}

static SlotOffers *evaluate_row(const OfferTable *table, const Slot *slot)
{
    Cycle *cycle = table->batch->cycle;
    const ResourceList *resources = slot->slot_class->resources;
    uint32_t cut_count = resources != NULL ? MIN(resources->count, MAX_SLOT_RESOURCES) : 0;
    SlotOffers *offers =
        g_malloc0(sizeof(SlotOffers) + sizeof(double) * table->jobs->len * (AT_CUT + cut_count));
    offers->cut_count = cut_count;
    for (guint job = 0; job < table->jobs->len; job++) {
        double *numbers = &offers->numbers[job * (AT_CUT + cut_count)];
        Offer offer;
        bool fits = matcher_consider(cycle->matcher, table->jobs->pdata[job], slot, &offer) == REFUSAL_NONE;
        numbers[AT_COST] = fits ? offer.cost : NAN;
        numbers[AT_RANK] = offer.ranks[RANK_JOB];
        for (uint32_t i = 0; fits && i < cut_count; i++)
            numbers[AT_CUT + i] = offer.cut[i].amount;
    }
    evaluator_reset(pool_evaluator(cycle->context.pool));
    table->batch->work -= (double)WORK_PER_OFFER * table->jobs->len;
    return offers;
}

const SlotOffers *offer_table_row(OfferTable *table, const Slot *slot)
{
    uint64_t key = slot_key(table, slot);
    SlotOffers *offers = g_hash_table_lookup(table->rows, &key);
    if (offers == NULL && g_hash_table_size(table->rows) * table->jobs->len < MAX_OFFERS) {
        offers = evaluate_row(table, slot);
        offers->key = key;
        g_hash_table_add(table->rows, offers);
    }
    return offers;
}

bool slot_offers_get(const SlotOffers *offers, uint32_t job, const Slot *slot, Offer *offer)
{
    const double *numbers = &offers->numbers[job * (AT_CUT + offers->cut_count)];
    offer->slot = slot;
    offer->merged = (Victims){0};
    offer->kind = OFFER_FREE;
    offer->cost = numbers[AT_COST];
    offer->ranks[RANK_JOB] = numbers[AT_RANK];
    offer->cut_count = offers->cut_count;
    for (uint32_t i = 0; i < offers->cut_count; i++)
        offer->cut[i] = (Portion){slot->slot_class->resources->items[i].name, numbers[AT_CUT + i]};
    return !isnan(offer->cost);
}
