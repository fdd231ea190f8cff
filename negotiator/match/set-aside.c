#include "negotiator/match/set-aside.h"

#include "classad/limits.h"
#include "negotiator/match/trials.h"
#include "negotiator/match/risks.h"
#include "negotiator/pool/hash.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* The suspects of one side share this many first trials, and this much work in them. Whatever a sample
     * misses is rare, and so costs the searches little. */
    SAMPLE_TRIALS = 2048,
    SAMPLE_STEPS = 16 * LIMIT_STEPS,
    /* Once a side has cost this much, a suspect that fails in its sample is set aside altogether. */
    THOROUGH_STEPS = 200 * LIMIT_STEPS,
    STEPS_PER_TRIAL = 100,
    SAMPLE_OF_KNOWN_FAULT = 2 * MANY_RUNAWAYS,
};

/* Slots of one family that agree in all that its probes read. */
typedef struct {
    const Probes *probes;
    GPtrArray *slots; /* by name */
    uint64_t hash;
    bool bars_all;
    bool *bars; /* by Profile.index; NULL if it bars none, or all */
} SlotClass;

typedef struct {
    bool set_aside;
    uint32_t barred_slots;
    char *reason;    /* a clause about the job; NULL if nothing is amiss */
    char *barred_by; /* a clause about one slot at fault that is set aside from it, or NULL */
    bool at_fault;
    const Job *first;
    uint32_t count;
} JobVerdict;

struct Screen {
    Pool *pool;
    MatchPolicy policy;
    bool lacks_knobs, bars_pairs;
    GPtrArray *slots, *profiles; /* in the order of trials: by name, and by hash */
    GPtrArray *probes, *classes;
    SlotClass **class_of; /* by place among the offering slots */
    JobVerdict *verdicts; /* by Profile.index */
    GPtrArray *warnings;
    Prober prober;
};

static const char *fault_words(FaultKind kind)
{
    return kind == FAULT_CYCLE ? "refers to itself, or through too many attributes"
                               : "is too much work to evaluate";
}

/* One suspect against the ads of the other side. */
typedef struct {
    Screen *screen;
    const Probes *probes;
    const Ad *ad;
    bool is_job;
    uint32_t place, suspects; /* its own among those of its side, and how many there are */
} Inquiry;

static uint32_t other_count(const Inquiry *inquiry)
{
    return (inquiry->is_job ? inquiry->screen->slots : inquiry->screen->profiles)->len;
}

static Fault try_other(const Inquiry *inquiry, uint32_t other)
{
    Screen *screen = inquiry->screen;
    screen->prober.steps += STEPS_PER_TRIAL;
    if (inquiry->is_job) {
        const SlotEntry *slot = screen->slots->pdata[other];
        return probes_try(&screen->prober, inquiry->probes, inquiry->ad, slot->slot.ad,
                          slot->family->closure);
    }
    Closure *job = ((const Profile *)screen->profiles->pdata[other])->closure;
    return probes_try(&screen->prober, inquiry->probes, inquiry->ad, job->ad, job);
}

/* The first fault in an even sample of the other side, which starts elsewhere for each suspect. */
static Fault try_sample(const Inquiry *inquiry)
{
    const Prober *prober = &inquiry->screen->prober;
    bool known = runaways_count(&prober->runaways, inquiry->probes->key).of_my > 0;
    uint32_t count = other_count(inquiry);
    uint32_t size = MIN(count, MAX(SAMPLE_TRIALS / inquiry->suspects, known ? SAMPLE_OF_KNOWN_FAULT : 1));
    int64_t last_step = known ? INT64_MAX : prober->steps + SAMPLE_STEPS / inquiry->suspects;
    for (uint32_t i = 0; i < size && prober->steps <= last_step; i++) {
        Fault fault = try_other(inquiry, (uint32_t)(((uint64_t)i * count / size + inquiry->place) % count));
        if (fault.kind != FAULT_NONE)
            return fault;
    }
    return (Fault){.kind = FAULT_NONE};
}

static bool may_be_thorough(const Screen *screen)
{
    return screen->prober.steps < THOROUGH_STEPS;
}

/* A cycle of references is quick to find, so an ad that has one is set aside only from what it cannot match.
 */
