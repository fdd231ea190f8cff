/* The packing as a linear program over patterns, as Gilmore and Gomory put the cutting of stock.
 *
 * A column says how many slots are filled by one pattern, or how many waiting jobs get a place. There is a
 * row for each item, whose jobs need places, and one for each type, which has only so many slots. The
 * program starts with the patterns that the slots have now. The rows' prices then lead to better ones, which
 * are added until they stop helping.
 *
 * The solution has fractions of slots. So slots are settled a few at a time, on the patterns that it uses
 * most, and the program is solved again for the rest. It may leave a required job without a place, at a high
 * penalty, and so always has a solution. What is missing at the end is repaired, or else it has failed. */
#include "classad/quantity.h"
#include "negotiator/packing/linear-program.h"
#include "negotiator/packing/patterns.h"

#include <math.h>

static const double PENALTY = 8;       /* for a required job with no place, in the most that a job is worth */
static const double UNCHANGED = 0.02;  /* the gain for a slot that keeps its pattern, in the least */
static const double NEGLIGIBLE = 1e-6; /* of a slot */

enum {
    FIRST_SEARCHES = 400, /* for better patterns, before any slot is settled */
    LATER_SEARCHES = 6,   /* after each step of settling */
    IDLE_SEARCHES = 12,   /* in a row that gain nothing end them early */
    SETTLING_STEP = 10,   /* one in so many of the slots that are left is settled by rounding up */
};

typedef struct {
    Pattern *pattern;
    int number;
    double most;  /* slots that it may still be given */
    double value; /* in the last solution, less what has been settled since */
} Column;

typedef struct {
    Packing *packing;
    LinearProgram *program;
    GArray *columns;    /* of Column: those for patterns */
    GPtrArray *settled; /* of the columns' Pattern, one for each slot */
    uint32_t *required; /* by item: the places that it has now */
    uint32_t *given;    /* by item: the places that are settled */
    uint32_t *wanted;   /* by item: for how many more there are jobs */
    uint32_t *open;     /* by type: the slots that are not settled */
    double least_worth;
    double *work;
} Planner;

static int type_row(const Planner *planner, uint32_t type)
{
    return (int)(planner->packing->item_count + type);
}

static void add_pattern(Planner *planner, Pattern *pattern, double gain, double most)
{
    int count = (int)pattern->part_count;
    g_autofree int *rows = g_new(int, count + 1);
    g_autofree double *factors = g_new(double, count + 1);
    for (int i = 0; i < count; i++) {
        rows[i] = (int)pattern->parts[i].item;
        factors[i] = -(double)pattern->parts[i].count;
    }
    rows[count] = type_row(planner, pattern->type);
    factors[count] = 1;
    int number = linear_program_add_column(planner->program, gain, most, count + 1, rows, factors);
    g_array_append_vals(planner->columns, &(Column){pattern, number, most, 0}, 1);
}

static void add_present_patterns(Planner *planner)
{
    const Packing *packing = planner->packing;
    g_autoptr(GHashTable) counts = g_hash_table_new(pattern_hash, patterns_equal);
    g_autoptr(GPtrArray) distinct = g_ptr_array_new();
    for (uint32_t slot = 0; slot < packing->slot_count; slot++) {
        Pattern *pattern = pattern_new(packing, packing->type_of[slot], packing_places(packing, slot));
        planner->open[pattern->type]++;
        for (const PatternPart *part = pattern->parts; part < pattern->parts + pattern->part_count; part++) {
            planner->required[part->item] += part->count;
            planner->wanted[part->item] += part->count;
        }
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, pattern));
        g_hash_table_insert(counts, pattern, GUINT_TO_POINTER(count + 1));
        if (count == 0)
            g_ptr_array_add(distinct, pattern);
        else
            g_free(pattern);
    }
    for (guint i = 0; i < distinct->len; i++)
        add_pattern(planner, distinct->pdata[i], UNCHANGED * planner->least_worth,
                    GPOINTER_TO_UINT(g_hash_table_lookup(counts, distinct->pdata[i])));
}

