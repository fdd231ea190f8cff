#include "tools/why/mismatch.h"

#include "negotiator/explain/empty-machines.h"
#include "tools/output/phrases.h"

static Mismatch shortfall(Matcher *matcher, Evaluator *evaluator, const Offer *offer)
{
    const Portion *last = offer->cut_count > 0 ? &offer->cut[offer->cut_count - 1] : NULL;
    /* A request that is no amount, or a slot with too many resources: the slot has nothing to offer. */
    if (last == NULL || !(last->amount >= 0))
        return (Mismatch){.kind = MISMATCH_SLOT_REFUSES};
    Mismatch mismatch = {.kind = MISMATCH_AMOUNT, .resource = last->name, .needed = last->amount};
    Scope slot = matcher_slot_scope(matcher, offer->slot);
    value_to_number(evaluate_attribute(evaluator, last->name, &slot, NULL), &mismatch.left);
    return mismatch;
}

Mismatch mismatch_by_requests(MismatchKind kind, Matcher *matcher, Evaluator *evaluator, const Job *job,
                              const Slot *whole)
{
    const Name *const names[][2] = {{NAME("Cpus"), NAME("RequestCpus")},
                                    {NAME("Memory"), NAME("RequestMemory")},
                                    {NAME("Disk"), NAME("RequestDisk")},
                                    {NAME("GPUs"), NAME("RequestGPUs")}};
    const Scope slot = matcher_slot_scope(matcher, whole);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        Mismatch lack = {.kind = MISMATCH_AMOUNT, .resource = names[i][0]};
        if (value_to_number(evaluate_attribute(evaluator, names[i][0], &slot, NULL), &lack.left) &&
            value_to_number(evaluate_attribute(evaluator, names[i][1], &(Scope){.ad = job->ad}, &slot),
                            &lack.needed) &&
            lack.needed > lack.left + TOLERANCE)
            return lack;
    }
    return (Mismatch){.kind = kind};
}

/* A partitionable slot that is matched whole is not cut, so it is Requirements that find too little left. */
static Mismatch refusal_by(MismatchKind kind, Matcher *matcher, Evaluator *evaluator, const Job *job,
                           const Offer *offer)
{
    return offer->slot->partitionable && offer->cut_count == 0
               ? mismatch_by_requests(kind, matcher, evaluator, job, offer->slot)
               : (Mismatch){.kind = kind};
}

Mismatch mismatch_find(Matcher *matcher, Evaluator *evaluator, const Job *job, const Slot *slot)
{
    Offer offer;
    switch (matcher_consider(matcher, job, slot, &offer)) {
    case REFUSAL_NOT_CANDIDATE:
        return (Mismatch){.kind = slot->candidate                                ? MISMATCH_TAKEN
                                  : slot_closed_because(evaluator, slot) == NULL ? MISMATCH_OCCUPIED
                                                                                 : MISMATCH_CLOSED};
    case REFUSAL_CUT:
        return shortfall(matcher, evaluator, &offer);
    case REFUSAL_JOB_REQUIREMENTS:
        return refusal_by(MISMATCH_JOB_REFUSES, matcher, evaluator, job, &offer);
    case REFUSAL_SLOT_REQUIREMENTS:
        if (slot_closed_because(evaluator, slot) != NULL)
            return (Mismatch){.kind = MISMATCH_CLOSED};
        if (slot->occupant != NULL)
            return (Mismatch){.kind = MISMATCH_OCCUPIED};
        return refusal_by(MISMATCH_SLOT_REFUSES, matcher, evaluator, job, &offer);
    case REFUSAL_OCCUPIED:
        return (Mismatch){.kind = MISMATCH_OCCUPIED};
    default:
        return (Mismatch){.kind = MISMATCH_NONE};
    }
}

bool mismatch_is_nearer(const Mismatch *a, const Mismatch *b)
{
    return a->kind == MISMATCH_AMOUNT && b->kind == MISMATCH_AMOUNT &&
           a->left * b->needed > b->left * a->needed;
}

const char *mismatch_name(MismatchKind kind)
{
    static const char *const names[] = {
        [MISMATCH_CLOSED] = "closed",
        [MISMATCH_TAKEN] = "taken",
        [MISMATCH_AMOUNT] = "too-little",
        [MISMATCH_JOB_REFUSES] = "job-requirements",
        [MISMATCH_SLOT_REFUSES] = "slot-requirements",
        [MISMATCH_OCCUPIED] = "occupied",
        [MISMATCH_NONE] = "fits",
    };
    return names[kind];
}

void mismatch_describe(const Mismatch *mismatch, const char *job, GString *out)
{
    static const char *const phrases[][2] = {
        [MISMATCH_CLOSED] = {"the slot was closed to", ""},
        [MISMATCH_TAKEN] = {"the slot was taken before", ""},
        [MISMATCH_JOB_REFUSES] = {"the Requirements of", " refuse the slot"},
        [MISMATCH_SLOT_REFUSES] = {"the slot's Requirements refuse", ""},
        [MISMATCH_OCCUPIED] = {"the slot was in use, and", " may not preempt there"},
        [MISMATCH_NONE] = {"the slot fitted", " too"},
    };
    if (mismatch->kind == MISMATCH_AMOUNT)
        g_string_append_printf(out, "the %s %s left on the slot was too little for job %s, which needs %s",
                               amount(mismatch->left).text, mismatch->resource->text, job,
                               amount(mismatch->needed).text);
    else
        g_string_append_printf(out, "%s job %s%s", phrases[mismatch->kind][0], job,
                               phrases[mismatch->kind][1]);
}

const Ad *scope_freeze(Scope scope)
{
    AdBuilder *builder = ad_builder_new(scope.ad);
    for (size_t i = scope.override_count; i-- > 0;)
        ad_builder_set(builder, scope.overrides[i].name, scope.overrides[i].value);
    return ad_builder_end(builder);
}