static bool always_cycles(const Inquiry *inquiry)
{
    if (!may_be_thorough(inquiry->screen))
        return false;
    for (uint32_t i = 0; i < other_count(inquiry); i++)
        if (try_other(inquiry, i).kind != FAULT_CYCLE)
            return false;
    return true;
}

static bool job_is_at_fault(const Inquiry *inquiry, Fault first)
{
    uint32_t slots = other_count(inquiry);
    uint32_t enough = first.forbids_match ? MIN(slots, MANY_RUNAWAYS) : MANY_RUNAWAYS;
    if (first.whatever_other)
        return slots >= enough;
    if (first.kind == FAULT_CYCLE)
        return always_cycles(inquiry);
    if (!may_be_thorough(inquiry->screen))
        return slots >= enough;
    uint32_t faults = 0;
    for (uint32_t i = 0; i < slots && faults < enough; i++)
        faults += try_other(inquiry, i).kind >= FAULT_WORK;
    return faults == enough;
}

/* Leaves in screen->profiles those that are not set aside. */
static void screen_jobs(Screen *screen)
{
    GPtrArray *profiles = screen->profiles;
    Inquiry inquiry = {.screen = screen, .is_job = true};
    for (guint i = 0; i < profiles->len; i++)
        inquiry.suspects += closure_suspicion(((Profile *)profiles->pdata[i])->closure) != SUSPICION_KNOWN;
    guint kept = 0;
    for (guint i = 0; i < profiles->len; i++) {
        Profile *profile = profiles->pdata[i];
        JobVerdict *verdict = &screen->verdicts[profile->index];
        Probes *probes = probes_of_jobs(profile->closure);
        if (probes != NULL) {
            inquiry.probes = probes;
            inquiry.ad = profile->closure->ad;
            Fault fault = try_sample(&inquiry);
            verdict->set_aside = verdict->at_fault =
                fault.kind != FAULT_NONE && job_is_at_fault(&inquiry, fault);
            if (verdict->set_aside)
                verdict->reason = g_strdup_printf(fault.kind == FAULT_STRING
                                                      ? "with a pattern or text of this job's, a slot's %s %s"
                                                      : "its %s %s",
                                                  fault.attribute->text, fault_words(fault.kind));
            inquiry.place++;
            probes_free(probes);
        }
        if (!verdict->set_aside)
            profiles->pdata[kept++] = profile;
    }
    g_ptr_array_set_size(profiles, (gint)kept);
}

static guint class_hash(const void *class)
{
    return (guint)((const SlotClass *)class)->hash;
}

static const Slot *first_slot(const SlotClass *class)
{
    return class->slots->pdata[0];
}

static bool class_bars(const SlotClass *class, const Profile *profile)
{
    return class->bars_all || (class->bars != NULL && class->bars[profile->index]);
}

static gboolean class_equal(const void *left, const void *right)
{
    const SlotClass *a = left, *b = right;
    return a->probes == b->probes && a->hash == b->hash;
}

static void class_free(void *data)
{
    SlotClass *class = data;
    g_ptr_array_unref(class->slots);
    g_free(class->bars);
    g_free(class);
}

static int largest_first(const void *left, const void *right)
{
    const SlotClass *a = *(SlotClass *const *)left, *b = *(SlotClass *const *)right;
    if (a->slots->len != b->slots->len)
        return a->slots->len > b->slots->len ? -1 : 1;
    return strcmp(first_slot(a)->name, first_slot(b)->name);
}

