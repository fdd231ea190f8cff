/* Few of a long queue's runs ever come to the front, so each submitter's wait in a flat array, only the first
 * of each has a place in the line, and a Reservation is made only for one that reaches the front. */
#include "negotiator/rules/reservation-line.h"

#include "negotiator/pool/classes.h"
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/heap.h"
#include "negotiator/rules/support.h"

#include <inttypes.h>
#include <string.h>

/* A long queue of a few autoclusters in turn has a run for each job. Only the first of each autocluster may
 * reserve. */
enum {
    RUNS_PER_AUTOCLUSTER = 4,
};

typedef struct {
    int64_t since;
    const JobRun *run;
    bool is_small;
} WaitingRun;

/* One submitter's, the longest wait first. */
typedef struct {
    bool is_settled; /* it holds in later cycles too */
    uint32_t count;
    WaitingRun runs[];
} RunsByWait;

/* One submitter's runs that have yet to come to the front. */
typedef struct {
    int64_t since; /* of the first */
    const char *name;
    const WaitingRun *first, *end;
    Reservation *reservation; /* of the first; made when needed */
    bool without_small;
} SubmitterRuns;

struct ReservationLine {
    const Windows *paused;
    int64_t now;
    double delay;
    SubmitterRuns *submitters; /* a heap of those in line, and behind it those that are excused */
    guint count, excused;
    GPtrArray *made; /* owns the reservations */
};

static char *pause_key(const Job *job)
{
    return g_strdup_printf("%s/%" PRId64 ".%" PRId64, job->submitter->name, job->cluster, job->proc);
}

void reservation_pause(const Reservation *reservation, Windows *paused)
{
    g_autofree char *key = pause_key(reservation->job);
    windows_get(paused, key)->added = 1;
}

bool run_is_paused(const JobRun *run, const Windows *paused)
{
    if (paused->all->len == 0)
        return false;
    g_autofree char *key = pause_key(run->jobs[0]);
    return windows_total(paused, key) > 0;
}

Reservation *reservation_new(const JobRun *run, int64_t since)
{
    return g_memdup2(&(Reservation){.job = run->jobs[0], .run = run, .since = since}, sizeof(Reservation));
}

void reservation_free(void *data)
{
    g_clear_pointer(&((Reservation *)data)->holds, g_ptr_array_unref);
    g_free(data);
}

static int compare_waiting(const void *left, const void *right)
{
    const WaitingRun *a = left, *b = right;
    if (a->since != b->since)
        return a->since < b->since ? -1 : 1;
    const Submitter *of_a = a->run->jobs[0]->submitter, *of_b = b->run->jobs[0]->submitter;
    return of_a != of_b ? strcmp(of_a->name, of_b->name) : (a->run > b->run) - (a->run < b->run);
}

int reservations_compare(const void *left, const void *right)
{
    const Reservation *a = *(const Reservation *const *)left, *b = *(const Reservation *const *)right;
    return compare_waiting(&(WaitingRun){a->since, .run = a->run}, &(WaitingRun){b->since, .run = b->run});
}

static bool goes_before(const void *left, const void *right)
{
    const SubmitterRuns *a = left, *b = right;
    return a->since != b->since ? a->since < b->since : strcmp(a->name, b->name) < 0;
}

HEAP_STEP Heap heap_of(const ReservationLine *line)
{
    return (Heap){line->submitters, sizeof(SubmitterRuns), goes_before};
}

/* Passes over the runs that may not reserve. False if none is left that has waited long enough. */
static bool find_first(const ReservationLine *line, SubmitterRuns *runs)
{
    for (; runs->first < runs->end && (double)(line->now - runs->first->since) >= line->delay;
         runs->first++) {
        runs->since = runs->first->since;
        if (!(runs->without_small && runs->first->is_small) && !run_is_paused(runs->first->run, line->paused))
            return true;
    }
    return false;
}

static bool is_literal_or_absent(const Ad *job, const Name *name)
{
    const Expr *expr = ad_lookup(job, name);
    return expr == NULL || expr_kind(expr) == EXPR_LITERAL;
}

/* Whether job_idle_since() will say the same at any time after `since`. */
static bool is_settled(const Ad *job, int64_t since, int64_t now)
{
    return since < now && is_literal_or_absent(job, NAME("EnteredCurrentStatus")) &&
           is_literal_or_absent(job, NAME("QDate"));
}

bool job_is_small(const RuleContext *context, const Job *job)
{
    return is_literal_or_absent(job->ad, NAME("RequestCpus")) &&
           ad_number(context->evaluator, job->ad, NAME("RequestCpus"), 1) <= 1 &&
           ad_lookup(job->ad, NAME("AntiAffinity")) == NULL &&
           ad_lookup(job->ad, NAME("CpuPlacement")) == NULL && ad_lookup(job->ad, NAME("GangName")) == NULL;
}

