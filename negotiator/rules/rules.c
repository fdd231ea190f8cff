#include "negotiator/rules/rules.h"

const Rule *const all_rules[RULE_COUNT] = {
#define RULE(name) &rule_##name,
#include "negotiator/rules/rules.def"
#undef RULE
};

Policy *policy_new(const Config *config, GError **error)
{
    g_autoptr(Policy) policy = policy_new_without_rules(config, error);
    if (policy == NULL)
        return NULL;
    policy->rules = g_new0(RuleSettings, RULE_COUNT);
    policy->rule_count = RULE_COUNT;
    for (size_t i = 0; i < RULE_COUNT; i++) {
        const Rule *rule = all_rules[i];
        policy->rules[i].free = rule->free_settings;
        if (rule->configure != NULL &&
            !rule->configure(config, &policy->match, &policy->rules[i].data, error))
            return NULL;
        for (size_t r = 0; r < G_N_ELEMENTS(rule->reads) && rule->reads[r] != NULL; r++)
            g_ptr_array_add(policy->match.job_exprs, (void *)expr_parse_trusted(rule->reads[r]));
    }
    return g_steal_pointer(&policy);
}
