/* This is priority sampling (Duffield, Lund and Thorup): a class's priority is its number of jobs over a
 * random fraction. Classes are tried by falling priority, and each then counts for its own number or for the
 * first priority that was left out, whichever is more. Over many cycles every class gets its due. */
#include "negotiator/rules/demand-sample.h"

#include "classad/limits.h"
#include "negotiator/match/emptied.h"
#include "negotiator/pool/classes.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/measured.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/cycle-services.h"

#include <math.h>
#include <string.h>

enum {
    MAX_SAMPLED = 128,
    /* The budget, in the evaluator's steps. Quiet cycles save theirs up to a limit, and the first begins
     * there. */
    STEPS_PER_CYCLE = 1500,
    MOST_SAVED_STEPS = 20000,
    STEPS_PER_SLOT_OR_CLASS = 6,
    STEPS_TO_BEGIN = 20,
    /* Requirements that need more are taken to fail. */
    MOST_STEPS_OF_ONE = LIMIT_STEPS / 100,
    MAX_NAMES_READ = 256,
    TRIALS_IN_A_HALF_LIFE = 4,
};

/* The idle jobs of a class, or one running job. */
typedef struct {
    const Job *job; /* the first by id */
    uint64_t key;   /* the same in every process */
    double count, started, priority;
    uint32_t shape; /* NOWHERE unless it is in the sample, and fits some kind */
    double weight;  /* for how many jobs each of them counts */
} Candidate;

/* A machine that stands for its kind, as if it were empty and as large as any of them. */
typedef struct {
    const SortedMachine *machine; /* NULL if the kind has none at present */
    uint64_t lot;
    RoughSize largest;
    const Ad *ad; /* NULL until it is needed */
} Example;

struct DemandSample {
    const RuleContext *context;
    Demand *demand;
    Candidate *of_classes; /* by JobClass.index */
    GPtrArray *taken;      /* of Candidate */
    Example *examples;     /* by kind; NULL until they are needed */
    int64_t steps_left;
    GHashTable *names_read; /* of machines, in this cycle */
    GPtrArray *new_names;   /* those of them that the kinds have yet to hear of */
    const Ad *machine_ad;   /* being tried */
};

/* Choosing jobs. */

static double priority_of(double count, uint64_t key, int64_t now)
{
    return count * 0x1p53 / (double)((hash_step(hash_step(key, (uint64_t)now), key) >> 11) + 1);
}

static int compare_priorities(const void *left, const void *right)
{
    const Candidate *a = *(Candidate *const *)left, *b = *(Candidate *const *)right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return job_compare_ids(a->job, b->job);
}

/* The sample, and the first that is left out of it. */
static void keep_highest(GPtrArray *line)
{
    g_ptr_array_sort(line, compare_priorities);
    g_ptr_array_set_size(line, (gint)MIN(line->len, MAX_SAMPLED + 1));
}

/* Once the line has been cut short, its last stays where it is, and few are higher. */
static void line_up(GPtrArray *line, Candidate *candidate, double *least)
{
    if (candidate->priority < *least)
        return;
    g_ptr_array_add(line, candidate);
    if (line->len < 2 * MAX_SAMPLED)
        return;
    keep_highest(line);
    *least = ((const Candidate *)line->pdata[MAX_SAMPLED])->priority;
}

static void count_idle_jobs(DemandSample *sample)
{
    const GPtrArray *submitters = pool_submitters(sample->context->pool);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
            if (run->autocluster->parallel)
                continue;
            Candidate *candidate = &sample->of_classes[run->autocluster->job_class->index];
            if (candidate->job == NULL || job_compare_ids(run->jobs[0], candidate->job) < 0)
                candidate->job = run->jobs[0];
            candidate->count += run->count;
        }
    }
}

