/* The smallest set of clauses that no slot passes together: a minimum hitting set. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Each of `failures` is a GBytes of the uint32_t numbers of the clauses that some slot fails, rising, and
 * none is empty. Gives an array of uint32_t, rising, with one of each. Lower numbers are preferred. */
GArray *conflict_find(GPtrArray *failures, uint32_t clause_count);
