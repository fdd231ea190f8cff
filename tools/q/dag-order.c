#include "tools/q/dag-order.h"

#include <inttypes.h>
#include <string.h>

/* Each schedd numbers its own clusters. */
static char *cluster_key(Evaluator *evaluator, const Ad *job, const Name *cluster)
{
    const char *global_id = ad_string(evaluator, job, NAME("GlobalJobId"), "");
    return g_strdup_printf("%.*s#%" PRId64, (int)strcspn(global_id, "#"), global_id,
                           ad_integer(evaluator, job, cluster, -1));
}

/* A DAG is older than its nodes, which also keeps any two from being within each other. */
static bool names_dag(Evaluator *evaluator, const Ad *job)
{
    return ad_integer(evaluator, job, NAME("DAGManJobId"), INT64_MAX) <
           ad_integer(evaluator, job, NAME("ClusterId"), 0);
}

/* The last job goes first, so that they come off the stack in order. */
static void push_all(GArray *stack, const GPtrArray *jobs, int depth)
{
    for (guint i = jobs->len; i > 0; i--)
        g_array_append_vals(stack, &(NestedJob){jobs->pdata[i - 1], depth}, 1);
}

GArray *jobs_in_dag_order(Evaluator *evaluator, const GPtrArray *jobs)
{
    g_autoptr(GHashTable) nodes_of =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < jobs->len; i++) {
        g_hash_table_insert(nodes_of, cluster_key(evaluator, jobs->pdata[i], NAME("ClusterId")),
                            g_ptr_array_new());
        evaluator_reset(evaluator);
    }
    g_autoptr(GPtrArray) outermost = g_ptr_array_new();
    for (guint i = 0; i < jobs->len; i++) {
        g_autofree char *dag = cluster_key(evaluator, jobs->pdata[i], NAME("DAGManJobId"));
        GPtrArray *nodes = names_dag(evaluator, jobs->pdata[i]) ? g_hash_table_lookup(nodes_of, dag) : NULL;
        g_ptr_array_add(nodes ?: outermost, jobs->pdata[i]);
        evaluator_reset(evaluator);
    }

    GArray *ordered = g_array_new(FALSE, FALSE, sizeof(NestedJob));
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(NestedJob));
    push_all(stack, outermost, 0);
    while (stack->len > 0) {
        NestedJob next = g_array_index(stack, NestedJob, stack->len - 1);
        g_array_set_size(stack, stack->len - 1);
        g_array_append_val(ordered, next);
        g_autofree char *cluster = cluster_key(evaluator, next.job, NAME("ClusterId"));
        const GPtrArray *nodes = g_hash_table_lookup(nodes_of, cluster);
        if (nodes != NULL)
            push_all(stack, nodes, next.depth + 1);
        g_hash_table_remove(nodes_of, cluster);
        evaluator_reset(evaluator);
    }
    return ordered;
}
