/* Finding what a name stands for. */
#include "classad/evaluator.h"

static const NameBinding not_found;

static NameBinding bind_ad(const AdValue *ad)
{
    return ad != NULL ? (NameBinding){.frame = ad, .value = {.type = VALUE_AD, .ad = ad}} : not_found;
}

NameBinding lookup_own(Evaluator *evaluator, const AdValue *frame, const Name *name)
{
    const Scope *scope = frame->scope;
    if (scope != NULL && (frame->watched & name_bit(name))) {
        if (evaluator->observer != NULL)
            evaluator->observer(scope, name, evaluator->observer_data);
        const Value *override = frame_override(frame, name);
        if (override != NULL)
            return (NameBinding){.frame = frame, .value = *override};
    }
    const Expr *expr = frame->ad != NULL ? ad_lookup(frame->ad, name) : NULL;
    return (NameBinding){.expr = expr, .frame = expr != NULL ? frame : NULL};
}

const AdValue *lookup_top(Evaluator *evaluator, const AdValue *frame)
{
    while (frame->parent != NULL)
        frame = frame->parent;
    return frame->partner != NULL ? &evaluator->match : frame;
}

/* Some special names have a meaning in every ad, and the others only in the two of a match. */
static NameBinding lookup_special(Evaluator *evaluator, const AdValue *frame, const Name *name)
{
    bool in_match = frame->partner != NULL || frame == &evaluator->match;
    switch (name_scope(name)) {
    case SCOPE_NAME_MY:
    case SCOPE_NAME_SELF:
        return bind_ad(frame);
    case SCOPE_NAME_PARENT:
        return bind_ad(frame->parent);
    case SCOPE_NAME_TOPLEVEL:
        return bind_ad(lookup_top(evaluator, frame));
    case SCOPE_NAME_TARGET:
    case SCOPE_NAME_OTHER:
        return bind_ad(frame->partner);
    case SCOPE_NAME_AD:
        return bind_ad(frame->partner != NULL ? frame : NULL);
    case SCOPE_NAME_LEFT:
        return bind_ad(in_match ? &evaluator->my : NULL);
    case SCOPE_NAME_RIGHT:
        return bind_ad(in_match ? &evaluator->target : NULL);
    default:
        return (NameBinding){.frame = frame, .value = value_integer(evaluator_read_clock(evaluator))};
    }
}

NameBinding lookup_outward(Evaluator *evaluator, const AdValue *frame, const Name *name)
{
    for (;;) {
        NameBinding binding = lookup_own(evaluator, frame, name);
        if (binding.frame == NULL && name_is_special(name))
            binding = lookup_special(evaluator, frame, name);
        if (binding.frame != NULL || frame->parent == NULL)
            return binding;
        frame = frame->parent;
        evaluator->steps_left--;
    }
}

NameBinding lookup_unscoped(Evaluator *evaluator, const AdValue *frame, const Name *name)
{
    NameBinding binding = lookup_outward(evaluator, frame, name);
    if (binding.frame == NULL && frame->partner != NULL)
        return lookup_outward(evaluator, frame->partner, name);
    return binding;
}

const Ad *lookup_all(Evaluator *evaluator, const AdValue *frame)
{
    const Scope *scope = frame->scope;
    if (scope != NULL && evaluator->observer != NULL)
        evaluator->observer(scope, NULL, evaluator->observer_data);
    size_t override_count = scope != NULL ? scope->override_count : 0;
    if (frame->ad != NULL && override_count == 0)
        return frame->ad;
    AdBuilder *builder = ad_builder_new(frame->ad);
    for (size_t i = override_count; i-- > 0;)
        ad_builder_set(builder, scope->overrides[i].name, scope->overrides[i].value);
    return expr_ad(evaluator_keep(evaluator, expr_new_ad(ad_builder_end(builder))));
}
