/* The table of all rules, and the policy that has read their knobs. */
#pragma once

#include "negotiator/rules/rule.h"

#define RULE(name) extern const Rule rule_##name;
#include "negotiator/rules/rules.def"
#undef RULE

enum {
#define RULE(name) RULE_INDEX_##name,
#include "negotiator/rules/rules.def"
#undef RULE
    RULE_COUNT
};
extern const Rule *const all_rules[RULE_COUNT];

/* All that a cycle takes from the configuration. */
Policy *policy_new(const Config *config, GError **error);
