/* What a rule works with in one cycle, and memory that lasts as long. */
#pragma once

#include "negotiator/match/matcher.h"
#include "negotiator/policy/policy.h"

typedef struct Cycle Cycle;

typedef struct {
    Cycle *cycle; /* for cycle-services.h */
    Pool *pool;
    Matcher *matcher;
    Evaluator *evaluator;
    const Policy *policy;
    int64_t now;
    GArray *owned; /* private */
} RuleContext;

/* Makes the evaluator. Clearing frees all that the context owns, newest first, and then the evaluator. */
RuleContext context_new(Cycle *cycle, Pool *pool, const Policy *policy, int64_t now);
void context_clear(RuleContext *context);

/* Returns `data`, which is freed when the cycle ends. */
void *context_own(const RuleContext *context, void *data, GDestroyNotify free_data);

/* GLib's g_new0() and empty containers, owned by the context. */
#define context_new0(context, type, count) ((type *)context_own(context, g_new0(type, count), g_free))
#define context_array(context, size) \
    ((GArray *)context_own(context, g_array_new(FALSE, FALSE, size), (GDestroyNotify)g_array_unref))
#define context_list(context, free_item)                                          \
    ((GPtrArray *)context_own(context, g_ptr_array_new_with_free_func(free_item), \
                              (GDestroyNotify)g_ptr_array_unref))
#define context_table(context, ...)                                         \
    ((GHashTable *)context_own(context, g_hash_table_new_full(__VA_ARGS__), \
                               (GDestroyNotify)g_hash_table_unref))
GString *context_string(const RuleContext *context);
