/* A cycle reads and writes the whole note, so that is flat lists of integers, which need no memory of their
 * own and read back exactly. Sums are in millionths. */
#include "negotiator/rules/demand.h"

#include "classad/literal.h"
#include "negotiator/rules/note-lists.h"

#include <math.h>

enum {
    FIRST_STEP = 60,
    /* After so many half-lives, under a hundredth is left of the shapes that needed an attribute. */
    ATTRIBUTE_LIFETIME = 7,
    KINDS_IN_A_FIELD = MAX_KINDS / 2,
};

static const double UNITS = 1e6, MOST_UNITS = 0x1p61, NEGLIGIBLE_DEMAND = 1e-6;

typedef enum {
    FIELD_CPUS,
    FIELD_MEMORY,
    FIELD_GPUS,
    FIELD_FIRST_KINDS,
    FIELD_OTHER_KINDS,
    FIELD_WAITING_SECONDS,
    FIELD_STARTS,
    FIELD_TRIAL,
    FIELD_CLUSTER,
    FIELD_PROC,
    FIELD_SUBMITTER,
    FIELD_COUNT,
} ShapeField;

static double from_units(int64_t units)
{
    return (double)MAX(units, 0) / UNITS;
}

static const Expr *in_units(double amount)
{
    return expr_from_integer((int64_t)lesser(amount * UNITS, MOST_UNITS));
}

static void clear_shape(void *shape)
{
    expr_unref(((Shape *)shape)->submitter);
}

static void load_shapes(Demand *demand, const Expr *list, double fading)
{
    g_array_set_size(demand->shapes, (guint)MIN(list_length(list) / FIELD_COUNT, MAX_SHAPES));
    for (guint place = 0; place < demand->shapes->len; place++) {
        size_t first = (size_t)place * FIELD_COUNT;
        int64_t fields[FIELD_SUBMITTER];
        for (size_t field = 0; field < FIELD_SUBMITTER; field++)
            fields[field] = list_integer(list, first + field);
        bool is_named = list_literal(list, first + FIELD_SUBMITTER).type == VALUE_STRING;
        *demand_shape(demand, place) = (Shape){
            .size = {(double)MAX(1, fields[FIELD_CPUS]), (double)fields[FIELD_MEMORY],
                     (double)fields[FIELD_GPUS]},
            .kinds =
                (KindSet)fields[FIELD_OTHER_KINDS] << KINDS_IN_A_FIELD | (KindSet)fields[FIELD_FIRST_KINDS],
            .waiting_seconds = fading * from_units(fields[FIELD_WAITING_SECONDS]),
            .starts = fading * from_units(fields[FIELD_STARTS]),
            .trial = fields[FIELD_TRIAL],
            .cluster = fields[FIELD_CLUSTER],
            .proc = fields[FIELD_PROC],
            .submitter =
                is_named ? expr_ref(expr_child(list, first + FIELD_SUBMITTER)) : expr_from_string(""),
        };
    }
}

static void follow_kinds(Demand *demand)
{
    for (guint place = 0; place < demand->shapes->len; place++) {
        Shape *shape = demand_shape(demand, place);
        shape->kinds = machine_kinds_follow(demand->kinds, shape->kinds);
        shape->trial = 0;
    }
}

double demand_age(const Ad *note, int64_t now)
{
    return greater(0, (double)now - (double)literal_integer(note, NAME("Updated")));
}

double demand_unread(const Ad *note, int64_t now)
{
    return (double)MAX(0, literal_integer(note, NAME("UnreadSeconds"))) + demand_age(note, now);
}

static double count_running(const Pool *pool)
{
    const GPtrArray *submitters = pool_submitters(pool);
    double running = 0;
    for (guint i = 0; i < submitters->len; i++)
        running += ((const Submitter *)submitters->pdata[i])->slot_count;
    return running;
}

Demand *demand_new(const RuleContext *context, const Ad *note, double half_life)
{
    Demand *demand = context_new0(context, Demand, 1);
    demand->shapes = context_array(context, sizeof(Shape));
    g_array_set_clear_func(demand->shapes, clear_shape);
    demand->is_first = note == NULL;
    demand->updated = context->now;
    demand->half_life = half_life;
    double elapsed = note != NULL ? demand_age(note, context->now) : FIRST_STEP;
    double fading = exp2(-elapsed / half_life), running = count_running(context->pool);
    demand->step = CLAMP(elapsed, 1, LONGEST_STEP);
    demand->seconds = note != NULL ? greater(demand->step, (1 - fading) * half_life / G_LN2) : demand->step;
    demand->running_seconds = running * demand->seconds;
    /* Those that run already have to have started. */
    demand->starts = running;
    if (note != NULL) {
        demand->unread = demand_unread(note, context->now);
        demand->saved_steps = MAX(0, literal_integer(note, NAME("SavedSteps")));
        demand->seconds += fading * from_units(literal_integer(note, NAME("Seconds")));
        demand->running_seconds += fading * from_units(literal_integer(note, NAME("RunningSeconds")));
        demand->starts = fading * from_units(literal_integer(note, NAME("Starts")));
        load_shapes(demand, note_list(note, NAME("Shapes")), fading);
    }
    bool changed = false;
    demand->kinds = machine_kinds_new(context, note, elapsed, ATTRIBUTE_LIFETIME * half_life, &changed);
    if (changed)
        follow_kinds(demand);
    return demand;
}

