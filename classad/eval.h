/* The evaluator. Each thread uses its own; the ads and expressions are shared. */
#pragma once

#include "classad/ad.h"
#include "classad/user-map.h"

/* A value that stands in front of an ad's attribute, without making a new ad. */
typedef struct {
    const Name *name;
    Value value;
} Override;

/* One side of an evaluation. The ad may be NULL. The first override of a name wins. */
typedef struct {
    const Ad *ad;
    const Override *overrides;
    size_t override_count;
} Scope;

typedef struct Evaluator Evaluator;

/* time() and CurrentTime give `now`. Nothing here reads a clock. */
Evaluator *evaluator_new(int64_t now);
/* The one above has no maps for userMap(). Whatever evaluates a pool's policy or ads takes its
 * configuration's. */
Evaluator *evaluator_new_with_maps(int64_t now, const UserMaps *maps);
void evaluator_free(Evaluator *evaluator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evaluator, evaluator_free)

void evaluator_set_now(Evaluator *evaluator, int64_t now);
void evaluator_set_user_maps(Evaluator *evaluator, const UserMaps *maps);
/* Whether any evaluation has looked for a map, found or not. */
bool evaluator_read_user_maps(const Evaluator *evaluator);
/* What random() gives from here on depends on this seed alone. Constant time. */
void evaluator_seed(Evaluator *evaluator, uint64_t seed);
/* Frees the strings, lists and ads of earlier results. Constant time if there are none. */
void evaluator_reset(Evaluator *evaluator);

/* Either scope may be NULL. */
Value evaluate(Evaluator *evaluator, const Expr *expr, const Scope *my, const Scope *target);
/* With a lower limit on work than that of limits.h. */
Value evaluate_within(Evaluator *evaluator, const Expr *expr, const Scope *my, const Scope *target,
                      int64_t steps);
/* MY.name; undefined if absent. */
Value evaluate_attribute(Evaluator *evaluator, const Name *name, const Scope *my, const Scope *target);
/* Whether the last evaluation was given up as a whole, for a cycle of references or a limit. */
bool evaluator_aborted(const Evaluator *evaluator);
/* Whether that was for the limit on work. */
bool evaluator_ran_away(const Evaluator *evaluator);
/* The fault lies with the innermost attribute that took most of the work, or else with the expression itself.
 * These tell whether it lay with an attribute, and whether with one of the target's. */
bool evaluator_blames_attribute(const Evaluator *evaluator);
bool evaluator_blames_target(const Evaluator *evaluator);
/* Why it was given up, in words for users. */
const char *evaluator_abort_cause(const Evaluator *evaluator);
/* The work of the last evaluation, as limits.h counts it. */
int64_t evaluator_steps(const Evaluator *evaluator);
/* EXPR_READS_CLOCK and EXPR_READS_RANDOM, if evaluations since the last call did read them. */
ExprTraits evaluator_take_reads(Evaluator *evaluator);

/* Reports each lookup of a name in either scope's own ad, found or not, overridden or not, so that a
 * caller learns what a result depended on. name is NULL when the evaluation used the ad as a whole.
 * The name is borrowed for the call. MY and TARGET are looked up too, since an ad may define them. */
typedef void (*LookupObserver)(const Scope *scope, const Name *name, void *data);
void evaluator_observe(Evaluator *evaluator, LookupObserver observer, void *data);

/* An attribute evaluated with no target, or the fallback if it is absent or of another type. */
double ad_number(Evaluator *evaluator, const Ad *ad, const Name *name, double fallback);
int64_t ad_integer(Evaluator *evaluator, const Ad *ad, const Name *name, int64_t fallback);
bool ad_boolean(Evaluator *evaluator, const Ad *ad, const Name *name, bool fallback);
/* Borrowed from the ad or the evaluator. */
const char *ad_string(Evaluator *evaluator, const Ad *ad, const Name *name, const char *fallback);

size_t value_list_length(Value list);
/* An item of a list that an evaluation gave, evaluated in these scopes. */
Value evaluate_item(Evaluator *evaluator, Value list, size_t index, const Scope *my, const Scope *target);
/* The attributes of a VALUE_AD, borrowed. */
const Ad *value_ad(Value ad);
