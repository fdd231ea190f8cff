#include "negotiator/rules/context.h"

typedef struct {
    void *data;
    GDestroyNotify free_data;
} Owned;

RuleContext context_new(Cycle *cycle, Pool *pool, const Policy *policy, int64_t now)
{
    Evaluator *evaluator = evaluator_new_with_maps(now, policy->match.user_maps);
    return (RuleContext){cycle, pool, NULL, evaluator, policy, now, g_array_new(FALSE, FALSE, sizeof(Owned))};
}

void context_clear(RuleContext *context)
{
    const Owned *owned = (const Owned *)context->owned->data;
    for (guint i = context->owned->len; i-- > 0;)
        owned[i].free_data(owned[i].data);
    g_array_unref(context->owned);
    evaluator_free(context->evaluator);
}

void *context_own(const RuleContext *context, void *data, GDestroyNotify free_data)
{
    g_array_append_vals(context->owned, &(Owned){data, free_data}, 1);
    return data;
}

static void string_free(void *string)
{
    g_string_free(string, TRUE);
}

GString *context_string(const RuleContext *context)
{
    return context_own(context, g_string_new(""), string_free);
}