static RunsByWait *sort_runs(const RuleContext *context, const Submitter *submitter)
{
    RunsByWait *sorted = g_malloc(sizeof *sorted + submitter->run_count * sizeof(WaitingRun));
    *sorted = (RunsByWait){.is_settled = true};
    g_autoptr(GHashTable) tries = g_hash_table_new(NULL, NULL);
    bool in_order = true;
    for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
        /* An autocluster's users are its jobs. */
        if (run->autocluster->signature->users > RUNS_PER_AUTOCLUSTER) {
            guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(tries, run->autocluster));
            if (earlier == RUNS_PER_AUTOCLUSTER)
                continue;
            g_hash_table_insert(tries, run->autocluster, GUINT_TO_POINTER(earlier + 1));
        }
        int64_t since = job_idle_since(context, run->jobs[0]);
        sorted->is_settled &= is_settled(run->jobs[0]->ad, since, context->now);
        in_order &= sorted->count == 0 || sorted->runs[sorted->count - 1].since <= since;
        sorted->runs[sorted->count++] = (WaitingRun){since, run, job_is_small(context, run->jobs[0])};
    }
    if (!in_order)
        qsort(sorted->runs, sorted->count, sizeof(WaitingRun), compare_waiting);
    return sorted;
}

#ifdef CHECK_INVARIANTS
static bool is_current(const RuleContext *context, const Submitter *submitter, const RunsByWait *kept)
{
    g_autofree RunsByWait *fresh = sort_runs(context, submitter);
    bool same = fresh->count == kept->count;
    for (uint32_t i = 0; same && i < kept->count; i++)
        same = compare_waiting(&fresh->runs[i], &kept->runs[i]) == 0 &&
               fresh->runs[i].is_small == kept->runs[i].is_small;
    return same;
}
#endif

/* The submitter has a run. */
static const RunsByWait *runs_by_wait(const RuleContext *context, const Submitter *submitter)
{
    void **memo = submitter_memo(submitter, MEMO_RUNS_BY_WAIT);
    const RunsByWait *kept = *memo;
    if (kept == NULL || !kept->is_settled || kept->runs[kept->count - 1].since > context->now) {
        g_free(*memo);
        *memo = sort_runs(context, submitter);
    }
    INVARIANT(is_current(context, submitter, *memo));
    return *memo;
}

ReservationLine *line_new(const RuleContext *context, const ReservationSettings *settings,
                          const Windows *paused)
{
    ReservationLine *line = context_new0(context, ReservationLine, 1);
    const GPtrArray *submitters = pool_submitters(context->pool);
    *line = (ReservationLine){paused, context->now, settings->delay,
                              context_own(context, g_new(SubmitterRuns, submitters->len), g_free),
                              .made = context_list(context, reservation_free)};
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        if (submitter->run_count == 0 ||
            !submitter_may_reserve(cycle_submitter(context->cycle, submitter), 0))
            continue;
        const RunsByWait *sorted = runs_by_wait(context, submitter);
        SubmitterRuns runs = {
            .name = submitter->name, .first = sorted->runs, .end = sorted->runs + sorted->count};
        if (find_first(line, &runs))
            line->submitters[line->count++] = runs;
    }
    heap_make(heap_of(line), line->count);
    return line->count > 0 ? line : NULL;
}

guint line_submitter_count(const ReservationLine *line)
{
    return line->count;
}

Reservation *line_first(ReservationLine *line)
{
    if (line->count == 0)
        return NULL;
    SubmitterRuns *runs = line->submitters;
    if (runs->reservation == NULL)
        g_ptr_array_add(line->made, runs->reservation = reservation_new(runs->first->run, runs->since));
    return runs->reservation;
}

void line_drop_first(ReservationLine *line)
{
    SubmitterRuns *runs = line->submitters;
    runs->first++;
    runs->reservation = NULL;
    if (!find_first(line, runs)) {
        runs[0] = runs[--line->count];
        runs[line->count] = runs[line->count + line->excused];
    }
    heap_sift_down(heap_of(line), line->count, 0);
}

void line_pass_over_small_jobs(ReservationLine *line)
{
    line->submitters->without_small = true;
}

void line_excuse_first(ReservationLine *line)
{
    SubmitterRuns first = line->submitters[0];
    line->submitters[0] = line->submitters[--line->count];
    line->submitters[line->count] = first;
    line->excused++;
    heap_sift_down(heap_of(line), line->count, 0);
}

void line_readmit(ReservationLine *line)
{
    for (; line->excused > 0; line->excused--)
        heap_sift_up(heap_of(line), line->count++);
}
