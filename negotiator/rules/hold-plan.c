/* Room is not all that a job needs of a machine. What else keeps it off is of two kinds: the other jobs
 * there, as under MaxJobs or by the threads that they have, and the machine itself. A hold outwaits the first
 * kind, and is not made for the second. */
#include "negotiator/rules/hold-plan.h"

#include "negotiator/match/emptied.h"
#include "negotiator/match/fit.h"
#include "negotiator/rules/affinity.h"
#include "negotiator/rules/support.h"

#include <math.h>

struct HoldPlanner {
    const RuleContext *context;
    GHashTable *emptied; /* ads, by slot */
    FitTester *tester;
};

HoldPlanner *planner_new(const RuleContext *context)
{
    HoldPlanner *planner = context_new0(context, HoldPlanner, 1);
    *planner = (HoldPlanner){
        context, context_table(context, NULL, NULL, NULL, (GDestroyNotify)ad_unref),
        context_own(context, fit_tester_new(context->evaluator, false), (GDestroyNotify)fit_tester_free)};
    return planner;
}

void hold_free(void *data)
{
    SlotHold *hold = data;
    g_array_unref(hold->resources);
    g_free(hold);
}

typedef struct {
    const RuleContext *context;
    const Slot *slot;
    GPtrArray *ads; /* made when needed */
} ChildSlots;

static const GPtrArray *list_children(G_GNUC_UNUSED const Ad *slot, void *data)
{
    ChildSlots *children = data;
    if (children->ads != NULL)
        return children->ads;
    children->ads = g_ptr_array_new();
    g_autoptr(GArray) jobs =
        running_jobs_within(children->context->pool, children->context->evaluator, children->slot);
    for (guint i = 0; i < jobs->len; i++)
        if (g_array_index(jobs, RunningJob, i).slot != children->slot)
            g_ptr_array_add(children->ads, (void *)g_array_index(jobs, RunningJob, i).slot->ad);
    return children->ads;
}

/* Borrowed. Gangs that fail try the same slots again and again. */
static const Ad *emptied_ad(HoldPlanner *planner, const Slot *slot)
{
    const Ad *emptied = g_hash_table_lookup(planner->emptied, slot);
    if (emptied != NULL)
        return emptied;
    ChildSlots children = {.context = planner->context, .slot = slot};
    emptied = slot_emptied(planner->context->evaluator, slot->ad, list_children, &children);
    g_clear_pointer(&children.ads, g_ptr_array_unref);
    g_hash_table_insert(planner->emptied, (void *)slot, (void *)emptied);
    return emptied;
}

static double emptied_weight(const HoldPlanner *planner, const Slot *slot, const Ad *emptied)
{
    const MatchPolicy *policy = &planner->context->policy->match;
    return slot->partitionable
               ? slot_weight(policy, planner->context->evaluator, &(Scope){.ad = emptied}, true)
               : slot->weight;
}

bool job_needs_machine_to_itself(Evaluator *evaluator, const Job *job)
{
    return job_attribute(job->ad, NAME("AntiAffinity")) != NULL ||
           g_ascii_strcasecmp(ad_string(evaluator, job->ad, NAME("CpuPlacement"), "any"), "any") != 0;
}

bool hold_has_room(const SlotHold *hold)
{
    for (guint i = 0; i < hold->resources->len; i++) {
        const HeldResource *resource = &g_array_index(hold->resources, HeldResource, i);
        if (resource->free < hold_least_jobs(hold) * resource->each - TOLERANCE)
            return false;
    }
    return hold->slot->occupant == NULL && hold->slot->candidate;
}

/* As cycle_places_on(). The partner that a gang's member asks for may be another member. */
static uint32_t places_for(const RuleContext *context, const SlotHold *hold, Offer *offer, const Ad *emptied)
{
    Affinity *affinity = hold->reservation->is_gang ? cycle_rule_state(context->cycle, &rule_affinity) : NULL;
    if (affinity != NULL)
        affinity_waive(affinity, true);
    uint32_t places =
        cycle_places_on(context->cycle, &rule_reservations, hold->run->jobs[0], offer, emptied, hold->jobs);
    if (affinity != NULL)
        affinity_waive(affinity, false);
    return places;
}

bool hold_is_usable(const RuleContext *context, const SlotHold *hold)
{
    Offer offer;
    return matcher_fit(context->matcher, hold->run->jobs[0], hold->slot, &offer) == REFUSAL_NONE &&
           places_for(context, hold, &offer, NULL) >= hold_least_jobs(hold);
}

/* The cut that the tester has just made. */
static void fill_offer(const HoldPlanner *planner, const Slot *slot, Offer *offer)
{
    *offer = (Offer){.slot = slot, .kind = OFFER_FREE};
    for (guint i = 0; i < planner->tester->resources->count; i++) {
        Portion part = {planner->tester->resources->items[i].name, 0};
        value_to_number(planner->tester->steps[i].wanted, &part.amount);
        offer->cut[offer->cut_count++] = part;
    }
}

