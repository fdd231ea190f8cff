/* What the rules would let start on one slot, for a rule that keeps slots for jobs. A slot whose jobs have
 * ended is put to them as an offer to preempt all those jobs, which each rule already knows how to judge. */
#include "negotiator/cycle/cycle-private.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/support.h"

typedef struct {
    Cycle *cycle;
    const Job *job;
    Offer *offer;
    const Ad *emptied;
    GPtrArray *leaving; /* the slots of the jobs that run there; made when needed */
} SlotQuestion;

static Victims leaving_jobs(SlotQuestion *question)
{
    const RuleContext *context = &question->cycle->context;
    if (question->emptied == NULL)
        return (Victims){0};
    if (question->leaving == NULL) {
        g_autoptr(GArray) jobs =
            running_jobs_within(context->pool, context->evaluator, question->offer->slot);
        question->leaving = g_ptr_array_sized_new(jobs->len);
        for (guint i = 0; i < jobs->len; i++)
            g_ptr_array_add(question->leaving, (void *)g_array_index(jobs, RunningJob, i).slot);
    }
    return (Victims){(const Slot *const *)question->leaving->pdata, question->leaving->len};
}

static bool admits_once_empty(SlotQuestion *question, const ActiveRule *active)
{
    Cycle *cycle = question->cycle;
    Offer *offer = question->offer;
    Victims leaving = leaving_jobs(question);
    if (leaving.count == 0)
        return false;
    offer->kind = OFFER_PRIORITY_PREEMPTION;
    if (offer->slot->partitionable)
        offer->merged = leaving;
    /* A rule that raises a cut looks at what is left. */
    for (uint32_t i = 0; active->rule->may_raise_cost && i < offer->cut_count; i++)
        if (matcher_is_candidate(cycle->matcher, offer->slot))
            matcher_set(cycle->matcher, offer->slot, offer->cut[i].name,
                        quantity_value(
                            ad_number(cycle->context.evaluator, question->emptied, offer->cut[i].name, 0)));
    bool admitted = active->rule->admit_offer(active->state, question->job, offer, NULL) == ADMIT_YES;
    offer->kind = OFFER_FREE;
    offer->merged = (Victims){0};
    return admitted;
}

/* Each job that leaves makes at most one more place. */
static double places_under(SlotQuestion *question, const ActiveRule *active, uint32_t most)
{
    if (active->rule->admit_offer(active->state, question->job, question->offer, NULL) != ADMIT_YES &&
        !admits_once_empty(question, active))
        return 0;
    if (most == 1 || active->rule->places == NULL)
        return most;
    g_autoptr(GArray) rooms = g_array_new(FALSE, FALSE, sizeof(SlotRoom));
    g_array_append_vals(rooms, &(SlotRoom){question->offer->slot, .left = {INFINITY, INFINITY}}, 1);
    return lesser(most,
                  active->rule->places(active->state, question->job, rooms) + leaving_jobs(question).count);
}

uint32_t cycle_places_on(Cycle *cycle, const Rule *asker, const Job *job, Offer *offer, const Ad *emptied,
                         uint32_t most)
{
    SlotQuestion question = {cycle, job, offer, emptied, NULL};
    unsigned concerned = rules_autocluster(cycle, job)->check_offer;
    size_t mark = matcher_mark(cycle->matcher);
    for (uint32_t i = 0; i < cycle->rule_count && most > 0; i++)
        if ((concerned >> i & 1) != 0 && cycle->rules[i].rule != asker)
            most = (uint32_t)places_under(&question, &cycle->rules[i], most);
    if (matcher_mark(cycle->matcher) != mark)
        matcher_rollback(cycle->matcher, mark);
    g_clear_pointer(&question.leaving, g_ptr_array_unref);
    return most;
}

bool cycle_closes_slot(const Cycle *cycle, const Rule *asker, const Slot *slot)
{
    for (const ActiveRule *active = cycle->rules; active < cycle->rules + cycle->rule_count; active++)
        if (active->rule != asker && active->rule->spare != NULL &&
            active->rule->spare(active->state, slot, NAME("Cpus")) < 0)
            return true;
    return false;
}
