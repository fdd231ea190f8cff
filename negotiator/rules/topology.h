/* A machine's cores and hardware threads, and the choice of threads for a job. */
#pragma once

#include "classad/expr.h"

/* Thread ids are below this, as they are in Linux. */
enum {
    MAX_THREADS = 8192
};

typedef enum {
    PLACEMENT_ANY,
    PLACEMENT_PACK,
    PLACEMENT_SCATTER,
    PLACEMENT_EXCLUSIVE,
    PLACEMENT_COUNT,
} Placement;

extern const char *const placement_names[PLACEMENT_COUNT];

typedef struct {
    uint32_t core_count, thread_count;
    uint32_t id_limit; /* above every thread's id */
    uint32_t widest;   /* the most threads that a core has */
    uint16_t *threads; /* core by core */
    uint16_t *first;   /* by core, and one more: where its threads begin */
} Topology;

/* From { {0,4}, {1,5} }. NULL unless it is a list of lists of distinct thread ids; a core with one thread may
 * be a bare id. */
Topology *topology_new(const Expr *list);
/* Accepts NULL. */
void topology_free(Topology *topology);

/* Whether all cores have the same number of threads. */
static inline bool topology_is_even(const Topology *topology)
{
    return topology->thread_count == topology->core_count * topology->widest;
}

/* Picks among the threads that are not busy, by id, for a job of `cpus` CPUs. Returns how many it picked,
 * which is `cpus` unless the placement is exclusive, or 0 if they cannot be had. */
uint32_t topology_choose(const Topology *topology, const bool *busy, Placement placement, uint32_t cpus,
                         uint16_t *chosen);

typedef struct {
    uint32_t threads, cores, whole_cores; /* that are free; a core counts if any of its threads is */
} Vacancy;
Vacancy topology_vacancy(const Topology *topology, const bool *busy);
/* How many cores that many threads need at the least. */
uint32_t topology_fewest_cores(const Topology *topology, uint32_t cpus);
