/* Passing conditions: the parts of Requirements whose truth can change with no one changing job or machine.
 * They read the clock, chance, a machine's keyboard, load or state, or the submitter's usage or priority. A
 * machine's clause that reads nothing of the job, such as a health flag, is one too: it shuts out every job.
 *
 * A job that fails only such conditions may yet run, so whoever says "never" waives them first. */
#pragma once

#include "classad/ad.h"

/* For the ads of one side. An attribute of the other side is passing if it is in any of `others`. */
typedef struct Passing Passing;

typedef enum {
    PASSING_IN_JOBS,
    PASSING_IN_MACHINES,
    PASSING_IN_KNOBS,
} PassingPlace;

/* The array is borrowed. */
Passing *passing_new(PassingPlace place, const Ad *const *others, size_t count);
void passing_free(Passing *passing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Passing, passing_free)

/* In place of those given to passing_new(). */
void passing_set_others(Passing *passing, const Ad *const *others, size_t count);

/* Whether the expression, as written in `ad`, can change. Appends the passing attributes that it reads, as
 * const Name and borrowed, to `names` unless that is NULL. */
bool passing_is_read(Passing *passing, const Expr *expr, const Ad *ad, GPtrArray *names);

/* The condition with each passing part replaced by the truth value that helps it hold. NULL if it has none.
 */
const Expr *passing_waive(Passing *passing, const Expr *condition, const Ad *ad);

/* A new reference to the ad with its Requirements so waived, and with 0 for each request that can change. */
const Ad *passing_waive_ad(Passing *passing, const Ad *ad);

/* Whether an attribute was taken as passing that is so in only some of `others`. If so, marks those. */
bool passing_tells_others_apart(Passing *passing, bool *is_passing);
