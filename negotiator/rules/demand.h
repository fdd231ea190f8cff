/* Recent demand: for each shape of job, how many have been running or waiting, as a mean that fades with a
 * half-life. A shape is a size, and the kinds of machine on which such a job can run.
 *
 * Waiting jobs are counted. Running ones cannot be, as an HTCondor pool does not show their ads: the pool's
 * running jobs are shared out among the shapes by how many of each have lately started. */
#pragma once

#include "negotiator/rules/machine-kinds.h"

enum {
    MAX_SHAPES = 128, /* that a note keeps */
    /* The most seconds that a cycle's queue stands for. Its jobs may have only just come. */
    LONGEST_STEP = 900,
};

typedef struct {
    RoughSize size;
    KindSet kinds;
    double waiting_seconds, starts; /* sums, faded */
    double waiting;                 /* jobs, in this cycle */
    int64_t trial;                  /* names the job that was last found to have this shape; 0 for none */
    int64_t cluster, proc;          /* of the latest such job */
    const Expr *submitter;          /* a string: whose that was */
    /* For the owner to fill in. */
    double capacity;   /* how many such jobs the empty pool holds */
    uint32_t machines; /* on how many */
} Shape;

typedef struct {
    MachineKinds *kinds;
    GArray *shapes;
    bool is_first; /* nothing had been learned before this cycle */
    double step;   /* the seconds that this cycle's queue stands for */
    double unread; /* the seconds since any expression read a price; for the owner to reset */
    double half_life;
    int64_t saved_steps; /* what the samples have left of their budget */

    /* Sums over the whole pool, faded. */
    double seconds, running_seconds, starts;
    int64_t updated;
} Demand;

/* What demand_save() left in the note, which may be NULL, brought up to now with the jobs that are running.
 * The context owns it. */
Demand *demand_new(const RuleContext *context, const Ad *note, double half_life);
/* Keeps the shapes that take the largest part of their capacity. */
void demand_save(const Demand *demand, AdBuilder *note);
/* Without reading the rest of the note: the seconds since it was written, and what `unread` would be. */
double demand_age(const Ad *note, int64_t now);
double demand_unread(const Ad *note, int64_t now);

/* As machine_kinds_refine(), and the shapes follow. */
bool demand_refine_kinds(Demand *demand, const GPtrArray *names);
/* The place of this shape, which is added if need be. `trial` is a positive number that stands for the job
 * until the kinds change, or another job is found to have the shape. */
uint32_t demand_find_shape(Demand *demand, RoughSize size, KindSet kinds, int64_t trial);
/* The place that was found in that trial, or NOWHERE. */
uint32_t demand_recall_shape(const Demand *demand, int64_t trial);
void shape_set_latest(Shape *shape, const Job *job, const char *submitter);

static inline Shape *demand_shape(const Demand *demand, uint32_t place)
{
    return &g_array_index(demand->shapes, Shape, place);
}

/* The mean number of such jobs. Those that wait now count in full, if they are more than usual. */
static inline double demand_of(const Demand *demand, const Shape *shape)
{
    double part = shape->starts > 0 ? shape->starts / greater(demand->starts, shape->starts) : 0;
    return greater(shape->waiting, shape->waiting_seconds / demand->seconds) +
           part * demand->running_seconds / demand->seconds;
}
