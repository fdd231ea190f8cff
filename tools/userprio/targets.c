#include "tools/userprio/targets.h"

#include <math.h>
#include <stdlib.h>

/* One who is entitled to nothing still gets what no other wants. */
static double weight_of(const SliceDemand *demand)
{
    return fmax(demand->entitled, 1e-9);
}

static int compare_most_wanting_first(const void *left, const void *right)
{
    const SliceDemand *a = *(SliceDemand *const *)left, *b = *(SliceDemand *const *)right;
    double first = (a->used + a->waited) / weight_of(a), second = (b->used + b->waited) / weight_of(b);
    return (first < second) - (first > second);
}

void demands_set_targets(SliceDemand **demands, size_t count)
{
    qsort(demands, count, sizeof(SliceDemand *), compare_most_wanting_first);
    double left = 0, weights = 0;
    /* For now a target holds the weights of those not yet served: subtracting would lose the small ones. */
    for (size_t i = 0; i < count; i++) {
        left += demands[i]->used;
        demands[i]->target = weights += weight_of(demands[i]);
    }
    for (size_t i = count; i-- > 0;) {
        SliceDemand *demand = demands[i];
        demand->target = fmin(demand->used + demand->waited, left * weight_of(demand) / demand->target);
        left -= demand->target;
    }
}