/* Of Candidate, by falling priority. */
static GPtrArray *choose_jobs(DemandSample *sample)
{
    const RuleContext *context = sample->context;
    const GPtrArray *classes = pool_classes(context->pool)->of_jobs, *others = pool_other_jobs(context->pool);
    guint running = sample->demand->is_first ? others->len : 0;
    sample->of_classes = context_new0(context, Candidate, classes->len + running);
    count_idle_jobs(sample);

    GPtrArray *line = context_list(context, NULL);
    double least = 0;
    for (guint i = 0; i < classes->len + running; i++) {
        Candidate *candidate = &sample->of_classes[i];
        const Job *other = i >= classes->len ? others->pdata[i - classes->len] : NULL;
        if (other != NULL && job_is_running(context->evaluator, other->ad))
            *candidate = (Candidate){.job = other, .count = 1};
        candidate->shape = NOWHERE;
        if (candidate->job == NULL)
            continue;
        candidate->key = other != NULL
                             ? hash_step(hash_step(0, (uint64_t)other->cluster), (uint64_t)other->proc)
                             : ((const JobClass *)classes->pdata[i])->signature->hash;
        candidate->priority = priority_of(candidate->count, candidate->key, context->now);
        line_up(line, candidate, &least);
    }
    keep_highest(line);
    return line;
}

/* Choosing machines. */

/* It is drawn by lot in each cycle, for the sake of what the kinds cannot tell apart. But GPUs are counted in
 * its list of devices, so it has the most of those. */
static void choose_examples(DemandSample *sample)
{
    const MachineKinds *kinds = sample->demand->kinds;
    sample->examples = context_new0(sample->context, Example, kinds->count);
    for (const SortedMachine *machine = kinds->machines; machine < kinds->machines + kinds->machine_count;
         machine++) {
        Example *example = &sample->examples[machine->kind];
        const Expr *name = ad_lookup(machine->slot->ad, NAME("Name"));
        uint64_t lot = hash_step(name != NULL ? expr_hash(name) : 0, (uint64_t)sample->context->now);
        RoughSize *largest = &example->largest;
        if (example->machine == NULL || machine->size.gpus > largest->gpus ||
            (machine->size.gpus == largest->gpus && lot > example->lot)) {
            example->machine = machine;
            example->lot = lot;
        }
        *largest = (RoughSize){greater(largest->cpus, machine->size.cpus),
                               greater(largest->memory, machine->size.memory),
                               greater(largest->gpus, machine->size.gpus)};
    }
}

static const GPtrArray *no_children(G_GNUC_UNUSED const Ad *slot, G_GNUC_UNUSED void *data)
{
    return NULL;
}

static bool is_sized(const Name *name)
{
    return name_equal(name, NAME("Cpus")) || name_equal(name, NAME("Memory")) ||
           name_equal(name, NAME("GPUs"));
}

/* A new ad is dear, and overrides do for most machines. */
static bool needs_emptying(Evaluator *evaluator, const Slot *slot)
{
    if (!slot->partitionable)
        return false;
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, slot->ad);
    for (const Resource *resource = resources->items; resource < resources->items + resources->count;
         resource++)
        if (ad_lookup(slot->ad, resource->available) != NULL ||
            !(is_sized(resource->name) || name_equal(resource->name, NAME("Disk"))))
            return true;
    return false;
}

static const Ad *ad_of(const DemandSample *sample, Example *example)
{
    const RuleContext *context = sample->context;
    const Slot *slot = example->machine->slot;
    if (example->ad == NULL && needs_emptying(context->evaluator, slot))
        example->ad =
            context_own(context, (void *)slot_emptied(context->evaluator, slot->ad, no_children, NULL),
                        (GDestroyNotify)ad_unref);
    return example->ad = example->ad ?: slot->ad;
}

/* Trying a job on a machine. */

static void note_name(DemandSample *sample, const Name *name)
{
    if (g_hash_table_size(sample->names_read) < MAX_NAMES_READ &&
        !g_hash_table_contains(sample->names_read, name->key)) {
        g_hash_table_add(sample->names_read, (void *)name_ref(name->key));
        if (!slot_attribute_is_measured(name))
            g_ptr_array_add(sample->new_names, (void *)name->key);
    }
}

/* Nearly every job reads the sizes, to no other end than to fit. A device's ad has a name of its own. */
static void observe_lookup(const Scope *scope, const Name *name, void *data)
{
    DemandSample *sample = data;
    if (scope->ad != sample->machine_ad || name == NULL || name_is_special(name) || is_sized(name) ||
        name_equal(name, NAME("Disk")))
        return;
    const Expr *expr = g_str_has_prefix(name->key->text, "gpus_") ? ad_lookup(scope->ad, name) : NULL;
    if (expr == NULL || expr_kind(expr) != EXPR_AD)
        note_name(sample, name);
}

