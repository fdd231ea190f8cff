/* Machines of one kind and size have one price, so pricing costs a step for each machine, and then one for
 * each such group and shape. */
#include "negotiator/rules/scarcity.h"

#include "config/range.h"
#include "negotiator/pool/classes.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/demand-sample.h"
#include "negotiator/rules/support.h"

#include <math.h>

/* Below what a pre-job rank gives for being free, and in steps that survive being added to that. */
static const double HIGHEST_PRICE = 999999, STEPS_IN_ONE = 1e6;

typedef struct {
    double half_life;
    bool is_off;
} ScarcitySettings;

typedef struct {
    uint32_t kind;
    RoughSize size;
    bool partitionable;
    uint32_t count;
    double price;
} PriceGroup;

struct Scarcity {
    const RuleContext *context;
    Demand *demand;
    DemandSample *sample;
    GPtrArray *groups;
    const PriceGroup **group_of; /* by Slot.index; NULL for one that is no machine */
};

static bool configure(const Config *config, MatchPolicy *match, void **data, GError **error)
{
    ScarcitySettings settings = {0};
    if (!config_get_at_least(config, "SCARCITY_HALFLIFE", 1, &settings.half_life, error))
        return false;
    settings.half_life = lesser(settings.half_life, INT32_MAX);
    g_ptr_array_add(match->slot_variables, (void *)name_ref(NAME("ScarcityPrice")));
    *data = g_memdup2(&settings, sizeof settings);
    return true;
}

static ScarcitySettings *settings_of(const Policy *policy)
{
    return policy->rules[RULE_INDEX_scarcity].data;
}

void scarcity_turn_off(Policy *policy)
{
    settings_of(policy)->is_off = true;
}

bool scarcity_is_read(const Pool *pool)
{
    return pool_reads_variable(pool, NAME("ScarcityPrice"));
}

static guint group_hash(gconstpointer key)
{
    const PriceGroup *group = key;
    uint64_t hash =
        hash_step(hash_step(group->kind, (uint64_t)group->size.cpus), (uint64_t)group->size.memory);
    return (guint)hash_step(hash, (uint64_t)group->size.gpus);
}

static gboolean group_equal(gconstpointer left, gconstpointer right)
{
    const PriceGroup *a = left, *b = right;
    return a->kind == b->kind && a->partitionable == b->partitionable && rough_size_equal(a->size, b->size);
}

static void group_machines(Scarcity *scarcity)
{
    const MachineKinds *kinds = scarcity->demand->kinds;
    scarcity->groups = context_list(scarcity->context, g_free);
    scarcity->group_of =
        context_new0(scarcity->context, const PriceGroup *, pool_slots(scarcity->context->pool)->len);
    g_autoptr(GHashTable) known = g_hash_table_new(group_hash, group_equal);
    PriceGroup *latest[MAX_KINDS] = {0};
    for (const SortedMachine *machine = kinds->machines; machine < kinds->machines + kinds->machine_count;
         machine++) {
        const PriceGroup key = {.kind = machine->kind, machine->size, machine->slot->partitionable};
        PriceGroup *group = latest[key.kind];
        if (group == NULL || !group_equal(group, &key))
            group = g_hash_table_lookup(known, &key);
        if (group == NULL) {
            g_ptr_array_add(scarcity->groups, group = g_memdup2(&key, sizeof key));
            g_hash_table_add(known, group);
        }
        group->count++;
        scarcity->group_of[machine->slot->index] = latest[key.kind] = group;
    }
}

static bool can_run(const PriceGroup *group, const Shape *shape)
{
    return (shape->kinds & kind_bit(group->kind)) != 0 && rough_size_within(shape->size, group->size);
}

/* On one empty machine that can run it. */
static double copies(const PriceGroup *group, RoughSize job)
{
    double most = group->partitionable ? group->size.cpus / job.cpus : 1;
    most = job.memory > 0 ? lesser(most, group->size.memory / job.memory) : most;
    return (double)(int64_t)(job.gpus > 0 ? lesser(most, group->size.gpus / job.gpus) : most);
}

/* The groups are in no stated order, so only whole numbers are added up over them. */
static void set_prices(const Scarcity *scarcity)
{
    PriceGroup **groups = (PriceGroup **)scarcity->groups->pdata;
    guint count = scarcity->groups->len;
    g_autofree PriceGroup **able = g_new(PriceGroup *, count);
    for (guint place = 0; place < scarcity->demand->shapes->len; place++) {
        Shape *shape = demand_shape(scarcity->demand, place);
        guint able_count = 0;
        for (guint i = 0; i < count; i++) {
            if (!can_run(groups[i], shape))
                continue;
            able[able_count++] = groups[i];
            shape->capacity += groups[i]->count * copies(groups[i], shape->size);
            shape->machines += groups[i]->count;
        }
        double load = able_count > 0 ? demand_of(scarcity->demand, shape) / shape->capacity : 0;
        for (guint i = 0; i < able_count; i++)
            able[i]->price += load;
    }
    for (guint i = 0; i < count; i++)
        groups[i]->price = round(lesser(groups[i]->price, HIGHEST_PRICE) * STEPS_IN_ONE) / STEPS_IN_ONE;
}

static const Ad *note_of(const GPtrArray *notes)
{
    return notes != NULL && notes->len > 0 ? notes->pdata[notes->len - 1] : NULL;
}

Scarcity *scarcity_new(const RuleContext *context, const GPtrArray *notes)
{
    Scarcity *scarcity = context_new0(context, Scarcity, 1);
    scarcity->context = context;
    scarcity->demand = demand_new(context, note_of(notes), settings_of(context->policy)->half_life);
    scarcity->sample = demand_sample_new(context, scarcity->demand);
    group_machines(scarcity);
    set_prices(scarcity);
    return scarcity;
}

