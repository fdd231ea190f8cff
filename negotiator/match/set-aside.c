/* Only ads that risks.c finds risky by their form are tried (trials.c): first on a sample of the other side,
 * and if that shows a fault, on all of it. Jobs go first, then knobs, then slots, so that a slot is not
 * blamed for a job that is set aside. The limits below bound the work, however many ads are at fault. */
#include "classad/limits.h"
#include "negotiator/match/matcher-private.h"
#include "negotiator/match/risks.h"
#include "negotiator/match/trials.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/tallies.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* The risky ads of one side share this many first trials, and this much work in them. Whatever a sample
     * misses is rare, and so costs the searches little. */
    SAMPLE_TRIALS = 2048,
    SAMPLE_STEPS = 16 * LIMIT_STEPS,
    /* Once a side has cost this much, a risky ad that fails in its sample is set aside altogether. */
    THOROUGH_STEPS = 200 * LIMIT_STEPS,
    STEPS_PER_TRIAL = 100,
    SAMPLE_OF_KNOWN_FAULT = 2 * MANY_RUNAWAYS,
};

/* Slots of one class that agree in all that its risky expressions read. */
typedef struct {
    const TrialExprs *exprs;
    GPtrArray *slots; /* by name */
    uint64_t hash;
    bool bars_all;
    bool *bars;  /* by JobClass.index; NULL if it bars none, or all */
    char *fault; /* a clause about the first of them, if they are at fault */
} AlikeSlots;

typedef struct {
    bool from_all;
    uint32_t barred_slots;
    char *reason;          /* a clause about the job; NULL if nothing is amiss */
    const char *barred_by; /* the fault of some slots that are set aside from it, or NULL */
    bool at_fault;
    const Job *first;
    uint32_t count;
} JobFindings;

struct SetAside {
    Matcher *matcher;
    const PoolClasses *classes;
    MatchPolicy policy;             /* without the knobs that are at fault */
    GPtrArray *slots, *job_classes; /* in the order of trials: by name, and by hash */
    GPtrArray *exprs, *alike_sets;
    AlikeSlots **alike_of;     /* by place among the offering slots */
    JobFindings *job_findings; /* by JobClass.index */
    GPtrArray *warnings;
    TrialRunner runner;
};

static const char *fault_words(TrialFaultKind kind)
{
    return kind == FAULT_CYCLE ? "refers to itself, or through too many attributes"
                               : "is too much work to evaluate";
}

/* One risky ad, to be tried against the ads of the other side. */
typedef struct {
    SetAside *set_aside;
    const TrialExprs *exprs;
    const Ad *ad;
    bool is_job;
    uint32_t place, risky_count; /* its own among those of its side, and how many there are */
} RiskyAd;

static uint32_t other_count(const RiskyAd *risky)
{
    return (risky->is_job ? risky->set_aside->slots : risky->set_aside->job_classes)->len;
}

static TrialFault try_other(const RiskyAd *risky, uint32_t other)
{
    SetAside *set_aside = risky->set_aside;
    set_aside->runner.steps += STEPS_PER_TRIAL;
    if (risky->is_job) {
        const Slot *slot = set_aside->slots->pdata[other];
        return trial_run(&set_aside->runner, risky->exprs, risky->ad, slot->ad, slot->slot_class->signature);
    }
    Signature *job = ((const JobClass *)set_aside->job_classes->pdata[other])->signature;
    return trial_run(&set_aside->runner, risky->exprs, risky->ad, job->ad, job);
}

