/* The value on offer that comes nearest to passing a comparison. */
#pragma once

#include "negotiator/explain/analysis.h"

typedef struct {
    Nearest *best;
    const Expr *wanted; /* the job's side of the comparison; NULL if the clause is no such comparison */
    double distance, least_distance; /* of the best, and of any */
} NearestSearch;

/* `owner` is an ad that has the clause. */
void nearest_begin(NearestSearch *search, Clause *clause, const Ad *owner);
void nearest_offer(NearestSearch *search, uint32_t slot, uint32_t failures, Value offered, Value wanted);