static void sort_into_classes(Screen *screen)
{
    const GPtrArray *families = screen->pool->families;
    for (guint i = 0; i < families->len; i++)
        g_ptr_array_add(screen->probes,
                        probes_of_slots(((SlotFamily *)families->pdata[i])->closure, screen->pool->policy));
    g_autoptr(GHashTable) known = g_hash_table_new(class_hash, class_equal);
    for (guint i = 0; i < screen->slots->len; i++) {
        SlotEntry *entry = screen->slots->pdata[i];
        SlotClass key = {.probes = screen->probes->pdata[entry->family->index], .hash = entry->family->index};
        if (key.probes == NULL)
            continue;
        for (guint n = 0; n < key.probes->inputs->len; n++) {
            const Expr *input = ad_lookup(entry->slot.ad, key.probes->inputs->pdata[n]);
            key.hash = hash_step(key.hash, input != NULL ? expr_hash(input) : 0);
        }
        SlotClass *class = g_hash_table_lookup(known, &key);
        if (class == NULL) {
            class = g_memdup2(&key, sizeof key);
            class->slots = g_ptr_array_new();
            g_hash_table_add(known, class);
            g_ptr_array_add(screen->classes, class);
        }
        g_ptr_array_add(class->slots, entry);
        screen->class_of[entry->offering_at] = class;
    }
    g_ptr_array_sort(screen->classes, largest_first);
}

/* Returns how many profiles it is set aside from. */
static uint32_t find_bars(const Inquiry *inquiry, SlotClass *class, Fault first)
{
    Screen *screen = inquiry->screen;
    const GPtrArray *profiles = screen->profiles;
    if (first.kind == FAULT_CYCLE && !first.whatever_other && !may_be_thorough(screen))
        return 0;
    class->bars_all = first.whatever_other || !may_be_thorough(screen);
    if (class->bars_all)
        return profiles->len;
    class->bars = g_new0(bool, screen->pool->profiles->len);
    uint32_t count = 0;
    for (guint i = 0; i < profiles->len; i++)
        count += class->bars[((const Profile *)profiles->pdata[i])->index] =
            try_other(inquiry, i).kind != FAULT_NONE;
    class->bars_all = count == profiles->len;
    screen->bars_pairs |= !class->bars_all;
    return count;
}

/* The jobs are the fault if each has a suspect string, or if most slots have the expression and most jobs do
 * well with it. */
static bool are_jobs_at_fault(const Screen *screen, const SlotClass *class, Fault fault, uint32_t barred)
{
    if (barred == 0 || fault.whatever_other)
        return false;
    if (2 * barred < screen->profiles->len && 2 * class->slots->len > screen->slots->len)
        return true;
    for (guint i = 0; i < screen->profiles->len; i++) {
        const Profile *profile = screen->profiles->pdata[i];
        if (class_bars(class, profile) && !(closure_suspicion(profile->closure) & SUSPICION_OF_STRINGS))
            return false;
    }
    return true;
}

static void blame(Screen *screen, const SlotClass *class, Fault fault, uint32_t barred)
{
    bool jobs_at_fault = are_jobs_at_fault(screen, class, fault, barred);
    const char *attribute = fault.attribute->text, *words = fault_words(fault.kind);
    for (guint i = 0; !jobs_at_fault && i < class->slots->len; i++)
        g_ptr_array_add(screen->warnings,
                        g_strdup_printf(fault.whatever_other
                                            ? "slot %s is set aside: its %s %s"
                                            : "slot %s is set aside from each job for which its %s %s",
                                        ((const Slot *)class->slots->pdata[i])->name, attribute, words));
    for (guint i = 0; barred > 0 && i < screen->profiles->len; i++) {
        const Profile *profile = screen->profiles->pdata[i];
        JobVerdict *verdict = &screen->verdicts[profile->index];
        if (!class_bars(class, profile))
            continue;
        verdict->barred_slots += class->slots->len;
        verdict->at_fault |= jobs_at_fault;
        if (verdict->barred_by == NULL && !jobs_at_fault)
            verdict->barred_by =
                g_strdup_printf("%s, whose %s %s", first_slot(class)->name, attribute, words);
        if (verdict->reason == NULL && jobs_at_fault)
            verdict->reason = g_strdup_printf("for this job, a slot's %s %s", attribute, words);
        else if (verdict->reason == NULL && verdict->barred_slots == screen->slots->len)
            verdict->reason =
                g_strdup_printf("every slot is set aside from it, such as %s", verdict->barred_by);
    }
}

static void screen_slots(Screen *screen)
{
    sort_into_classes(screen);
    screen->prober.steps = 0;
    for (guint i = 0; i < screen->classes->len; i++) {
        SlotClass *class = screen->classes->pdata[i];
        const Inquiry inquiry = {screen, class->probes,       first_slot(class)->ad, false,
                                 i,      screen->classes->len};
        Fault fault = try_sample(&inquiry);
        if (fault.kind != FAULT_NONE)
            blame(screen, class, fault, find_bars(&inquiry, class, fault));
    }
}