/* The first fault in an even sample of the other side, which starts elsewhere for each risky ad. */
static TrialFault try_sample(const RiskyAd *risky)
{
    const TrialRunner *runner = &risky->set_aside->runner;
    bool known = runaways_count(&runner->runaways, risky->exprs->key).of_my > 0;
    uint32_t count = other_count(risky);
    uint32_t size = MIN(count, MAX(SAMPLE_TRIALS / risky->risky_count, known ? SAMPLE_OF_KNOWN_FAULT : 1));
    int64_t last_step = known ? INT64_MAX : runner->steps + SAMPLE_STEPS / risky->risky_count;
    for (uint32_t i = 0; i < size && runner->steps <= last_step; i++) {
        TrialFault fault = try_other(risky, (uint32_t)(((uint64_t)i * count / size + risky->place) % count));
        if (fault.kind != FAULT_NONE)
            return fault;
    }
    return (TrialFault){.kind = FAULT_NONE};
}

static bool may_be_thorough(const SetAside *set_aside)
{
    return set_aside->runner.steps < THOROUGH_STEPS;
}

/* A cycle of references is quick to find, so an ad that has one is set aside only from what it cannot match.
 */
static bool always_cycles(const RiskyAd *risky)
{
    if (!may_be_thorough(risky->set_aside))
        return false;
    for (uint32_t i = 0; i < other_count(risky); i++)
        if (try_other(risky, i).kind != FAULT_CYCLE)
            return false;
    return true;
}

static bool job_is_at_fault(const RiskyAd *risky, TrialFault first)
{
    uint32_t slots = other_count(risky);
    uint32_t enough = first.forbids_match ? MIN(slots, MANY_RUNAWAYS) : MANY_RUNAWAYS;
    if (first.whatever_other)
        return slots >= enough;
    if (first.kind == FAULT_CYCLE)
        return always_cycles(risky);
    if (!may_be_thorough(risky->set_aside))
        return slots >= enough;
    uint32_t faults = 0;
    for (uint32_t i = 0; i < slots && faults < enough; i++)
        faults += try_other(risky, i).kind >= FAULT_WORK;
    return faults == enough;
}

/* Leaves in set_aside->job_classes those that are not set aside. */
static void try_jobs(SetAside *set_aside)
{
    GPtrArray *job_classes = set_aside->job_classes;
    RiskyAd risky = {.set_aside = set_aside, .is_job = true};
    for (guint i = 0; i < job_classes->len; i++)
        risky.risky_count += signature_risks(((JobClass *)job_classes->pdata[i])->signature) != RISKS_KNOWN;
    guint kept = 0;
    for (guint i = 0; i < job_classes->len; i++) {
        JobClass *job_class = job_classes->pdata[i];
        JobFindings *found = &set_aside->job_findings[job_class->index];
        TrialExprs *exprs = trial_exprs_of_jobs(job_class->signature);
        if (exprs != NULL) {
            risky.exprs = exprs;
            risky.ad = job_class->signature->ad;
            TrialFault fault = try_sample(&risky);
            found->from_all = found->at_fault = fault.kind != FAULT_NONE && job_is_at_fault(&risky, fault);
            if (found->from_all)
                found->reason = g_strdup_printf(fault.kind == FAULT_STRING
                                                    ? "with a pattern or text of this job's, a slot's %s %s"
                                                    : "its %s %s",
                                                fault.attribute->text, fault_words(fault.kind));
            risky.place++;
            trial_exprs_free(exprs);
        }
        if (!found->from_all)
            job_classes->pdata[kept++] = job_class;
    }
    g_ptr_array_set_size(job_classes, (gint)kept);
}

static guint alike_hash(const void *alike)
{
    return (guint)((const AlikeSlots *)alike)->hash;
}

static const Slot *first_slot(const AlikeSlots *alike)
{
    return alike->slots->pdata[0];
}

static bool alike_bars(const AlikeSlots *alike, const JobClass *job_class)
{
    return alike->bars_all || (alike->bars != NULL && alike->bars[job_class->index]);
}

static gboolean alike_equal(const void *left, const void *right)
{
    const AlikeSlots *a = left, *b = right;
    return a->exprs == b->exprs && a->hash == b->hash;
}

static void alike_free(void *data)
{
    AlikeSlots *alike = data;
    g_ptr_array_unref(alike->slots);
    g_free(alike->bars);
    g_free(alike->fault);
    g_free(alike);
}