static bool holds(DemandSample *sample, const Scope *my, const Scope *target)
{
    Evaluator *evaluator = sample->context->evaluator;
    const Expr *requirements = ad_lookup(my->ad, NAME("Requirements"));
    if (requirements == NULL)
        return false;
    bool is_true = value_is_true(evaluate_within(evaluator, requirements, my, target, MOST_STEPS_OF_ONE));
    sample->steps_left -= STEPS_TO_BEGIN + evaluator_steps(evaluator);
    return is_true;
}

/* Whether both Requirements hold, if the machine is idle and has this size. */
static bool accepts(DemandSample *sample, Example *example, RoughSize size, const Scope *job)
{
    const Override idle[] = {
        {NAME("Cpus"), quantity_value(size.cpus)},       {NAME("Memory"), quantity_value(size.memory)},
        {NAME("Disk"), value_integer(INT64_C(1) << 50)}, {NAME("State"), value_cstring("Unclaimed")},
        {NAME("Activity"), value_cstring("Idle")},       {NAME("LoadAvg"), value_real(0)},
        {NAME("AdjustedLoadAvg"), value_real(0)},        {NAME("ScarcityPrice"), value_real(0)},
        {NAME("GPUs"), quantity_value(size.gpus)}, /* last, since a machine with none may not say so */
    };
    const Scope machine = {sample->machine_ad = ad_of(sample, example), idle,
                           G_N_ELEMENTS(idle) - (example->largest.gpus == 0)};
    Evaluator *evaluator = sample->context->evaluator;
    evaluator_seed(evaluator, example->lot);
    evaluator_observe(evaluator, observe_lookup, sample);
    bool fits = holds(sample, job, &machine) && holds(sample, &machine, job);
    evaluator_observe(evaluator, NULL, NULL);
    evaluator_reset(evaluator);
    return fits;
}

/* Sizes tell kinds apart only for a job that minds more than having room, as with `Memory > 500000`. That
 * shows if a machine which has just what the job asks for gives another answer. */
static KindSet try_each_kind(DemandSample *sample, const Scope *job, RoughSize requests)
{
    if (sample->examples == NULL)
        choose_examples(sample);
    RoughSize size = rough_size(requests.cpus, requests.memory, requests.gpus);
    KindSet set = 0;
    Example *witness = NULL;
    for (uint32_t kind = 0; kind < sample->demand->kinds->count; kind++) {
        Example *example = &sample->examples[kind];
        const RoughSize *largest = &example->largest;
        if (example->machine == NULL || !rough_size_within(size, *largest))
            continue;
        /* A job that only just fits may be above the size as rounded. */
        RoughSize room = {greater(largest->cpus, requests.cpus), greater(largest->memory, requests.memory),
                          greater(largest->gpus, requests.gpus)};
        bool fits = accepts(sample, example, room, job);
        witness = set == 0 ? example : witness;
        set |= fits ? kind_bit(kind) : 0;
    }
    if (witness != NULL && accepts(sample, witness, requests, job) != (set != 0)) {
        note_name(sample, NAME("Cpus"));
        note_name(sample, NAME("Memory"));
        note_name(sample, NAME("GPUs"));
    }
    return set;
}

/* NOWHERE if the job fits no kind. */
static uint32_t try_job(DemandSample *sample, const Ad *job, const Group *group, int64_t trial)
{
    const RuleContext *context = sample->context;
    Evaluator *evaluator = context->evaluator;
    const SubmitterFigures at_rest = {.group = context->policy->groups->count > 1 ? group->name : NULL,
                                      .negotiating_group = group->name};
    Override figures[SUBMITTER_FIGURE_COUNT];
    const Scope scope = {job, figures, figure_overrides(&at_rest, FIGURES_OF_JOB, figures)};
    const RoughSize requests = {greater(1, ad_number(evaluator, job, NAME("RequestCpus"), 1)),
                                greater(1, ad_number(evaluator, job, NAME("RequestMemory"), 1)),
                                greater(0, ad_number(evaluator, job, NAME("RequestGPUs"), 0))};
    KindSet kinds = 0;
    /* Each round but the last makes more kinds, and none needs a name that was read before. */
    for (bool changed = true; changed;) {
        kinds = try_each_kind(sample, &scope, requests);
        changed = demand_refine_kinds(sample->demand, sample->new_names);
        g_ptr_array_set_size(sample->new_names, 0);
        sample->examples = changed ? NULL : sample->examples;
    }
    RoughSize size = rough_size(requests.cpus, requests.memory, requests.gpus);
    return kinds != 0 ? demand_find_shape(sample->demand, size, kinds, trial) : NOWHERE;
}

