/* Which configuration is better, for whom and by how much. */
#pragma once

#include "simulator/outcome.h"

typedef enum {
    CHANGE_LOSES = -1,
    CHANGE_SAME,
    CHANGE_GAINS,
} Change;

/* By the core-hours that were not lost or, if those are within 1%, by mean wait. */
Change change_between(const JobStats *before, const JobStats *after);
/* "gains", "loses" or "same". */
const char *change_name(Change change);

/* The place of the first outcome that no later one beats for the pool as a whole, or -1 if they were
 * interrupted at different times. */
int best_outcome(const GPtrArray *outcomes);
/* Of char *: the answer in one sentence, then its figures. Users' text is unescaped. */
GPtrArray *answer_lines(const GPtrArray *outcomes);
