/* The evaluator gives up on an expression that is too much work, but only after milliseconds. So that one job
 * cannot spend them on every slot, it is set aside for the cycle once that has happened on several. */
#include "negotiator/match/matcher-private.h"

enum {
    MAX_RUNAWAY_SLOTS = 16
};

static bool runs_away(Evaluator *evaluator, const Closure *closure, const Scope *my, const Scope *target)
{
    for (uint32_t i = 0; i < closure->lookup_count; i++) {
        evaluate_attribute(evaluator, closure->lookups[i].name, my, target);
        if (evaluator_steps(evaluator) > LIMIT_STEPS)
            return true;
    }
    return false;
}

static bool job_is_to_blame(Evaluator *evaluator, const Job *job, const Slot *slot)
{
    const Scope job_scope = {.ad = job->ad};
    const Scope slot_scope = {.ad = slot->ad};
    const SlotFamily *family = slot_entry(slot)->family;
    return runs_away(evaluator, shape_profile(job->shape)->closure, &job_scope, &slot_scope) &&
           (family == NULL || !runs_away(evaluator, family->closure, &slot_scope, NULL));
}

void runaway_note(Matcher *matcher, const Job *job, const Slot *slot)
{
    if (job->shape == NULL)
        return;
    if (matcher->runaways == NULL)
        matcher->runaways = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    Profile *profile = shape_profile(job->shape);
    GPtrArray *slots = g_hash_table_lookup(matcher->runaways, profile);
    if (slots == NULL) {
        slots = g_ptr_array_new();
        g_hash_table_insert(matcher->runaways, profile, slots);
    }
    if (!g_ptr_array_find(slots, slot, NULL) && job_is_to_blame(matcher->evaluator, job, slot))
        g_ptr_array_add(slots, (void *)slot);
}

bool runaway_is_known(const Matcher *matcher, const Job *job)
{
    const GPtrArray *slots =
        job->shape != NULL ? g_hash_table_lookup(matcher->runaways, shape_profile(job->shape)) : NULL;
    return slots != NULL && slots->len >= MAX_RUNAWAY_SLOTS;
}
