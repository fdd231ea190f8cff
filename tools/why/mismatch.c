#include "tools/why/mismatch.h"

#include "negotiator/match/emptied.h"
#include "tools/output/words.h"

#include <math.h>

static Misfit shortfall(Matcher *matcher, Evaluator *evaluator, const Offer *offer)
{
    const Portion *last = offer->cut_count > 0 ? &offer->cut[offer->cut_count - 1] : NULL;
    /* A request that is no amount, or a slot with too many resources: the slot has nothing to offer. */
    if (last == NULL || !(last->amount >= 0))
        return (Misfit){.kind = MISFIT_SLOT_REFUSES};
    Misfit misfit = {.kind = MISFIT_AMOUNT, .resource = last->name, .needed = last->amount};
    Scope slot = matcher_slot_scope(matcher, offer->slot);
    value_to_number(evaluate_attribute(evaluator, last->name, &slot, NULL), &misfit.left);
    return misfit;
}

Misfit misfit_find(Matcher *matcher, Evaluator *evaluator, const Job *job, const Slot *slot)
{
    Offer offer;
    switch (matcher_consider(matcher, job, slot, &offer)) {
    case REFUSAL_NOT_CANDIDATE:
        return (Misfit){.kind = slot->candidate                         ? MISFIT_TAKEN
                                : slot_closure(evaluator, slot) == NULL ? MISFIT_OCCUPIED
                                                                        : MISFIT_CLOSED};
    case REFUSAL_CUT:
        return shortfall(matcher, evaluator, &offer);
    case REFUSAL_JOB_REQUIREMENTS:
        return (Misfit){.kind = MISFIT_JOB_REFUSES};
    case REFUSAL_SLOT_REQUIREMENTS:
        if (slot_closure(evaluator, slot) != NULL)
            return (Misfit){.kind = MISFIT_CLOSED};
        return (Misfit){.kind = slot->occupant != NULL ? MISFIT_OCCUPIED : MISFIT_SLOT_REFUSES};
    case REFUSAL_OCCUPIED:
        return (Misfit){.kind = MISFIT_OCCUPIED};
    default:
        return (Misfit){.kind = MISFIT_NONE};
    }
}

bool misfit_is_nearer(const Misfit *a, const Misfit *b)
{
    return a->kind == MISFIT_AMOUNT && b->kind == MISFIT_AMOUNT && a->left * b->needed > b->left * a->needed;
}

const char *misfit_name(MisfitKind kind)
{
    static const char *const names[] = {
        [MISFIT_CLOSED] = "closed",
        [MISFIT_TAKEN] = "taken",
        [MISFIT_AMOUNT] = "too-little",
        [MISFIT_JOB_REFUSES] = "job-requirements",
        [MISFIT_SLOT_REFUSES] = "slot-requirements",
        [MISFIT_OCCUPIED] = "occupied",
        [MISFIT_NONE] = "fits",
    };
    return names[kind];
}

void misfit_describe(const Misfit *misfit, const char *job, GString *out)
{
    static const char *const phrases[][2] = {
        [MISFIT_CLOSED] = {"the slot was closed to", ""},
        [MISFIT_TAKEN] = {"the slot was taken before", ""},
        [MISFIT_JOB_REFUSES] = {"the Requirements of", " refuse the slot"},
        [MISFIT_SLOT_REFUSES] = {"the slot's Requirements refuse", ""},
        [MISFIT_OCCUPIED] = {"the slot was in use, and", " may not preempt there"},
        [MISFIT_NONE] = {"the slot fitted", " too"},
    };
    if (misfit->kind == MISFIT_AMOUNT)
        g_string_append_printf(out, "the %s %s left on the slot was too little for job %s, which needs %s",
                               amount(misfit->left).text, misfit->resource->text, job,
                               amount(misfit->needed).text);
    else
        g_string_append_printf(out, "%s job %s%s", phrases[misfit->kind][0], job, phrases[misfit->kind][1]);
}

const Ad *scope_freeze(Scope scope)
{
    AdBuilder *builder = ad_builder_new(scope.ad);
    for (size_t i = scope.override_count; i-- > 0;)
        ad_builder_set(builder, scope.overrides[i].name, scope.overrides[i].value);
    return ad_builder_end(builder);
}