static int largest_first(const void *left, const void *right)
{
    const AlikeSlots *a = *(AlikeSlots *const *)left, *b = *(AlikeSlots *const *)right;
    if (a->slots->len != b->slots->len)
        return a->slots->len > b->slots->len ? -1 : 1;
    return strcmp(first_slot(a)->name, first_slot(b)->name);
}

static void find_alike_slots(SetAside *set_aside)
{
    const GPtrArray *slot_classes = set_aside->classes->of_slots;
    for (guint i = 0; i < slot_classes->len; i++)
        g_ptr_array_add(set_aside->exprs,
                        trial_exprs_of_slots(((SlotClass *)slot_classes->pdata[i])->signature,
                                             pool_policy(set_aside->matcher->pool)));
    g_autoptr(GHashTable) known = g_hash_table_new(alike_hash, alike_equal);
    for (guint i = 0; i < set_aside->slots->len; i++) {
        Slot *slot = set_aside->slots->pdata[i];
        AlikeSlots key = {.exprs = set_aside->exprs->pdata[slot->slot_class->index],
                          .hash = slot->slot_class->index};
        if (key.exprs == NULL)
            continue;
        for (guint n = 0; n < key.exprs->inputs->len; n++) {
            const Expr *input = ad_lookup(slot->ad, key.exprs->inputs->pdata[n]);
            key.hash = hash_step(key.hash, input != NULL ? expr_hash(input) : 0);
        }
        AlikeSlots *alike = g_hash_table_lookup(known, &key);
        if (alike == NULL) {
            alike = g_memdup2(&key, sizeof key);
            alike->slots = g_ptr_array_new();
            g_hash_table_add(known, alike);
            g_ptr_array_add(set_aside->alike_sets, alike);
        }
        g_ptr_array_add(alike->slots, slot);
        set_aside->alike_of[slot->offering_at] = alike;
    }
    g_ptr_array_sort(set_aside->alike_sets, largest_first);
}

/* Returns how many job classes it is set aside from. */
static uint32_t find_bars(const RiskyAd *risky, AlikeSlots *alike, TrialFault first)
{
    SetAside *set_aside = risky->set_aside;
    const GPtrArray *job_classes = set_aside->job_classes;
    if (first.kind == FAULT_CYCLE && !first.whatever_other && !may_be_thorough(set_aside))
        return 0;
    alike->bars_all = first.whatever_other || !may_be_thorough(set_aside);
    if (alike->bars_all)
        return job_classes->len;
    alike->bars = g_new0(bool, set_aside->classes->of_jobs->len);
    uint32_t count = 0;
    for (guint i = 0; i < job_classes->len; i++)
        count += alike->bars[((const JobClass *)job_classes->pdata[i])->index] =
            try_other(risky, i).kind != FAULT_NONE;
    alike->bars_all = count == job_classes->len;
    set_aside->matcher->pairs_set_aside |= !alike->bars_all;
    return count;
}

/* The jobs are the fault if each has a risky string, or if most slots have the expression and most jobs do
 * well with it. */
static bool are_jobs_at_fault(const SetAside *set_aside, const AlikeSlots *alike, TrialFault fault,
                              uint32_t barred)
{
    if (barred == 0 || fault.whatever_other)
        return false;
    if (2 * barred < set_aside->job_classes->len && 2 * alike->slots->len > set_aside->slots->len)
        return true;
    for (guint i = 0; i < set_aside->job_classes->len; i++) {
        const JobClass *job_class = set_aside->job_classes->pdata[i];
        if (alike_bars(alike, job_class) && !(signature_risks(job_class->signature) & RISKY_STRINGS))
            return false;
    }
    return true;
}

