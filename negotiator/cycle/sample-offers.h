/* For speed alone. Most reasons need only what a job's best offer costs. Where every offer is a cut of free
 * cores, all cost the same, so trying one roomy slot spares the search and its ranking. */
#pragma once

#include "negotiator/cycle/cycle-private.h"

/* All zeroes to begin with. From then on, matches are only undone. */
typedef struct {
    uint32_t searches; /* that found an offer, until the slots are looked at */
    bool looked;
    int64_t credit;        /* it stops once it has failed much more often than not */
    uint32_t matches_made; /* when the following were brought up to date */
    struct {
        const Slot *slot;
        Amounts amounts;
    } roomiest[MEASURE_COUNT];
} SampleOffers;

/* As search_find(), but the offer may have no ranks, and be of another slot than the best. It has the best's
 * kind and cost. */
bool search_find_sample(JobSearch *search, SampleOffers *samples, Offer *offer);