static double worth_of(const Demand *demand, const Shape *shape)
{
    double jobs = demand_of(demand, shape);
    return shape->kinds != 0 && jobs > NEGLIGIBLE_DEMAND ? jobs / greater(shape->capacity, 1) : 0;
}

static int compare_descending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

/* That of the least shape to keep. */
static double least_worth(const double *worths, size_t count)
{
    if (count <= MAX_SHAPES)
        return 0;
    g_autofree double *sorted = g_memdup2(worths, count * sizeof *worths);
    qsort(sorted, count, sizeof *sorted, compare_descending);
    return sorted[MAX_SHAPES - 1];
}

static void save_shape(const Shape *shape, const Expr **fields)
{
    fields[FIELD_CPUS] = expr_from_integer((int64_t)shape->size.cpus);
    fields[FIELD_MEMORY] = expr_from_integer((int64_t)shape->size.memory);
    fields[FIELD_GPUS] = expr_from_integer((int64_t)shape->size.gpus);
    fields[FIELD_FIRST_KINDS] = expr_from_integer((int64_t)(shape->kinds & (kind_bit(KINDS_IN_A_FIELD) - 1)));
    fields[FIELD_OTHER_KINDS] = expr_from_integer((int64_t)(shape->kinds >> KINDS_IN_A_FIELD));
    fields[FIELD_WAITING_SECONDS] = in_units(shape->waiting_seconds);
    fields[FIELD_STARTS] = in_units(shape->starts);
    fields[FIELD_TRIAL] = expr_from_integer(shape->trial);
    fields[FIELD_CLUSTER] = expr_from_integer(shape->cluster);
    fields[FIELD_PROC] = expr_from_integer(shape->proc);
    fields[FIELD_SUBMITTER] = expr_ref(shape->submitter);
}

void demand_save(const Demand *demand, AdBuilder *note)
{
    ad_builder_set(note, NAME("Updated"), value_integer(demand->updated));
    ad_builder_set(note, NAME("UnreadSeconds"), value_truncated(demand->unread));
    ad_builder_set(note, NAME("SavedSteps"), value_integer(demand->saved_steps));
    ad_builder_take(note, NAME("Seconds"), in_units(demand->seconds));
    ad_builder_take(note, NAME("RunningSeconds"), in_units(demand->running_seconds));
    ad_builder_take(note, NAME("Starts"), in_units(demand->starts));
    machine_kinds_save(demand->kinds, note);

    const Expr *fields[MAX_SHAPES * FIELD_COUNT];
    size_t kept = 0;
    g_autofree double *worths = g_new(double, demand->shapes->len);
    for (guint place = 0; place < demand->shapes->len; place++)
        worths[place] = worth_of(demand, demand_shape(demand, place));
    double least = least_worth(worths, demand->shapes->len);
    /* Of equals, as many are kept as the better ones leave room for. */
    size_t room_for_least = MAX_SHAPES;
    for (guint place = 0; place < demand->shapes->len; place++)
        room_for_least -= worths[place] > least;
    for (guint place = 0; place < demand->shapes->len; place++) {
        double worth = worths[place];
        if (worth == 0 || worth < least || (worth == least && room_for_least == 0))
            continue;
        room_for_least -= worth == least;
        save_shape(demand_shape(demand, place), &fields[FIELD_COUNT * kept++]);
    }
    ad_builder_take(note, NAME("Shapes"), expr_new_list(fields, FIELD_COUNT * kept));
}

bool demand_refine_kinds(Demand *demand, const GPtrArray *names)
{
    bool changed = machine_kinds_refine(demand->kinds, names);
    if (changed)
        follow_kinds(demand);
    return changed;
}

uint32_t demand_find_shape(Demand *demand, RoughSize size, KindSet kinds, int64_t trial)
{
    guint place = 0;
    while (place < demand->shapes->len && (demand_shape(demand, place)->kinds != kinds ||
                                           !rough_size_equal(demand_shape(demand, place)->size, size)))
        place++;
    if (place == demand->shapes->len)
        g_array_append_vals(demand->shapes, &(Shape){.size = size, .kinds = kinds}, 1);
    demand_shape(demand, place)->trial = trial;
    return place;
}

uint32_t demand_recall_shape(const Demand *demand, int64_t trial)
{
    for (guint place = 0; place < demand->shapes->len; place++)
        if (demand_shape(demand, place)->trial == trial)
            return place;
    return NOWHERE;
}

void shape_set_latest(Shape *shape, const Job *job, const char *submitter)
{
    shape->cluster = job->cluster;
    shape->proc = job->proc;
    if (shape->submitter != NULL && g_str_equal(expr_literal(shape->submitter).string, submitter))
        return;
    expr_unref(shape->submitter);
    shape->submitter = expr_from_string(submitter);
}