static void blame(SetAside *set_aside, AlikeSlots *alike, TrialFault fault, uint32_t barred)
{
    bool jobs_at_fault = are_jobs_at_fault(set_aside, alike, fault, barred);
    const char *attribute = fault.attribute->text, *words = fault_words(fault.kind);
    if (!jobs_at_fault)
        alike->fault = g_strdup_printf("%s, whose %s %s", first_slot(alike)->name, attribute, words);
    for (guint i = 0; !jobs_at_fault && i < alike->slots->len; i++)
        g_ptr_array_add(set_aside->warnings,
                        g_strdup_printf(fault.whatever_other
                                            ? "slot %s is set aside: its %s %s"
                                            : "slot %s is set aside from each job for which its %s %s",
                                        ((const Slot *)alike->slots->pdata[i])->name, attribute, words));
    for (guint i = 0; barred > 0 && i < set_aside->job_classes->len; i++) {
        const JobClass *job_class = set_aside->job_classes->pdata[i];
        JobFindings *found = &set_aside->job_findings[job_class->index];
        if (!alike_bars(alike, job_class))
            continue;
        found->barred_slots += alike->slots->len;
        found->at_fault |= jobs_at_fault;
        found->barred_by = found->barred_by ?: alike->fault;
        if (found->reason == NULL && jobs_at_fault)
            found->reason = g_strdup_printf("for this job, a slot's %s %s", attribute, words);
        else if (found->reason == NULL && found->barred_slots == set_aside->slots->len)
            found->reason = g_strdup_printf("every slot is set aside from it, such as %s", found->barred_by);
    }
}

static void try_slots(SetAside *set_aside)
{
    find_alike_slots(set_aside);
    set_aside->runner.steps = 0;
    for (guint i = 0; i < set_aside->alike_sets->len; i++) {
        AlikeSlots *alike = set_aside->alike_sets->pdata[i];
        const RiskyAd risky = {
            set_aside, alike->exprs, first_slot(alike)->ad, false, i, set_aside->alike_sets->len};
        TrialFault fault = try_sample(&risky);
        if (fault.kind != FAULT_NONE)
            blame(set_aside, alike, fault, find_bars(&risky, alike, fault));
    }
}

/* A knob that gives no number is also tried the other way round. */
static bool knob_runs_away(SetAside *set_aside, const Expr *knob)
{
    Evaluator *evaluator = set_aside->runner.evaluator;
    guint slots = set_aside->slots->len, job_classes = set_aside->job_classes->len;
    guint size = job_classes > 0 ? MIN(MAX(slots, job_classes), SAMPLE_TRIALS) : 0;
    int64_t steps = 0;
    for (size_t i = 0; i < size && steps < SAMPLE_STEPS; i++) {
        const Scope ads[] = {
            {.ad = ((const Slot *)set_aside->slots->pdata[i * slots / size])->ad},
            {.ad = ((const JobClass *)set_aside->job_classes->pdata[i * job_classes / size])->signature->ad}};
        for (size_t my = 0; my < G_N_ELEMENTS(ads); my++) {
            evaluator_reset(evaluator);
            evaluator_seed(evaluator, 0);
            Value value = evaluate(evaluator, knob, &ads[my], &ads[1 - my]);
            steps += evaluator_steps(evaluator);
            if (evaluator_ran_away(evaluator) && !evaluator_blames_attribute(evaluator))
                return true;
            if (value_to_number(value, &(double){0}))
                break;
        }
    }
    return false;
}

typedef struct {
    const char *name;
    size_t offset;
} KnobField;

static const KnobField knobs[] = {
    {"NEGOTIATOR_PRE_JOB_RANK", offsetof(MatchPolicy, pre_job_rank)},
    {"NEGOTIATOR_POST_JOB_RANK", offsetof(MatchPolicy, post_job_rank)},
    {"PREEMPTION_RANK", offsetof(MatchPolicy, preemption_rank)},
    {"PREEMPTION_REQUIREMENTS", offsetof(MatchPolicy, preemption_requirements)},
};

