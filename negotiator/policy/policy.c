#include "negotiator/policy/policy.h"

#include "classad/quantity.h"
#include "config/range.h"
#include "negotiator/packing/linear-program.h"

#include <string.h>

#define NICE_USER_PREFIX "nice-user"
#define BATCH_KNOB "NEGOTIATOR_OPTIMIZE_BATCH"
#define MATCH_EXPR_PREFIX "NegotiatorMatchExpr"

enum {
    MAX_ALLOCATION_ROUNDS = 1000
};

typedef struct {
    const char *knob;
    size_t offset; /* in Policy */
} PolicyKnob;

static const PolicyKnob expressions[] = {
    {"SLOT_WEIGHT", offsetof(Policy, match.slot_weight)},
    {"NEGOTIATOR_SLOT_CONSTRAINT", offsetof(Policy, match.slot_constraint)},
    {"NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT", offsetof(Policy, match.pool_size_constraint)},
    {"NEGOTIATOR_JOB_CONSTRAINT", offsetof(Policy, match.job_constraint)},
    {"NEGOTIATOR_PRE_JOB_RANK", offsetof(Policy, match.pre_job_rank)},
    {"NEGOTIATOR_POST_JOB_RANK", offsetof(Policy, match.post_job_rank)},
    {"PREEMPTION_REQUIREMENTS", offsetof(Policy, match.preemption_requirements)},
    {"PREEMPTION_RANK", offsetof(Policy, match.preemption_rank)},
    {"NEGOTIATOR_SUBMITTER_CONSTRAINT", offsetof(Policy, submitter_constraint)},
    {"GROUP_SORT_EXPR", offsetof(Policy, group_sort)},
};

static const PolicyKnob switches[] = {
    {"NEGOTIATOR_CONSIDER_PREEMPTION", offsetof(Policy, match.preemption)},
    {"NEGOTIATOR_CONSIDER_EARLY_PREEMPTION", offsetof(Policy, match.early_preemption)},
    {"NEGOTIATOR_USE_SLOT_WEIGHTS", offsetof(Policy, match.use_slot_weights)},
    {"NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES", offsetof(Policy, match.discount_suspended)},
    {"FORCE_NEGOTIATOR_SLOT_WEIGHT", offsetof(Policy, match.force_slot_weight)},
    {"NEGOTIATOR_IGNORE_USER_PRIORITIES", offsetof(Policy, ignore_priorities)},
    {"USE_GLOBAL_JOB_PRIOS", offsetof(Policy, global_job_priorities)},
    {BATCH_KNOB, offsetof(Policy, optimize_batch)},
    {"ALLOW_PSLOT_PREEMPTION", offsetof(Policy, pslot_preemption)},
    {"NEGOTIATOR_USE_WEIGHTED_DEMAND", offsetof(Policy, weighted_demand)},
    {"NEGOTIATOR_STRICT_ENFORCE_QUOTA", offsetof(Policy, strict_quota)},
    {"NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION", offsetof(Policy, oversubscription)},
};

static const PolicyKnob positive_numbers[] = {
    {"PRIORITY_HALFLIFE", offsetof(Policy, half_life)},
    {"DEFAULT_PRIO_FACTOR", offsetof(Policy, default_factor)},
    {"NICE_USER_PRIO_FACTOR", offsetof(Policy, nice_factor)},
    {"REMOTE_PRIO_FACTOR", offsetof(Policy, remote_factor)},
};

static void *field_of(Policy *policy, const PolicyKnob *field)
{
    return G_STRUCT_MEMBER_P(policy, field->offset);
}

static bool read_fields(Policy *policy, const Config *config, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(expressions); i++)
        if (!config_get_expr(config, expressions[i].knob, field_of(policy, &expressions[i]), error))
            return false;
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++)
        if (!config_get_boolean(config, switches[i].knob, field_of(policy, &switches[i]), error))
            return false;
    for (const PolicyKnob *field = positive_numbers;
         field < positive_numbers + G_N_ELEMENTS(positive_numbers); field++)
        if (!config_get_at_least(config, field->knob, TOLERANCE, field_of(policy, field), error))
            return false;
    return config_get_number(config, "NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD", &policy->match.shutdown_threshold,
                             error) &&
           config_get_string(config, "ACCOUNTANT_LOCAL_DOMAIN", &policy->local_domain, error);
}