/* A knob that gives no number is also tried the other way round. */
static bool knob_runs_away(Screen *screen, const Expr *knob)
{
    Evaluator *evaluator = screen->prober.evaluator;
    guint slots = screen->slots->len, profiles = screen->profiles->len;
    guint size = profiles > 0 ? MIN(MAX(slots, profiles), SAMPLE_TRIALS) : 0;
    int64_t steps = 0;
    for (size_t i = 0; i < size && steps < SAMPLE_STEPS; i++) {
        const Scope sides[] = {
            {.ad = ((const Slot *)screen->slots->pdata[i * slots / size])->ad},
            {.ad = ((const Profile *)screen->profiles->pdata[i * profiles / size])->closure->ad}};
        for (size_t my = 0; my < G_N_ELEMENTS(sides); my++) {
            evaluator_reset(evaluator);
            evaluator_seed(evaluator, 0);
            Value value = evaluate(evaluator, knob, &sides[my], &sides[1 - my]);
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
} Knob;

static const Knob knobs[] = {
    {"NEGOTIATOR_PRE_JOB_RANK", offsetof(MatchPolicy, pre_job_rank)},
    {"NEGOTIATOR_POST_JOB_RANK", offsetof(MatchPolicy, post_job_rank)},
    {"PREEMPTION_RANK", offsetof(MatchPolicy, preemption_rank)},
    {"PREEMPTION_REQUIREMENTS", offsetof(MatchPolicy, preemption_requirements)},
};

static void screen_knobs(Screen *screen)
{
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++) {
        const Expr **knob = G_STRUCT_MEMBER_P(&screen->policy, knobs[i].offset);
        if (!expr_is_suspect(*knob, NULL) || !knob_runs_away(screen, *knob))
            continue;
        *knob = NULL;
        screen->lacks_knobs = true;
        g_ptr_array_add(screen->warnings,
                        g_strdup_printf("%s is set aside: it %s", knobs[i].name, fault_words(FAULT_WORK)));
    }
}

static int compare_job_ids(const Job *a, const Job *b)
{
    if (a->cluster != b->cluster)
        return a->cluster < b->cluster ? -1 : 1;
    return (a->proc > b->proc) - (a->proc < b->proc);
}

static int compare_verdicts(const void *a, const void *b)
{
    return compare_job_ids((*(JobVerdict *const *)a)->first, (*(JobVerdict *const *)b)->first);
}

/* One warning for each profile, under its lowest id. These go first, since the slots' may be very many. */
static void name_jobs(Screen *screen)
{
    g_autoptr(GPtrArray) at_fault = g_ptr_array_new();
    for (guint i = 0; i < screen->pool->submitters->len; i++) {
        const Submitter *submitter = screen->pool->submitters->pdata[i];
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
            JobVerdict *verdict = &screen->verdicts[autocluster_profile(run->autocluster)->index];
            if (!verdict->at_fault)
                continue;
            if (verdict->first == NULL)
                g_ptr_array_add(at_fault, verdict);
            if (verdict->first == NULL || compare_job_ids(run->jobs[0], verdict->first) < 0)
                verdict->first = run->jobs[0];
            verdict->count += run->count;
        }
    }
    g_ptr_array_sort(at_fault, compare_verdicts);
    for (guint i = 0; i < at_fault->len; i++) {
        const JobVerdict *verdict = at_fault->pdata[i];
        g_ptr_array_insert(
            screen->warnings, (gint)i,
            g_strdup_printf("job %" PRId64 ".%" PRId64 " is set aside%s%s: %s", verdict->first->cluster,
                            verdict->first->proc, verdict->set_aside ? "" : " from some slots",
                            verdict->count > 1 ? ", with those like it" : "", verdict->reason));
    }
}