static const PriceGroup *find_group(Scarcity *scarcity, const Slot *slot)
{
    if (!slot->dynamic)
        return scarcity->group_of[slot->index];
    const SortedMachine *parent = machine_kinds_parent(scarcity->demand->kinds, scarcity->context, slot);
    return parent != NULL ? scarcity->group_of[parent->slot->index] : NULL;
}

double scarcity_price(Scarcity *scarcity, const Slot *slot)
{
    const PriceGroup *group = find_group(scarcity, slot);
    return group != NULL ? group->price : 0;
}

static int compare_parts(const void *left, const void *right)
{
    const PricePart *a = left, *b = right;
    if (a->is_everywhere != b->is_everywhere)
        return a->is_everywhere ? 1 : -1;
    return (a->load < b->load) - (a->load > b->load);
}

GArray *scarcity_price_parts(Scarcity *scarcity, const Slot *slot)
{
    const PriceGroup *group = find_group(scarcity, slot);
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(PricePart));
    for (guint place = 0; group != NULL && place < scarcity->demand->shapes->len; place++) {
        const Shape *shape = demand_shape(scarcity->demand, place);
        if (!can_run(group, shape))
            continue;
        double demand = demand_of(scarcity->demand, shape);
        const PricePart part = {shape, demand, demand / shape->capacity,
                                shape->machines == scarcity->demand->kinds->machine_count};
        g_array_append_val(parts, part);
    }
    g_array_sort(parts, compare_parts);
    return parts;
}

/* What the last cycle that learned has left with the pool. */
typedef struct {
    const Ad *note; /* that it wrote; NULL until it has finished */
    uint64_t edits;
    double prices[]; /* by Slot.index, for those that offer */
} KeptPrices;

static void kept_prices_free(void *kept)
{
    g_clear_pointer(&((KeptPrices *)kept)->note, ad_unref);
    g_free(kept);
}

static const KeptPrices *keep_prices(Scarcity *scarcity)
{
    Pool *pool = scarcity->context->pool;
    KeptPrices *kept = g_malloc0(sizeof *kept + pool_slots(pool)->len * sizeof(double));
    kept->edits = pool_edits(pool);
    const GPtrArray *offering = pool_classes(pool)->offering;
    for (guint i = 0; i < offering->len; i++)
        kept->prices[((const Slot *)offering->pdata[i])->index] =
            scarcity_price(scarcity, offering->pdata[i]);
    return pool_keep(pool, KEPT_PRICES, kept, kept_prices_free);
}

static void give_prices(const RuleContext *context, const KeptPrices *kept)
{
    const GPtrArray *offering = pool_classes(context->pool)->offering;
    for (guint i = 0; i < offering->len; i++) {
        const Slot *slot = offering->pdata[i];
        matcher_set(context->matcher, slot, NAME("ScarcityPrice"), value_real(kept->prices[slot->index]));
    }
}

typedef struct {
    const Ad *note;     /* from earlier cycles */
    Scarcity *scarcity; /* NULL if this one learns nothing, and passes that on */
} ScarcityState;

/* A cycle with no idle job, or on the very pool of the last, has nothing new to learn. For a while it leaves
 * its seconds to a later one. A job's Rank may be all that reads prices, so learning goes on for a half-life
 * after the last such job. */
static void *begin(const RuleContext *context, const void *data, const GPtrArray *notes)
{
    const ScarcitySettings *settings = data;
    const Ad *note = note_of(notes);
    bool is_read = scarcity_is_read(context->pool);
    bool was_read = note != NULL && demand_unread(note, context->now) <= settings->half_life;
    if (settings->is_off || !(is_read || was_read))
        return NULL;
    ScarcityState *state = context_new0(context, ScarcityState, 1);
    state->note = note;
    bool is_recent =
        note != NULL && demand_age(note, context->now) < lesser(LONGEST_STEP, settings->half_life / 10);
    if (is_recent && pool_classes(context->pool)->of_jobs->len == 0)
        return state;
    const KeptPrices *kept = pool_kept(context->pool, KEPT_PRICES);
    if (!is_recent || kept == NULL || kept->note != note || kept->edits != pool_edits(context->pool)) {
        state->scarcity = scarcity_new(context, notes);
        if (is_read)
            state->scarcity->demand->unread = 0;
        kept = keep_prices(state->scarcity);
    }
    if (is_read)
        give_prices(context, kept);
    return state;
}

static Concern concern(G_GNUC_UNUSED void *state, G_GNUC_UNUSED const Job *job)
{
    return CONCERN_NONE;
}

static const Ad *write_note(const Scarcity *scarcity)
{
    demand_sample_count_starts(scarcity->sample);
    AdBuilder *note = ledger_note_new(rule_scarcity.name, "demand");
    demand_save(scarcity->demand, note);
    KeptPrices *kept = pool_kept(scarcity->context->pool, KEPT_PRICES);
    g_assert(kept->note == NULL);
    return kept->note = ad_builder_end(note);
}

static int64_t finish(void *data, GPtrArray *notes)
{
    const ScarcityState *state = data;
    g_ptr_array_add(notes,
                    (void *)ad_ref(state->scarcity != NULL ? write_note(state->scarcity) : state->note));
    return 0;
}

const Rule rule_scarcity = {
    .name = "scarcity",
    .configure = configure,
    .free_settings = g_free,
    .begin = begin,
    .concern = concern,
    .finish = finish,
};