static bool read_rounds(Policy *policy, const Config *config, GError **error)
{
    static const char rounds_knob[] = "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS";
    double rounds = 1, rate = 1;
    if (!config_get_at_least(config, rounds_knob, 1, &rounds, error) ||
        !config_get_at_least(config, "GROUP_QUOTA_ROUND_ROBIN_RATE", 0, &rate, error))
        return false;
    if (rounds > MAX_ALLOCATION_ROUNDS) {
        g_autofree char *origin = config_origin(config, rounds_knob);
        g_set_error(error, CONFIG_ERROR, CONFIG_ERROR_LIMIT, "%s: %s must be at most %d", origin, rounds_knob,
                    MAX_ALLOCATION_ROUNDS);
        return false;
    }
    policy->max_rounds = (uint32_t)rounds;
    policy->round_robin_rate = MAX(1, rate);
    return true;
}

static bool read_match_exprs(MatchPolicy *match, const Config *config, GError **error)
{
    g_auto(GStrv) knobs = NULL;
    if (!config_get_list(config, "NEGOTIATOR_MATCH_EXPRS", &knobs, error))
        return false;
    if (knobs == NULL || *knobs == NULL)
        return true;
    g_autoptr(AdBuilder) builder = ad_builder_new(NULL);
    for (char **knob = knobs; *knob != NULL; knob++) {
        const Expr *expr = NULL;
        if (!config_get_expr(config, *knob, &expr, error))
            return false;
        if (expr == NULL)
            continue;
        g_autofree char *text =
            g_strconcat(g_str_has_prefix(*knob, MATCH_EXPR_PREFIX) ? "" : MATCH_EXPR_PREFIX, *knob, NULL);
        const Name *name = name_intern(text, strlen(text));
        ad_builder_take(builder, name, expr);
        name_unref(name);
    }
    match->match_exprs = ad_builder_end(g_steal_pointer(&builder));
    return true;
}

static bool load_solver(const Policy *policy, const Config *config, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (!policy->optimize_batch || linear_program_load(&failure))
        return true;
    g_autofree char *origin = config_origin(config, BATCH_KNOB);
    g_set_error(error, CONFIG_ERROR, CONFIG_ERROR_INVALID, "%s: %s: %s", origin, BATCH_KNOB,
                failure->message);
    return false;
}

Policy *policy_new_without_rules(const Config *config, GError **error)
{
    g_autoptr(Policy) policy = g_new0(Policy, 1);
    MatchPolicy *match = &policy->match;
    match->user_maps = user_maps_ref(config_user_maps(config));
    match->job_exprs = g_ptr_array_new_with_free_func((GDestroyNotify)expr_unref);
    match->peer_names = g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
    match->slot_variables = g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
    policy->warnings = g_ptr_array_new_with_free_func(g_free);

    if (!read_fields(policy, config, error) || !read_rounds(policy, config, error) ||
        !read_match_exprs(match, config, error) || !load_solver(policy, config, error))
        return NULL;
    policy->groups = group_tree_new(config, policy->warnings, error);
    if (policy->groups == NULL)
        return NULL;
    match->follow_rollups = policy->pslot_preemption;
    if (policy->pslot_preemption)
        g_ptr_array_add(match->job_exprs, (void *)expr_parse_trusted("MY.WantPslotPreemption"));
    return g_steal_pointer(&policy);
}

void policy_free(Policy *policy)
{
    if (policy == NULL)
        return;
    for (size_t i = 0; i < policy->rule_count; i++)
        if (policy->rules[i].free != NULL)
            g_clear_pointer(&policy->rules[i].data, policy->rules[i].free);
    for (size_t i = 0; i < G_N_ELEMENTS(expressions); i++)
        expr_unref(*(const Expr **)field_of(policy, &expressions[i]));
    ad_unref(policy->match.match_exprs);
    user_maps_unref(policy->match.user_maps);
    g_ptr_array_unref(policy->match.job_exprs);
    g_ptr_array_unref(policy->match.peer_names);
    g_ptr_array_unref(policy->match.slot_variables);
    g_ptr_array_unref(policy->warnings);
    group_tree_free(policy->groups);
    g_free(policy->rules);
    g_free(policy->local_domain);
    g_free(policy);
}

double policy_priority_factor(const Policy *policy, const char *submitter)
{
    if (g_str_has_prefix(submitter, NICE_USER_PREFIX))
        return policy->nice_factor;
    const Group *group = group_of_submitter(policy->groups, submitter);
    if (group->priority_factor > 0)
        return group->priority_factor;
    const char *at = strrchr(submitter, '@');
    if (policy->local_domain != NULL && at != NULL && strcmp(at + 1, policy->local_domain) != 0)
        return policy->remote_factor;
    return policy->default_factor;
}
