#include "negotiator/rules/topology.h"

#include <string.h>

const char *const placement_names[PLACEMENT_COUNT] = {"any", "pack", "scatter", "exclusive"};

static bool add_thread(Topology *topology, const Expr *item, bool *seen)
{
    Value id = expr_kind(item) == EXPR_LITERAL ? expr_literal(item) : VALUE_OF_ERROR;
    if (id.type != VALUE_INTEGER || id.integer < 0 || id.integer >= MAX_THREADS || seen[id.integer])
        return false;
    seen[id.integer] = true;
    topology->threads[topology->thread_count++] = (uint16_t)id.integer;
    topology->id_limit = MAX(topology->id_limit, (uint32_t)id.integer + 1);
    return true;
}

static uint32_t core_width(const Topology *topology, uint32_t core)
{
    return topology->first[core + 1] - topology->first[core];
}

static bool add_core(Topology *topology, const Expr *core, bool *seen)
{
    bool is_list = expr_kind(core) == EXPR_LIST;
    size_t width = is_list ? expr_child_count(core) : 1;
    for (size_t i = 0; i < width; i++)
        if (!add_thread(topology, is_list ? expr_child(core, i) : core, seen))
            return false;
    if (width > 0)
        topology->first[++topology->core_count] = (uint16_t)topology->thread_count;
    topology->widest = MAX(topology->widest, (uint32_t)width);
    return true;
}

Topology *topology_new(const Expr *list)
{
    if (expr_kind(list) != EXPR_LIST)
        return NULL;
    bool seen[MAX_THREADS] = {false};
    uint16_t threads[MAX_THREADS], first[MAX_THREADS + 1];
    first[0] = 0;
    Topology topology = {.threads = threads, .first = first};
    for (size_t i = 0; i < expr_child_count(list); i++)
        if (!add_core(&topology, expr_child(list, i), seen))
            return NULL;
    if (topology.core_count == 0)
        return NULL;
    topology.threads = g_memdup2(threads, topology.thread_count * sizeof *threads);
    topology.first = g_memdup2(first, (topology.core_count + 1) * sizeof *first);
    return g_memdup2(&topology, sizeof topology);
}

void topology_free(Topology *topology)
{
    if (topology == NULL)
        return;
    g_free(topology->threads);
    g_free(topology->first);
    g_free(topology);
}

static uint32_t free_on(const Topology *topology, const bool *busy, uint32_t core)
{
    uint32_t count = 0;
    for (uint32_t i = topology->first[core]; i < topology->first[core + 1]; i++)
        count += !busy[topology->threads[i]];
    return count;
}

Vacancy topology_vacancy(const Topology *topology, const bool *busy)
{
    Vacancy vacancy = {0};
    for (uint32_t core = 0; core < topology->core_count; core++) {
        uint32_t count = free_on(topology, busy, core);
        vacancy.threads += count;
        vacancy.cores += count > 0;
        vacancy.whole_cores += count == core_width(topology, core);
    }
    return vacancy;
}

uint32_t topology_fewest_cores(const Topology *topology, uint32_t cpus)
{
    if (topology_is_even(topology))
        return (cpus + topology->widest - 1) / topology->widest;
    uint32_t cores = 0, threads = 0;
    for (uint32_t width = topology->widest; width > 0; width--) {
        for (uint32_t core = 0; core < topology->core_count && threads < cpus; core++) {
            if (core_width(topology, core) == width) {
                threads += width;
                cores++;
            }
        }
    }
    return cores;
}

typedef struct {
    const Topology *topology;
    const bool *busy;
    uint16_t *left; /* by core: its free threads, or 0 once the job has had its part of it */
    uint16_t *chosen;
    uint32_t count, cores;
} ThreadChoice;

static void take(ThreadChoice *choice, uint32_t core, uint32_t wanted)
{
    const Topology *topology = choice->topology;
    for (uint32_t i = topology->first[core]; i < topology->first[core + 1] && wanted > 0; i++) {
        if (!choice->busy[topology->threads[i]]) {
            choice->chosen[choice->count++] = topology->threads[i];
            wanted--;
        }
    }
    choice->left[core] = 0;
    choice->cores++;
}

static bool is_whole(const ThreadChoice *choice, uint32_t core)
{
    return choice->left[core] == core_width(choice->topology, core);
}

/* Takes up to `each` threads from the whole cores, or from the others, until the job has `cpus`. */
static void take_from_cores(ThreadChoice *choice, bool whole, uint32_t each, uint32_t cpus)
{
    for (uint32_t core = 0; core < choice->topology->core_count && choice->count < cpus; core++)
        if (choice->left[core] > 0 && is_whole(choice, core) == whole)
            take(choice, core, MIN(each, cpus - choice->count));
}

/* The fullest core that has `wanted` threads free, or failing that the emptiest. */
static uint32_t best_core(const ThreadChoice *choice, uint32_t wanted)
{
    uint32_t ideal = MIN(wanted, choice->topology->widest), best = 0;
    for (uint32_t core = 1; core < choice->topology->core_count && choice->left[best] != ideal; core++) {
        uint32_t here = choice->left[core], there = choice->left[best];
        if (there < wanted ? here > there : here >= wanted && here < there)
            best = core;
    }
    return best;
}

static void pack(ThreadChoice *choice, uint32_t cpus)
{
    uint32_t fewest = topology_fewest_cores(choice->topology, cpus);
    while (choice->count < cpus && choice->cores < fewest) {
        uint32_t core = best_core(choice, cpus - choice->count);
        if (choice->left[core] == 0)
            return;
        take(choice, core, cpus - choice->count);
    }
}

uint32_t topology_choose(const Topology *topology, const bool *busy, Placement placement, uint32_t cpus,
                         uint16_t *chosen)
{
    uint16_t left[MAX_THREADS];
    left[0] = 0;
    for (uint32_t core = 0; core < topology->core_count; core++)
        left[core] = (uint16_t)free_on(topology, busy, core);
    ThreadChoice choice = {.topology = topology, .busy = busy, .left = left, .chosen = chosen};
    switch (placement) {
    case PLACEMENT_PACK:
        pack(&choice, cpus);
        break;
    case PLACEMENT_SCATTER:
        take_from_cores(&choice, true, 1, cpus);
        take_from_cores(&choice, false, 1, cpus);
        break;
    case PLACEMENT_EXCLUSIVE:
        for (uint32_t core = 0; core < topology->core_count && choice.cores < cpus; core++)
            if (is_whole(&choice, core))
                take(&choice, core, MAX_THREADS);
        return choice.cores == cpus ? choice.count : 0;
    default:
        take_from_cores(&choice, false, MAX_THREADS, cpus);
        take_from_cores(&choice, true, MAX_THREADS, cpus);
    }
    return choice.count == cpus ? cpus : 0;
}