/* The fractions of the emptied slot that one job takes. */
typedef struct {
    double largest, of_cpus;
} Fractions;

static Fractions list_resources(const HoldPlanner *planner, const Offer *offer, SlotHold *hold)
{
    Fractions fractions = {0, 1};
    g_array_set_size(hold->resources, 0);
    for (guint i = 0; i < offer->cut_count; i++) {
        const Resource *resource = &planner->tester->resources->items[i];
        HeldResource held = {resource->name, resource->request, offer->cut[i].amount,
                             ad_number(planner->context->evaluator, hold->slot->ad, resource->name, 0)};
        double total = 0;
        value_to_number(planner->tester->steps[i].offered, &total);
        if (held.each <= 0)
            continue;
        g_array_append_val(hold->resources, held);
        fractions.largest = fmax(fractions.largest, held.each / total);
        if (name_equal(resource->name, NAME("Cpus")))
            fractions.of_cpus = held.each / total;
    }
    return fractions;
}

/* `each` is the weight of one job. */
static uint32_t jobs_to_hold(const HoldRequest *request, const SlotHold *hold, Fractions fractions,
                             double each)
{
    double jobs = fmin(request->jobs, floor(1 / fractions.largest + TOLERANCE));
    if (request->reservation->is_gang)
        return (uint32_t)jobs;
    jobs = fmin(jobs, floor(request->room / each + TOLERANCE));
    for (guint i = 0; i < hold->resources->len; i++) {
        const HeldResource *resource = &g_array_index(hold->resources, HeldResource, i);
        jobs = fmin(jobs, floor(resource->free / resource->each + TOLERANCE) + 1);
    }
    return (uint32_t)fmax(1, jobs);
}

SlotHold *hold_plan(HoldPlanner *planner, const HoldRequest *request, const Slot *slot)
{
    const RuleContext *context = planner->context;
    const Job *job = request->run->jobs[0];
    const Ad *emptied = emptied_ad(planner, slot);
    const Scope scope = matcher_job_scope(context->matcher, job);
    if (!fit_tester_fits(planner->tester, &scope, emptied))
        return NULL;

    Offer offer;
    fill_offer(planner, slot, &offer);
    SlotHold *hold = g_new(SlotHold, 1);
    *hold = (SlotHold){
        .reservation = request->reservation, .slot = slot, .run = request->run, .debt = request->debt};
    hold->resources = g_array_sized_new(FALSE, FALSE, sizeof(HeldResource), offer.cut_count);
    Fractions fractions = list_resources(planner, &offer, hold);
    bool is_cut = fractions.largest > 0 && !context->policy->match.whole_slots;
    bool is_gang = hold->reservation->is_gang;
    bool packs =
        is_cut && (is_gang ? job_attribute(job->ad, NAME("AntiAffinity")) == NULL
                           : hold->debt != NULL && !job_needs_machine_to_itself(context->evaluator, job));
    double weight = emptied_weight(planner, slot, emptied);
    hold->first_jobs = hold->jobs =
        packs ? jobs_to_hold(request, hold, fractions, weight * fractions.largest) : 1;

    /* A machine that is still emptying is not given up for a refusal that may pass, such as a start limit's.
     */
    if (request->earlier == NULL || (packs && is_gang) || hold_has_room(hold)) {
        offer.cut_count = is_cut ? offer.cut_count : 0;
        hold->jobs = places_for(context, hold, &offer, emptied);
        /* A rule may have raised the cut. */
        if (is_cut && hold->jobs > 0 && packs) {
            fractions = list_resources(planner, &offer, hold);
            hold->jobs = (uint32_t)fmin(hold->jobs, floor(1 / fractions.largest + TOLERANCE));
        }
        hold->first_jobs = hold->jobs;
    }
    if (hold->jobs == 0) {
        hold_free(hold);
        return NULL;
    }

    hold->needs_empty = !is_cut || job_needs_machine_to_itself(context->evaluator, job);
    if (!hold->needs_empty) {
        hold->needs_empty = hold_has_room(hold) && !hold_is_usable(context, hold);
        hold->contested =
            hold->needs_empty || (request->earlier != NULL &&
                                  ad_boolean(context->evaluator, request->earlier, NAME("Contested"), false));
    }
    hold->whole = hold->needs_empty || hold->contested;
    hold->weight = hold->whole ? weight : weight * fractions.largest * hold->jobs;
    hold->cost = is_cut ? weight * fractions.of_cpus * hold->jobs : weight;
    hold->owed_each = (hold->whole ? weight : hold->cost) / hold->jobs;
    return hold;
}