static void try_knobs(SetAside *set_aside)
{
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++) {
        const Expr **knob = G_STRUCT_MEMBER_P(&set_aside->policy, knobs[i].offset);
        if (!expr_is_risky(*knob, NULL) || !knob_runs_away(set_aside, *knob))
            continue;
        *knob = NULL;
        set_aside->matcher->policy = &set_aside->policy;
        g_ptr_array_add(set_aside->warnings,
                        g_strdup_printf("%s is set aside: it %s", knobs[i].name, fault_words(FAULT_WORK)));
    }
}

static int compare_findings(const void *a, const void *b)
{
    return job_compare_ids((*(JobFindings *const *)a)->first, (*(JobFindings *const *)b)->first);
}

/* One warning for each job class, under its lowest id. These go first, since the slots' may be very many. */
static void name_jobs(SetAside *set_aside)
{
    g_autoptr(GPtrArray) at_fault = g_ptr_array_new();
    for (guint i = 0; i < pool_submitters(set_aside->matcher->pool)->len; i++) {
        const Submitter *submitter = pool_submitters(set_aside->matcher->pool)->pdata[i];
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
            JobFindings *found = &set_aside->job_findings[run->autocluster->job_class->index];
            if (!found->at_fault)
                continue;
            if (found->first == NULL)
                g_ptr_array_add(at_fault, found);
            if (found->first == NULL || job_compare_ids(run->jobs[0], found->first) < 0)
                found->first = run->jobs[0];
            found->count += run->count;
        }
    }
    g_ptr_array_sort(at_fault, compare_findings);
    for (guint i = 0; i < at_fault->len; i++) {
        const JobFindings *found = at_fault->pdata[i];
        g_ptr_array_insert(set_aside->warnings, (gint)i,
                           g_strdup_printf("job %" PRId64 ".%" PRId64 " is set aside%s%s: %s",
                                           found->first->cluster, found->first->proc,
                                           found->from_all ? "" : " from some slots",
                                           found->count > 1 ? ", with those like it" : "", found->reason));
    }
}

static uint32_t is_risky_job(const Autocluster *autocluster)
{
    return job_class_risks(autocluster->job_class) != RISKS_KNOWN;
}

static bool has_risks(const Pool *pool, const MatchPolicy *policy)
{
    const PoolClasses *classes = pool_classes(pool);
    if (pool_any_autocluster(pool, is_risky_job))
        return true;
    for (guint i = 0; i < classes->of_slots->len; i++)
        if (signature_risks(((SlotClass *)classes->of_slots->pdata[i])->signature) != RISKS_KNOWN)
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++)
        if (expr_is_risky(G_STRUCT_MEMBER(const Expr *, policy, knobs[i].offset), NULL))
            return true;
    return false;
}

typedef struct {
    uint64_t hash;
    JobClass *job_class;
} HashedClass;

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = ((const HashedClass *)left)->hash, b = ((const HashedClass *)right)->hash;
    return (a > b) - (a < b);
}

/* The hashes are copied, since the classes lie far apart in memory. */
static GPtrArray *sorted_by_hash(const GPtrArray *job_classes)
{
    g_autoptr(GArray) hashed = g_array_sized_new(FALSE, FALSE, sizeof(HashedClass), job_classes->len);
    for (guint i = 0; i < job_classes->len; i++) {
        JobClass *job_class = job_classes->pdata[i];
        g_array_append_vals(hashed, &(HashedClass){job_class->signature->hash, job_class}, 1);
    }
    g_array_sort(hashed, compare_hashes);
    GPtrArray *sorted = g_ptr_array_sized_new(hashed->len);
    for (guint i = 0; i < hashed->len; i++)
        g_ptr_array_add(sorted, g_array_index(hashed, HashedClass, i).job_class);
    return sorted;
}

static GPtrArray *sorted_by_name(GPtrArray *slots)
{
    GPtrArray *sorted = g_ptr_array_copy(slots, NULL, NULL);
    g_ptr_array_sort(sorted, slots_compare_names);
    return sorted;
}