static void add_jobs(Planner *planner)
{
    const Packing *packing = planner->packing;
    double most_worth = 0;
    for (const WaitingJobs *jobs = packing->waiting; jobs < packing->waiting + packing->waiting_count;
         jobs++) {
        linear_program_add_column(planner->program, jobs->worth, jobs->count, 1, &(int){(int)jobs->item},
                                  &(double){1});
        planner->wanted[jobs->item] += jobs->count;
        planner->least_worth = lesser(planner->least_worth, jobs->worth);
        most_worth = greater(most_worth, jobs->worth);
    }
    for (int item = 0; item < (int)packing->item_count; item++)
        linear_program_add_column(planner->program, -PENALTY * most_worth, INFINITY, 1, &item, &(double){-1});
}

/* Whether a slot is open to the pattern, and each of its places is still wanted. */
static bool is_usable(const Planner *planner, const Column *column)
{
    const Pattern *pattern = column->pattern;
    for (const PatternPart *part = pattern->parts; part < pattern->parts + pattern->part_count; part++)
        if (part->count > planner->wanted[part->item])
            return false;
    return planner->open[pattern->type] > 0 && column->most >= 1;
}

static void set_limits(Planner *planner)
{
    for (uint32_t item = 0; item < planner->packing->item_count; item++)
        linear_program_limit_row(planner->program, (int)item,
                                 (double)planner->given[item] - planner->required[item]);
    for (uint32_t type = 0; type < planner->packing->type_count; type++)
        linear_program_limit_row(planner->program, type_row(planner, type), planner->open[type]);
    for (guint i = 0; i < planner->columns->len; i++) {
        const Column *column = &g_array_index(planner->columns, Column, i);
        linear_program_limit_column(planner->program, column->number,
                                    is_usable(planner, column) ? column->most : 0);
    }
}

/* Returns whether there were any. */
static bool add_better_patterns(Planner *planner)
{
    const Packing *packing = planner->packing;
    g_autofree double *prices = g_new(double, packing->item_count);
    for (uint32_t item = 0; item < packing->item_count; item++)
        prices[item] = linear_program_price(planner->program, (int)item);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (uint32_t type = 0; type < packing->type_count; type++) {
        double to_beat = linear_program_price(planner->program, type_row(planner, type)) +
                         UNCHANGED * planner->least_worth;
        if (planner->open[type] > 0)
            patterns_find(packing, type, prices, planner->wanted, to_beat, found, planner->work);
    }
    for (guint i = 0; i < found->len; i++)
        add_pattern(planner, found->pdata[i], 0, INFINITY);
    return found->len > 0;
}

/* Looks for better patterns only while more than `work_to_keep` is left. */
static bool solve(Planner *planner, uint32_t searches, double work_to_keep)
{
    set_limits(planner);
    double gain = -INFINITY;
    uint32_t idle = 0;
    do {
        if (!linear_program_solve(planner->program, planner->work))
            return false;
        bool gained = linear_program_gain(planner->program) > gain + planner->least_worth / 2;
        gain = gained ? linear_program_gain(planner->program) : gain;
        idle = gained ? 0 : idle + 1;
    } while (searches-- > 0 && idle < IDLE_SEARCHES && work_to_keep < *planner->work &&
             add_better_patterns(planner));
    return true;
}

static void settle_slot(Planner *planner, Column *column)
{
    Pattern *pattern = column->pattern;
    g_ptr_array_add(planner->settled, pattern);
    planner->open[pattern->type]--;
    column->most--;
    column->value--;
    for (const PatternPart *part = pattern->parts; part < pattern->parts + pattern->part_count; part++) {
        planner->given[part->item] += part->count;
        planner->wanted[part->item] -= part->count;
    }
}

