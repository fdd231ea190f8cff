#include "negotiator/cycle/sample-offers.h"

#include "negotiator/match/fit.h"
#include "negotiator/match/least-amounts.h"
#include "negotiator/pool/classes.h"

enum {
    SLOTS_PER_SEARCH = 16, /* about as many are looked at in the time of one search */
    FIRST_CREDIT = 256,
};

static bool costs_requested_cpus(const MatchPolicy *policy, const SlotClass *slot_class)
{
    const Ad *ad = slot_class->signature->ad;
    const Name *weighing = weighing_attribute(policy, ad);
    const ResourceList *resources = slot_class->resources;
    if (slot_class->occupied || resources == NULL || weighing == NULL || !name_equal(weighing, NAME("Cpus")))
        return false;
    for (const Resource *resource = resources->items; resource < resources->items + resources->count;
         resource++)
        if (name_equal(resource->name, weighing))
            return cuts_as_usual(resource, ad);
    return false;
}

/* The first measure in which they differ decides, starting from this one. */
static bool is_roomier(const Amounts *a, const Amounts *b, Measure first)
{
    for (Measure step = 0; step < MEASURE_COUNT; step++) {
        Measure measure = (first + step) % MEASURE_COUNT;
        if (a->of[measure] != b->of[measure])
            return a->of[measure] > b->of[measure];
    }
    return false;
}

static void consider(SampleOffers *samples, Matcher *matcher, const Slot *slot)
{
    const Amounts amounts = slot_most_amounts(matcher, slot);
    for (Measure measure = 0; amounts.of[MEASURE_CPUS] >= 1 && measure < MEASURE_COUNT; measure++) {
        if (samples->roomiest[measure].slot == NULL ||
            is_roomier(&amounts, &samples->roomiest[measure].amounts, measure)) {
            samples->roomiest[measure].slot = slot;
            samples->roomiest[measure].amounts = amounts;
        }
    }
}

static void look_at_slots(SampleOffers *samples, const Cycle *cycle)
{
    const PoolClasses *classes = pool_classes(cycle->context.pool);
    samples->looked = true;
    /* A cycle has a room unless it is to take no shortcuts. */
    if (cycle->room == NULL || cycle->pslots != NULL || cycle->options.among != NULL)
        return;
    for (guint i = 0; i < classes->of_slots->len; i++)
        if (!costs_requested_cpus(&cycle->policy->match, classes->of_slots->pdata[i]))
            return;
    for (guint i = 0; i < classes->offering->len; i++)
        consider(samples, cycle->matcher, classes->offering->pdata[i]);
    samples->matches_made = cycle->log.matches_made;
    samples->credit = FIRST_CREDIT;
}

/* NULL if none is large enough. */
static const Slot *roomy_slot(SampleOffers *samples, const Cycle *cycle, const Job *job)
{
    while (samples->matches_made > cycle->log.matches_made)
        consider(samples, cycle->matcher,
                 g_array_index(cycle->log.matches, Match, --samples->matches_made).slot);
    const Amounts *least = job_least_amounts(cycle->context.pool, job->autocluster);
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (amounts_within(least, &samples->roomiest[measure].amounts))
            return samples->roomiest[measure].slot;
    return NULL;
}

/* A rule's reason is about the best offer's own slot, and so is the choice between two rules. */
static bool needs_best_offer(const JobSearch *search)
{
    Cycle *cycle = search->cycle;
    unsigned rules = rules_autocluster(cycle, search->request.job)->check_offer;
    return rules != 0 &&
           (search->ask_rules || cycle->options.explain != EXPLAIN_BY_NAME || __builtin_popcount(rules) > 1 ||
            cycle->rules[__builtin_ctz(rules)].rule->may_raise_cost);
}

static bool try_sample(JobSearch *search, SampleOffers *samples, Offer *offer)
{
    Cycle *cycle = search->cycle;
    const Job *job = search->request.job;
    const Slot *slot = samples->credit > 0 ? roomy_slot(samples, cycle, job) : NULL;
    const Expr *cpus = slot != NULL ? ad_lookup(job->ad, NAME("RequestCpus")) : NULL;
    if (cpus == NULL || expr_traits(cpus) != 0 || needs_best_offer(search))
        return false;
    bool fits = matcher_fit(cycle->matcher, job, slot, offer) == REFUSAL_NONE;
    samples->credit += fits ? 1 : -2;
    return fits && offer->cost <= search->request.max_cost[OFFER_FREE];
}

bool search_find_sample(JobSearch *search, SampleOffers *samples, Offer *offer)
{
    if (try_sample(search, samples, offer))
        return true;
    bool found = search_find(search, offer);
    if (found && !samples->looked &&
        ++samples->searches > pool_classes(search->cycle->context.pool)->offering->len / SLOTS_PER_SEARCH)
        look_at_slots(samples, search->cycle);
    return found;
}
