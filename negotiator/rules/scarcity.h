/* ScarcityPrice: how much the pool's recent jobs need a machine. Each shape of job has a load, which is its
 * demand over the number of such jobs that the empty pool could hold. A machine's price is the sum of the
 * loads of the shapes that it can run. The rule refuses nothing: ranks read the price. */
#pragma once

#include "negotiator/rules/demand.h"

typedef struct Scarcity Scarcity;

bool scarcity_is_read(const Pool *pool);

/* The prices that a cycle on this pool gives. `notes` is from ledger_notes(). The context owns them, and need
 * have no cycle or matcher. */
Scarcity *scarcity_new(const RuleContext *context, const GPtrArray *notes);
/* From now on cycles give no prices, and slots keep those in their ads. */
void scarcity_turn_off(Policy *policy);

/* A dynamic slot has its parent's, and 0 if that is not in the pool. */
double scarcity_price(Scarcity *scarcity, const Slot *slot);

/* What one shape adds to a price. */
typedef struct {
    const Shape *shape;
    double demand, load;
    bool is_everywhere; /* it adds as much to every machine's */
} PricePart;

/* A new array of those of the slot's price: first what other machines do not all have too, then by load. */
GArray *scarcity_price_parts(Scarcity *scarcity, const Slot *slot);
