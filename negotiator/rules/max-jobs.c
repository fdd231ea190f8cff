/* A slot's MaxJobs bounds the number of jobs on it, those of its dynamic slots included. */
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/support.h"

#include <math.h>

typedef struct {
    bool known;
    double limit, running;
    int64_t started;   /* in this cycle, other than by preemption */
    Obstacle *refusal; /* the last one, since every distinct job may be given the same */
} Occupancy;

typedef struct {
    const RuleContext *context;
    Occupancy *slots;
    Bar full; /* to every job */
} MaxJobs;

static void *begin(const RuleContext *context, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const GPtrArray *notes)
{
    if (ad_index_count(pool_slot_index(context->pool), NAME("MaxJobs")) == 0)
        return NULL;
    MaxJobs *state = context_new0(context, MaxJobs, 1);
    *state = (MaxJobs){.context = context,
                       .slots = context_new0(context, Occupancy, pool_slots(context->pool)->len)};
    return state;
}

static Concern concern(G_GNUC_UNUSED void *state, G_GNUC_UNUSED const Job *job)
{
    return CONCERN_OFFER | CONCERN_RECORD | CONCERN_SPARE;
}

static Occupancy *occupancy_of(const MaxJobs *state, const Slot *slot)
{
    Occupancy *occupancy = &state->slots[slot->index];
    if (occupancy->known)
        return occupancy;
    Evaluator *evaluator = state->context->evaluator;
    occupancy->known = true;
    occupancy->limit = ad_number(evaluator, slot->ad, NAME("MaxJobs"), INFINITY);
    if (slot->partitionable && isfinite(occupancy->limit)) {
        g_autoptr(GArray) jobs = running_jobs_within(state->context->pool, evaluator, slot);
        occupancy->running = fmax(jobs->len, ad_number(evaluator, slot->ad, NAME("NumDynamicSlots"), 0));
    }
    return occupancy;
}

static double job_count(const Occupancy *occupancy)
{
    return occupancy->running + (double)occupancy->started;
}

static bool has_a_place(const Occupancy *occupancy, uint32_t victims)
{
    return job_count(occupancy) - victims + 1 <= occupancy->limit && occupancy->limit >= 1;
}

static double spare(void *state, const Slot *slot, G_GNUC_UNUSED const Name *resource)
{
    return has_a_place(occupancy_of(state, slot), 0) ? INFINITY : -1;
}

static const Obstacle *refusal_of(const MaxJobs *state, const Slot *slot, Occupancy *occupancy)
{
    double jobs = job_count(occupancy);
    if (occupancy->refusal == NULL || occupancy->refusal->used != jobs) {
        Obstacle *why = occupancy->refusal = context_new0(state->context, Obstacle, 1);
        obstacle_fill(why, slot->name, jobs, occupancy->limit, 1, "%s has %g job%s, and its MaxJobs is %g",
                      slot->name, COUNTED(jobs), occupancy->limit);
        why->text = context_own(state->context, g_strdup(why->text), g_free);
    }
    return occupancy->refusal;
}

static Admission admit_offer(void *data, G_GNUC_UNUSED const Job *job, Offer *offer, Obstacle *why)
{
    MaxJobs *state = data;
    Occupancy *occupancy = occupancy_of(state, offer->slot);
    if (has_a_place(occupancy, offer_victims(offer).count))
        return ADMIT_YES;
    if (why != NULL)
        *why = *refusal_of(state, offer->slot, occupancy);
    matcher_bar(state->context->matcher, &state->full, offer);
    return ADMIT_NEVER;
}

static double places(void *data, const Job *job, const GArray *rooms)
{
    const MaxJobs *state = data;
    Size size = job_size(state->context->evaluator, job);
    double total = 0;
    for (guint i = 0; i < rooms->len; i++) {
        const SlotRoom *room = &g_array_index(rooms, SlotRoom, i);
        const Occupancy *occupancy = occupancy_of(state, room->slot);
        double left = floor(occupancy->limit - occupancy->running - (double)occupancy->started);
        total += fmin(room_copies(room, size), room->slot->occupant == NULL ? fmax(0, left) : INFINITY);
    }
    return total;
}

static void add_bars(void *state, Request *request)
{
    request_add_bar(request, &((MaxJobs *)state)->full);
}

static void record(void *state, Match *match)
{
    ((MaxJobs *)state)->slots[match->slot->index].started += match->kind == OFFER_FREE;
}

static void take_back(void *state, const Match *match)
{
    ((MaxJobs *)state)->slots[match->slot->index].started -= match->kind == OFFER_FREE;
    g_assert(((MaxJobs *)state)->slots[match->slot->index].started >= 0);
}

const Rule rule_max_jobs = {
    .name = "max-jobs",
    .begin = begin,
    .concern = concern,
    .admit_offer = admit_offer,
    .places = places,
    .spare = spare,
    .add_bars = add_bars,
    .record = record,
    .take_back = take_back,
};