static Column *most_used(const Planner *planner)
{
    Column *most = NULL;
    for (guint i = 0; i < planner->columns->len; i++) {
        Column *column = &g_array_index(planner->columns, Column, i);
        if (column->value > (most != NULL ? most->value : NEGLIGIBLE) && is_usable(planner, column))
            most = column;
    }
    return most;
}

/* Settles the whole slots in the solution, or if it has none, one in `step` of the others. Returns whether
 * any was settled. */
static bool settle(Planner *planner, uint32_t step)
{
    guint before = planner->settled->len;
    double slots = 0;
    for (guint i = 0; i < planner->columns->len; i++) {
        Column *column = &g_array_index(planner->columns, Column, i);
        column->value = linear_program_value(planner->program, column->number);
        while (column->value >= 1 - NEGLIGIBLE && is_usable(planner, column))
            settle_slot(planner, column);
        slots += column->value;
    }
    if (planner->settled->len > before)
        return true;
    for (Column *column;
         planner->settled->len - before < slots / step && (column = most_used(planner)) != NULL;)
        settle_slot(planner, column);
    return planner->settled->len > before;
}

/* Whether the solution gives the waiting jobs, whose columns come first, a place between them. */
static bool starts_any(const Planner *planner)
{
    double jobs = 0;
    for (int column = 0; column < (int)planner->packing->waiting_count; column++)
        jobs += linear_program_value(planner->program, column);
    return jobs >= 1 - NEGLIGIBLE;
}

/* Half of the work is for the first solution. If the rest runs low, slots are settled in larger steps. */
static bool settle_all(Planner *planner)
{
    double work = *planner->work;
    if (!solve(planner, FIRST_SEARCHES, work / 2) || !starts_any(planner))
        return false;
    while (settle(planner, *planner->work > work / 4 ? SETTLING_STEP : 2))
        if (!solve(planner, LATER_SEARCHES, work / 8))
            return false;
    return true;
}

static bool has_more_places(const Planner *planner)
{
    const Packing *packing = planner->packing;
    for (const WaitingJobs *jobs = packing->waiting; jobs < packing->waiting + packing->waiting_count;
         jobs++) {
        uint32_t places = 0;
        for (uint32_t slot = 0; slot < packing->slot_count; slot++)
            places += packing_places(packing, slot)[jobs->item];
        if (places > planner->required[jobs->item])
            return true;
    }
    return false;
}

static void clear_column(void *column)
{
    g_free(((Column *)column)->pattern);
}

bool packing_improve(Packing *packing, double *work)
{
    if (packing->waiting_count == 0 || packing->slot_count == 0)
        return false;
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));
    g_array_set_clear_func(columns, clear_column);
    g_autoptr(GPtrArray) settled = g_ptr_array_new();
    g_autofree uint32_t *required = g_new0(uint32_t, packing->item_count);
    g_autofree uint32_t *given = g_new0(uint32_t, packing->item_count);
    g_autofree uint32_t *wanted = g_new0(uint32_t, packing->item_count);
    g_autofree uint32_t *open = g_new0(uint32_t, packing->type_count);
    LinearProgram *program = linear_program_new((int)(packing->item_count + packing->type_count));
    Planner planner = {packing, program, columns, settled, required, given, wanted, open, INFINITY, work};
    add_jobs(&planner);
    add_present_patterns(&planner);
    bool is_settled = settle_all(&planner);
    linear_program_free(program);
    if (!is_settled)
        return false;
    packing_assign(packing, settled, work);
    return packing_repair(packing, required, work) && has_more_places(&planner);
}

void packing_clear(Packing *packing)
{
    for (uint32_t i = 0; i < packing->type_count; i++) {
        g_free(packing->types[i].room);
        g_free(packing->types[i].needs);
    }
    g_free(packing->types);
    g_free(packing->type_of);
    g_free(packing->waiting);
    g_free(packing->places);
}