/* A trial holds for a class in one group, and only for a while, as the examples are drawn by lot. The
 * classes' whiles end at different times. */
static int64_t trial_of(const DemandSample *sample, const Candidate *candidate, const Group *group)
{
    uint64_t key = hash_step(candidate->key, g_str_hash(group->name));
    uint64_t seconds = (uint64_t)(sample->demand->half_life / TRIALS_IN_A_HALF_LIFE) + 1;
    return (int64_t)(hash_step(key, ((uint64_t)sample->context->now + key % seconds) / seconds) >> 4) + 1;
}

/* False if that takes a trial, and the budget is spent. */
static bool find_shape(DemandSample *sample, Candidate *candidate)
{
    const RuleContext *context = sample->context;
    const Job *job = candidate->job;
    g_autofree char *runner =
        job->submitter == NULL ? pool_job_submitter_name(context->pool, context->evaluator, job->ad) : NULL;
    const char *submitter = job->submitter != NULL ? job->submitter->name : runner ?: "";
    const Group *group = group_of_submitter(context->policy->groups, submitter);
    int64_t trial = trial_of(sample, candidate, group);
    candidate->shape = demand_recall_shape(sample->demand, trial);
    if (candidate->shape == NOWHERE && sample->steps_left <= 0)
        return false;
    if (candidate->shape == NOWHERE)
        candidate->shape = try_job(sample, job->ad, group, trial);
    if (candidate->shape != NOWHERE)
        shape_set_latest(demand_shape(sample->demand, candidate->shape), job, submitter);
    return true;
}

DemandSample *demand_sample_new(const RuleContext *context, Demand *demand)
{
    DemandSample *sample = context_new0(context, DemandSample, 1);
    const PoolClasses *classes = pool_classes(context->pool);
    *sample = (DemandSample){
        .context = context,
        .demand = demand,
        .steps_left = (demand->is_first ? MOST_SAVED_STEPS : MIN(demand->saved_steps, MOST_SAVED_STEPS)) +
                      STEPS_PER_CYCLE +
                      STEPS_PER_SLOT_OR_CLASS * ((int64_t)classes->offering->len + classes->of_jobs->len),
        .names_read = context_table(context, NULL, NULL, (GDestroyNotify)name_unref, NULL),
        .new_names = context_list(context, NULL),
    };
    note_name(sample, NAME("Requirements"));
    GPtrArray *line = sample->taken = choose_jobs(sample);
    guint taken = 0;
    while (taken < MIN(line->len, MAX_SAMPLED) && find_shape(sample, line->pdata[taken]))
        taken++;
    demand->saved_steps = CLAMP(sample->steps_left, 0, MOST_SAVED_STEPS);

    double left_out = taken < line->len ? ((const Candidate *)line->pdata[taken])->priority : 0;
    g_ptr_array_set_size(line, (gint)taken);
    for (guint i = 0; i < taken; i++) {
        Candidate *candidate = line->pdata[i];
        if (candidate->shape == NOWHERE)
            continue;
        double jobs = greater(candidate->count, left_out);
        candidate->weight = jobs / candidate->count;
        Shape *shape = demand_shape(demand, candidate->shape);
        if (candidate->job->autocluster != NULL) {
            shape->waiting += jobs;
            shape->waiting_seconds += jobs * demand->step;
        } else {
            shape->starts += jobs;
        }
    }
    return sample;
}

/* The submitters are in no stated order, so only whole numbers are added up over them. */
void demand_sample_count_starts(const DemandSample *sample)
{
    const GPtrArray *submitters = pool_submitters(sample->context->pool);
    const Cycle *cycle = sample->context->cycle;
    double all = 0;
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        uint32_t left = cycle_submitter(cycle, submitter)->matched;
        for (const JobRun *run = submitter->runs; left > 0 && run < submitter->runs + submitter->run_count;
             run++) {
            uint32_t started = MIN(cycle_matched(cycle, run), left);
            sample->of_classes[run->autocluster->job_class->index].started += started;
            all += started;
            left -= started;
        }
    }
    sample->demand->starts += all;
    for (guint i = 0; i < sample->taken->len; i++) {
        const Candidate *candidate = sample->taken->pdata[i];
        if (candidate->shape != NOWHERE)
            demand_shape(sample->demand, candidate->shape)->starts += candidate->started * candidate->weight;
    }
}
