/* Whether a job fits a slot: the cut, then the job's Requirements, then the slot's. The matcher, the analysis
 * and the reservations all ask here.
 *
 * The cut is the amount of each resource that a partitionable slot sets aside for a job: what the slot's
 * ConsumptionX says, or else the job's RequestX rounded up. Both Requirements then read RequestX as that
 * amount. */
#pragma once

#include "negotiator/match/matcher.h"
#include "negotiator/match/runaway.h"

/* NULL if nothing stands in front of the ad's own attribute. */
static inline const Override *find_override(const Scope *scope, const Name *name)
{
    for (size_t i = 0; i < scope->override_count; i++)
        if (name_equal(scope->overrides[i].name, name))
            return &scope->overrides[i];
    return NULL;
}

/* A job's scope with some of its requests changed. */
typedef struct {
    Scope scope;
    Override overrides[MAX_LISTED_RESOURCES + SUBMITTER_FIGURE_COUNT];
} RequestScope;

/* For working out the cut: a request that the job lacks reads as 0. */
void request_scope_for_cut(RequestScope *changed, const Scope *job, const ResourceList *resources);
/* For Requirements: a request that the job has reads as the amount cut, unless that is NAN. `resources` is
 * NULL if the slot is taken whole. */
void request_scope_after_cut(RequestScope *changed, const Scope *job, const ResourceList *resources,
                             const Portion *cut);
/* How much the slot cuts, with MY the slot. */
const Expr *amount_expr(const Resource *resource, const Ad *slot);
/* Whether the slot has an attribute named TARGET, which its cut then reads in place of the job. */
bool hides_job_from_cut(const Ad *slot);
/* Whether it takes the job's request, rounded up. Every shortcut that goes by requests needs this. */
bool cuts_as_usual(const Resource *resource, const Ad *slot);
/* How much the slot has free. */
Value amount_free_in(Evaluator *evaluator, const Scope *slot, const Name *resource);

typedef struct {
    Evaluator *evaluator;
    Scope job, slot;
    Runaways *runaways; /* NULL in a cycle, which has set aside what runs away (see set-aside.h) */
} JobAndSlot;

/* Stops at the first step that fails. Adds to the offer's cut, which is empty, as far as it gets. */
Refusal fit_check(const JobAndSlot *pair, const ResourceList *resources, Offer *offer);
/* The steps after the cut. */
Refusal fit_check_requirements(const JobAndSlot *pair, const ResourceList *resources, const Portion *cut);

/* How the cut of one resource went. */
typedef struct {
    Value wanted, offered;
    bool suffices;
} CutStep;

/* Tries a job on one slot's ad after another, with no matcher, and reports each step. Nothing is set aside
 * beforehand, so an expression that has run away through the job's fault on so many slots that a cycle would
 * set the job aside is given up, and is an error on the rest. */
typedef struct {
    JobAndSlot pair;               /* with the job as it was given */
    const ResourceList *resources; /* of the present slot, and held until the tester is freed; never NULL */
    CutStep steps[MAX_LISTED_RESOURCES]; /* by resource */

    bool whole_slots;
    Portion cut[MAX_LISTED_RESOURCES];
    RequestScope after_cut;
    GHashTable *held_lists;
    Runaways runaways;
} FitTester;

/* `whole_slots` is as in the MatchPolicy. */
FitTester *fit_tester_new(Evaluator *evaluator, bool whole_slots);
void fit_tester_free(FitTester *tester);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FitTester, fit_tester_free)

/* Resets the evaluator, and works out every step of the cut. Returns whether every resource suffices. */
bool fit_tester_cut(FitTester *tester, const Scope *job, const Ad *slot);
/* That, and whether both Requirements hold. */
bool fit_tester_fits(FitTester *tester, const Scope *job, const Ad *slot);
/* An expression of the job, or of the slot, as their Requirements would see it after that cut. */
Value fit_tester_evaluate(const FitTester *tester, const Expr *expr, bool of_job);
bool fit_tester_gave_up(const FitTester *tester, const Expr *expr);