SetAside *set_aside_new(Matcher *matcher)
{
    const PoolClasses *classes = matcher->classes;
    if (classes->offering->len == 0 || classes->of_jobs->len == 0 ||
        !has_risks(matcher->pool, matcher->policy))
        return NULL;
    SetAside *set_aside = g_new(SetAside, 1);
    *set_aside = (SetAside){
        .matcher = matcher,
        .classes = classes,
        .policy = *matcher->policy,
        .slots = sorted_by_name(classes->offering),
        .job_classes = sorted_by_hash(classes->of_jobs),
        .exprs = g_ptr_array_new_with_free_func((GDestroyNotify)trial_exprs_free),
        .alike_sets = g_ptr_array_new_with_free_func(alike_free),
        .alike_of = g_new0(AlikeSlots *, classes->offering->len),
        .job_findings = g_new0(JobFindings, classes->of_jobs->len),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .runner = {.evaluator = matcher->evaluator},
    };
    try_jobs(set_aside);
    try_knobs(set_aside);
    try_slots(set_aside);
    name_jobs(set_aside);
    evaluator_reset(matcher->evaluator);
    if (set_aside->warnings->len == 0)
        g_clear_pointer(&set_aside, set_aside_free);
    matcher->pairs_set_aside &= set_aside != NULL;
    return set_aside;
}

void set_aside_free(SetAside *set_aside)
{
    if (set_aside == NULL)
        return;
    for (guint i = 0; i < set_aside->classes->of_jobs->len; i++)
        g_free(set_aside->job_findings[i].reason);
    g_free(set_aside->job_findings);
    g_free(set_aside->alike_of);
    g_ptr_array_unref(set_aside->alike_sets);
    g_ptr_array_unref(set_aside->exprs);
    g_ptr_array_unref(set_aside->slots);
    g_ptr_array_unref(set_aside->job_classes);
    g_ptr_array_unref(set_aside->warnings);
    runaways_clear(&set_aside->runner.runaways);
    g_free(set_aside);
}

static const AlikeSlots *alike_of(const SetAside *set_aside, const Slot *slot)
{
    uint32_t place = slot->offering_at;
    return place != NOWHERE ? set_aside->alike_of[place] : NULL;
}

static const JobFindings *findings_for(const SetAside *set_aside, const Job *job)
{
    static const JobFindings none;
    bool tried = set_aside != NULL && job->autocluster != NULL;
    return tried ? &set_aside->job_findings[job->autocluster->job_class->index] : &none;
}

bool set_aside_has_job(const SetAside *set_aside, const Job *job)
{
    return findings_for(set_aside, job)->from_all;
}

bool set_aside_has_slot(const SetAside *set_aside, const Slot *slot)
{
    const AlikeSlots *alike = alike_of(set_aside, slot);
    return alike != NULL && alike->bars_all;
}

bool set_aside_has_pair(const SetAside *set_aside, const Slot *slot, const Job *job)
{
    const AlikeSlots *alike = alike_of(set_aside, slot);
    return alike != NULL &&
           (job->autocluster != NULL ? alike_bars(alike, job->autocluster->job_class) : alike->bars_all);
}

bool matcher_sets_slot_aside(const Matcher *matcher, const Slot *slot)
{
    return matcher->set_aside != NULL && set_aside_has_slot(matcher->set_aside, slot);
}

GPtrArray *matcher_warnings(const Matcher *matcher)
{
    return matcher->set_aside != NULL ? matcher->set_aside->warnings : NULL;
}

const char *matcher_why_set_aside(const Matcher *matcher, const Job *job)
{
    return findings_for(matcher->set_aside, job)->reason;
}

const char *matcher_slot_set_aside(const Matcher *matcher, const Job *job)
{
    return findings_for(matcher->set_aside, job)->barred_by;
}
