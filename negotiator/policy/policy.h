/* Everything that a cycle takes from the configuration, read and checked once.
 * A policy does not refer to its Config, and any thread may read it. */
#pragma once

#include "negotiator/policy/groups.h"
#include "negotiator/pool/match-policy.h"

/* What one rule made of its knobs. The policy only keeps it, and frees it. */
typedef struct {
    void *data; /* may be NULL */
    GDestroyNotify free;
} RuleSettings;

typedef struct {
    /* For pool_new(). A command may set the engine and whole_slots before that. */
    MatchPolicy match;

    double half_life;
    double default_factor, nice_factor, remote_factor;
    char *local_domain; /* NULL if every domain is local */

    const Expr *submitter_constraint; /* may be NULL */
    bool ignore_priorities;
    bool global_job_priorities;
    bool pslot_preemption;
    bool optimize_batch;

    GroupTree *groups;
    const Expr *group_sort;
    bool weighted_demand;
    bool strict_quota;
    bool oversubscription;
    uint32_t max_rounds;
    double round_robin_rate;

    RuleSettings *rules; /* by place in all_rules[] */
    size_t rule_count;
    GPtrArray *warnings; /* of char *, for the user */
} Policy;

/* The first half of policy_new(), in rules/rules.h, which goes on to read the rules' knobs. */
Policy *policy_new_without_rules(const Config *config, GError **error);
void policy_free(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_free)

/* The priority factor of a submitter whose account sets none. */
double policy_priority_factor(const Policy *policy, const char *submitter);