static bool has_suspects(const Pool *pool)
{
    for (guint i = 0; i < pool->profiles->len; i++)
        if (closure_suspicion(((Profile *)pool->profiles->pdata[i])->closure) != SUSPICION_KNOWN)
            return true;
    for (guint i = 0; i < pool->families->len; i++)
        if (closure_suspicion(((SlotFamily *)pool->families->pdata[i])->closure) != SUSPICION_KNOWN)
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++)
        if (expr_is_suspect(G_STRUCT_MEMBER(const Expr *, pool->policy, knobs[i].offset), NULL))
            return true;
    return false;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(Slot *const *)a)->name, (*(Slot *const *)b)->name);
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = (*(Profile *const *)left)->closure->hash, b = (*(Profile *const *)right)->closure->hash;
    return (a > b) - (a < b);
}

static GPtrArray *sorted(GPtrArray *members, GCompareFunc compare)
{
    GPtrArray *copy = g_ptr_array_sized_new(members->len);
    g_ptr_array_extend(copy, members, NULL, NULL);
    g_ptr_array_sort(copy, compare);
    return copy;
}

Screen *screen_new(Pool *pool)
{
    if (pool->offering->len == 0 || pool->profiles->len == 0 || !has_suspects(pool))
        return NULL;
    Screen *screen = g_new(Screen, 1);
    *screen = (Screen){
        .pool = pool,
        .policy = *pool->policy,
        .slots = sorted(pool->offering, compare_names),
        .profiles = sorted(pool->profiles, compare_hashes),
        .probes = g_ptr_array_new_with_free_func((GDestroyNotify)probes_free),
        .classes = g_ptr_array_new_with_free_func(class_free),
        .class_of = g_new0(SlotClass *, pool->offering->len),
        .verdicts = g_new0(JobVerdict, pool->profiles->len),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .prober = {.evaluator = pool->evaluator},
    };
    screen_jobs(screen);
    screen_knobs(screen);
    screen_slots(screen);
    name_jobs(screen);
    evaluator_reset(pool->evaluator);
    if (screen->warnings->len == 0)
        g_clear_pointer(&screen, screen_free);
    return screen;
}

void screen_free(Screen *screen)
{
    if (screen == NULL)
        return;
    for (guint i = 0; i < screen->pool->profiles->len; i++) {
        g_free(screen->verdicts[i].reason);
        g_free(screen->verdicts[i].barred_by);
    }
    g_free(screen->verdicts);
    g_free(screen->class_of);
    g_ptr_array_unref(screen->classes);
    g_ptr_array_unref(screen->probes);
    g_ptr_array_unref(screen->slots);
    g_ptr_array_unref(screen->profiles);
    g_ptr_array_unref(screen->warnings);
    runaways_clear(&screen->prober.runaways);
    g_free(screen);
}

const MatchPolicy *screen_policy(const Screen *screen)
{
    return screen->lacks_knobs ? &screen->policy : screen->pool->policy;
}

static const SlotClass *class_of(const Screen *screen, const Slot *slot)
{
    uint32_t place = slot_entry(slot)->offering_at;
    return place != NOWHERE ? screen->class_of[place] : NULL;
}

bool screen_bars_job(const Screen *screen, const Job *job)
{
    return job->autocluster != NULL &&
           screen->verdicts[autocluster_profile(job->autocluster)->index].set_aside;
}

bool screen_bars_slot(const Screen *screen, const Slot *slot)
{
    const SlotClass *class = class_of(screen, slot);
    return class != NULL && class->bars_all;
}

bool screen_bars_pairs(const Screen *screen)
{
    return screen->bars_pairs;
}

bool screen_bars_slot_from(const Screen *screen, const Slot *slot, const Job *job)
{
    const SlotClass *class = class_of(screen, slot);
    return class != NULL &&
           (job->autocluster != NULL ? class_bars(class, autocluster_profile(job->autocluster))
                                     : class->bars_all);
}

GPtrArray *screen_warnings(const Screen *screen)
{
    return screen->warnings;
}

const char *screen_reason(const Screen *screen, const Job *job)
{
    return job->autocluster != NULL ? screen->verdicts[autocluster_profile(job->autocluster)->index].reason
                                    : NULL;
}

const char *screen_barred_by(const Screen *screen, const Job *job)
{
    return job->autocluster != NULL ? screen->verdicts[autocluster_profile(job->autocluster)->index].barred_by
                                    : NULL;
}
