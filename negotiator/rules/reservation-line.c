/* Few of a long queue's runs ever come to the front, so each submitter's wait in a flat array, and only the
 * first of each is a Reservation with a place in the line. */
#include "negotiator/rules/reservation-line.h"

#include "negotiator/pool/classes.h"
#include "negotiator/pool/tallies.h"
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
    Reservation *first;
    const WaitingRun *next, *end;
    bool without_small;
} SubmitterRuns;

struct ReservationLine {
    const Windows *paused;
    int64_t now;
    double delay;
    GTree *submitters;  /* of SubmitterRuns, by their first */
    GPtrArray *excused; /* likewise */
    GPtrArray *made;    /* owns the reservations */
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

bool job_is_paused(const Job *job, const Windows *paused)
{
    if (paused->all->len == 0)
        return false;
    g_autofree char *key = pause_key(job);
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

static int compare_submitters(const void *left, const void *right)
{
    return reservations_compare(&((const SubmitterRuns *)left)->first,
                                &((const SubmitterRuns *)right)->first);
}

static void enter_next(ReservationLine *line, SubmitterRuns *runs)
{
    while (runs->next < runs->end && ((runs->without_small && runs->next->is_small) ||
                                      job_is_paused(runs->next->run->jobs[0], line->paused)))
        runs->next++;
    if (runs->next == runs->end || !((double)(line->now - runs->next->since) >= line->delay))
        return;
    const WaitingRun *next = runs->next++;
    runs->first = reservation_new(next->run, next->since);
    g_ptr_array_add(line->made, runs->first);
    g_tree_insert(line->submitters, runs, runs);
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
    *line =
        (ReservationLine){paused,
                          context->now,
                          settings->delay,
                          context_own(context, g_tree_new(compare_submitters), (GDestroyNotify)g_tree_unref),
                          context_list(context, NULL),
                          context_list(context, reservation_free)};
    const GPtrArray *submitters = pool_submitters(context->pool);
    SubmitterRuns *all = context_new0(context, SubmitterRuns, submitters->len);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        if (submitter->run_count == 0 ||
            !submitter_may_reserve(cycle_submitter(context->cycle, submitter), 0))
            continue;
        const RunsByWait *sorted = runs_by_wait(context, submitter);
        all[i] = (SubmitterRuns){.next = sorted->runs, .end = sorted->runs + sorted->count};
        enter_next(line, &all[i]);
    }
    return line_submitter_count(line) > 0 ? line : NULL;
}

guint line_submitter_count(const ReservationLine *line)
{
    return (guint)g_tree_nnodes(line->submitters);
}

Reservation *line_first(ReservationLine *line)
{
    GTreeNode *node = g_tree_node_first(line->submitters);
    return node != NULL ? ((SubmitterRuns *)g_tree_node_key(node))->first : NULL;
}

static SubmitterRuns *take_first(ReservationLine *line)
{
    SubmitterRuns *runs = g_tree_node_key(g_tree_node_first(line->submitters));
    g_tree_remove(line->submitters, runs);
    return runs;
}

void line_drop_first(ReservationLine *line)
{
    enter_next(line, take_first(line));
}

void line_pass_over_small_jobs(ReservationLine *line)
{
    ((SubmitterRuns *)g_tree_node_key(g_tree_node_first(line->submitters)))->without_small = true;
}

void line_excuse_first(ReservationLine *line)
{
    g_ptr_array_add(line->excused, take_first(line));
}

void line_readmit(ReservationLine *line)
{
    for (guint i = 0; i < line->excused->len; i++)
        g_tree_insert(line->submitters, line->excused->pdata[i], line->excused->pdata[i]);
    g_ptr_array_set_size(line->excused, 0);
}
