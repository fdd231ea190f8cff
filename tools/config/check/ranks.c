/* Rank knobs that decide nothing, or everything, when tried on the pool's slots and jobs. */
#include "classad/eval.h"
#include "config/suggest.h"
#include "negotiator/match/fit.h"
#include "tools/config/check/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* After this many evaluations, each further kind of job is tried on a few slots only. */
    FULL_EVALUATIONS = 500000,
    SAMPLED_SLOTS = 4,
    MOST_JOB_RANKS = 32,
    FEWEST_SLOTS_TO_ORDER = 3,
    /* Users have a say if their Rank decides among one slot in so many; fewer ties are coincidence. */
    SLOTS_PER_SAY = 10,
    FIGURE_COUNT = 7,
};

typedef struct {
    ConfigCheck *check;
    const char *knob;
    const Expr *rank;
    bool of_victims;
    GPtrArray *slots; /* those that the knob ranks */
    Evaluator *evaluator;
    Override submitter[FIGURE_COUNT];
    Override of_slot[1 + FIGURE_COUNT]; /* its price, then its occupant's figures */
    Scope slot, job;
    GHashTable *slot_reads, *job_reads; /* of Name, in lower case */
} RankTrial;

static void note_lookup(const Scope *scope, const Name *name, void *data)
{
    RankTrial *trial = data;
    GHashTable *reads = scope->ad == trial->slot.ad ? trial->slot_reads : trial->job_reads;
    if (name != NULL && name_scope(name) == SCOPE_NAME_NONE && !g_hash_table_contains(reads, name->key))
        g_hash_table_insert(reads, (Name *)name->key, (Name *)name_ref(name));
}

/* Stand-ins for the figures that only a cycle knows. */
static void fill_figures(Override *overrides, const char *prefix, const char *one_more)
{
    static const char *const numbers[] = {"UserPrio", "UserResourcesInUse", "GroupQuota",
                                          "GroupResourcesInUse"};
    static const char *const texts[] = {"Group", "NegotiatingGroup"};
    G_STATIC_ASSERT(G_N_ELEMENTS(numbers) + G_N_ELEMENTS(texts) + 1 == FIGURE_COUNT);
    overrides[FIGURE_COUNT - 1] = (Override){name_permanent(one_more), value_real(1)};
    for (size_t i = 0; i < FIGURE_COUNT - 1; i++) {
        bool is_number = i < G_N_ELEMENTS(numbers);
        g_autofree char *name =
            g_strconcat(prefix, is_number ? numbers[i] : texts[i - G_N_ELEMENTS(numbers)], NULL);
        overrides[i] = (Override){name_permanent(name), is_number ? value_real(1) : value_string("", 0)};
    }
}

static size_t slot_figure_count(const RankTrial *trial)
{
    return 1 + (trial->of_victims ? FIGURE_COUNT : 0);
}

/* The knob's number for a slot and the job in hand, or -infinity, which ranks last. */
static double rank_slot(RankTrial *trial, const Ad *slot)
{
    double number = -INFINITY;
    trial->slot = (Scope){slot, trial->of_slot, slot_figure_count(trial)};
    evaluator_reset(trial->evaluator);
    if (!value_to_number(evaluate(trial->evaluator, trial->rank, &trial->slot, &trial->job), &number))
        value_to_number(evaluate(trial->evaluator, trial->rank, &trial->job, &trial->slot), &number);
    return isnan(number) ? -INFINITY : number;
}

typedef struct {
    guint fewest_unranked;                  /* slots with no number, for the job that has fewest */
    bool varies;                            /* for some job, among the slots that have a number */
    const Ad *unranked_slot, *unranked_job; /* a pair that gets no number */
} RankSpread;

/* Tries every `stride`th slot from `start`, and returns how many got a number. */
static guint survey_job(RankTrial *trial, const Ad *job, guint start, guint stride, RankSpread *spread)
{
    trial->job.ad = job;
    guint ranked = 0;
    double first = 0;
    for (guint i = start; i < trial->slots->len; i += stride) {
        double number = rank_slot(trial, trial->slots->pdata[i]);
        if (number == -INFINITY) {
            spread->unranked_slot = trial->slot.ad;
            spread->unranked_job = job;
        } else if (ranked++ == 0) {
            first = number;
        } else if (number != first) {
            spread->varies = true;
        }
    }
    return ranked;
}

/* Jobs that agree in all that the rank has read of jobs get the same numbers. */
static gpointer job_fingerprint(const RankTrial *trial, const Ad *job)
{
    uint64_t sum = 0;
    GHashTableIter reads;
    g_hash_table_iter_init(&reads, trial->job_reads);
    for (gpointer name; g_hash_table_iter_next(&reads, &name, NULL);) {
        const Expr *value = ad_lookup(job, name);
        sum += (value ? expr_hash(value) : 1) * (2 * (uint64_t)((const Name *)name)->hash + 1);
    }
    return g_memdup2(&sum, sizeof sum);
}

/* False if there is nothing to report. */
static bool survey_jobs(RankTrial *trial, const GPtrArray *jobs, RankSpread *spread)
{
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    guint count = trial->slots->len;
    for (guint i = 0; i < jobs->len; i++) {
        size_t kinds = g_hash_table_size(tried);
        if (!g_hash_table_add(tried, job_fingerprint(trial, jobs->pdata[i])))
            continue;
        guint stride = kinds * count < FULL_EVALUATIONS ? 1 : MAX(count / SAMPLED_SLOTS, 1);
        guint ranked = survey_job(trial, jobs->pdata[i], kinds % stride, stride, spread);
        if (stride == 1)
            spread->fewest_unranked = MIN(spread->fewest_unranked, count - ranked);
        bool contradicted = ranked > 0 && spread->fewest_unranked == count;
        if (contradicted || (spread->varies && spread->fewest_unranked == 0))
            return false;
    }
    return true;
}

static const char *nearest_attribute(const Ad *ad, const Name *missing)
{
    Suggestion suggestion = {.typed = missing->text};
    const Name *name = NULL;
    const Expr *expr = NULL;
    for (AdIter attributes = {ad, 0}; ad_iter_next(&attributes, &name, &expr);)
        suggestion_offer(&suggestion, name->text);
    return suggestion.distance == 1 ? suggestion.nearest : NULL;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(((const Name *)a)->text, ((const Name *)b)->text);
}

static bool is_figure(const RankTrial *trial, const Name *name)
{
    return find_override(&trial->job, name) != NULL || find_override(&trial->slot, name) != NULL;
}

static char *remedy_for_undefined(const RankTrial *trial, const RankSpread *spread)
{
    g_autoptr(GString) missing = g_string_new(NULL);
    g_autoptr(GList) reads = g_list_sort(g_hash_table_get_values(trial->slot_reads), compare_names);
    for (const GList *read = reads; read != NULL; read = read->next) {
        const Name *name = read->data;
        if (ad_lookup(spread->unranked_slot, name) != NULL || ad_lookup(spread->unranked_job, name) != NULL ||
            is_figure(trial, name))
            continue;
        const char *nearest = nearest_attribute(spread->unranked_slot, name);
        if (nearest != NULL)
            return g_strdup_printf("It reads %s; did you mean %s?", name->text, nearest);
        g_string_append_printf(missing, "%s%s", missing->len > 0 ? ", " : "", name->text);
    }
    if (missing->len == 0)
        return g_strdup("Make it give a number; `haggle eval` tries it on one slot.");
    return g_strdup_printf("Such a slot lacks %s. Correct the name, or give a fallback, as in (NAME ?: 0).",
                           missing->str);
}

static bool read_any(GHashTable *reads, const char *pattern)
{
    GHashTableIter names;
    g_hash_table_iter_init(&names, reads);
    for (gpointer name; g_hash_table_iter_next(&names, &name, NULL);)
        if (g_regex_match_simple(pattern, ((const Name *)name)->text, G_REGEX_RAW, 0))
            return true;
    return false;
}

static void report_survey(RankTrial *trial, const RankSpread *spread)
{
    guint count = trial->slots->len;
    const char *occupied = trial->of_victims ? "occupied " : "";
    if (spread->fewest_unranked > 0) {
        bool everywhere = spread->fewest_unranked == count;
        g_autofree char *remedy = remedy_for_undefined(trial, spread);
        check_report(
            trial->check,
            (Finding){everywhere ? SEVERITY_WARNING : SEVERITY_NOTE, "rank-undefined", trial->knob, remedy},
            "%s is undefined, or no number, on %u of %u %sslots, %s", trial->knob, spread->fewest_unranked,
            count, occupied, everywhere ? "and so decides nothing" : "which rank last");
    } else if (count > 1 && !read_any(trial->slot_reads, "^remote|^scarcityprice$")) {
        /* A slot's occupant and price change with each cycle, and what it has left with each cut. */
        bool changes = read_any(trial->slot_reads, "^(cpus|memory|disk|gpus)$") &&
                       ad_boolean(trial->evaluator, trial->slot.ad, NAME("PartitionableSlot"), false);
        check_report(
            trial->check,
            (Finding){changes ? SEVERITY_NOTE : SEVERITY_WARNING, "rank-constant", trial->knob,
                      "Rank by something in which the slots differ; `haggle rank` shows the values."},
            "%s is constant over all %u %sslots, and so decides nothing%s", trial->knob, count, occupied,
            changes ? " until they are cut" : "");
    }
}

typedef struct {
    double pool_rank, job_rank;
} Ranks;

static int compare_ranks(const void *a, const void *b)
{
    const Ranks *first = a;
    const Ranks *second = b;
    if (first->pool_rank != second->pool_rank)
        return first->pool_rank < second->pool_rank ? -1 : 1;
    return (first->job_rank > second->job_rank) - (first->job_rank < second->job_rank);
}

typedef enum {
    SAY_NOT_WANTED, /* the job ranks all slots alike */
    SAY_NONE,
    SAY_SOME,
} Say;

/* With `any_rank`, the job is taken to tell every two slots apart. */
static Say say_of(RankTrial *trial, const GPtrArray *slots, const Ad *job, bool any_rank)
{
    trial->job.ad = job;
    g_autofree Ranks *ranks = g_new(Ranks, slots->len);
    bool wanted = false;
    for (guint i = 0; i < slots->len; i++) {
        ranks[i] = (Ranks){rank_slot(trial, slots->pdata[i]), any_rank ? i : 0};
        if (!any_rank)
            value_to_number(evaluate_attribute(trial->evaluator, NAME("Rank"), &trial->job, &trial->slot),
                            &ranks[i].job_rank);
        wanted = wanted || ranks[i].job_rank != ranks[0].job_rank;
    }
    qsort(ranks, slots->len, sizeof *ranks, compare_ranks);
    guint decided = 0;
    for (guint start = 0, end = 0; start < slots->len; start = end) {
        while (end < slots->len && ranks[end].pool_rank == ranks[start].pool_rank)
            end++;
        if (ranks[start].job_rank != ranks[end - 1].job_rank)
            decided += end - start;
    }
    if (!wanted)
        return SAY_NOT_WANTED;
    return decided * SLOTS_PER_SAY >= slots->len ? SAY_SOME : SAY_NONE;
}

static GPtrArray *slots_with_occupant(const GPtrArray *slots, bool occupied)
{
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < slots->len; i++)
        if (occupied == (ad_lookup(slots->pdata[i], NAME("RemoteUser")) != NULL ||
                         ad_lookup(slots->pdata[i], NAME("AccountingGroup")) != NULL))
            g_ptr_array_add(chosen, slots->pdata[i]);
    return chosen;
}

static void check_say(RankTrial *trial, const GPtrArray *jobs)
{
    g_autoptr(GPtrArray) slots = slots_with_occupant(trial->slots, false);
    if (slots->len < FEWEST_SLOTS_TO_ORDER)
        return;
    g_autoptr(GHashTable) tried = g_hash_table_new(expr_table_hash, expr_table_equal);
    Say most = SAY_NOT_WANTED;
    for (guint i = 0; i < jobs->len && most != SAY_SOME && g_hash_table_size(tried) < MOST_JOB_RANKS; i++) {
        const Expr *rank = ad_lookup(jobs->pdata[i], NAME("Rank"));
        if (rank == NULL || expr_kind(rank) == EXPR_LITERAL || !g_hash_table_add(tried, (Expr *)rank))
            continue;
        Say say = say_of(trial, slots, jobs->pdata[i], false);
        most = MAX(most, say);
    }
    if (most == SAY_SOME ||
        (most == SAY_NOT_WANTED && say_of(trial, slots, jobs->pdata[0], true) == SAY_SOME))
        return;
    bool harmless = most == SAY_NOT_WANTED && trial->check->jobs->len > 0;
    check_report(trial->check,
                 (Finding){harmless ? SEVERITY_NOTE : SEVERITY_WARNING, "rank-no-say", trial->knob,
                           "Move it to NEGOTIATOR_POST_JOB_RANK, or round it into a few classes."},
                 "%s settles the order of the %u free slots by itself, and leaves users' Rank no say",
                 trial->knob, slots->len);
}

static void try_on_pool(RankTrial *trial)
{
    const ConfigCheck *check = trial->check;
    g_autoptr(GPtrArray) slots = trial->of_victims ? slots_with_occupant(check->slots, true)
                                                   : g_ptr_array_ref((GPtrArray *)check->slots);
    if (slots->len == 0 || (check->jobs->len == 0 && check_needs_job(check, trial->rank)))
        return;
    g_autoptr(GPtrArray) blank = ad_array_new();
    g_ptr_array_add(blank, (Ad *)ad_builder_end(ad_builder_new(NULL)));
    const GPtrArray *jobs = check->jobs->len > 0 ? check->jobs : blank;

    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(check->now, config_user_maps(check->config));
    g_autoptr(GHashTable) slot_reads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)name_unref);
    g_autoptr(GHashTable) job_reads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)name_unref);
    trial->slots = slots;
    trial->evaluator = evaluator;
    trial->slot_reads = slot_reads;
    trial->job_reads = job_reads;
    trial->job = (Scope){NULL, trial->submitter, FIGURE_COUNT};
    fill_figures(trial->submitter, "Submitter", "SubmittorPrio");
    trial->of_slot[0] = (Override){NAME("ScarcityPrice"), value_real(1)};
    fill_figures(trial->of_slot + 1, "Remote", "RemoteUserFloor");

    evaluator_observe(evaluator, note_lookup, trial);
    RankSpread spread = {.fewest_unranked = slots->len};
    bool has_finding = survey_jobs(trial, jobs, &spread);
    evaluator_observe(evaluator, NULL, NULL);
    if (has_finding)
        report_survey(trial, &spread);
    if (spread.varies && macro_name_equal(trial->knob, "NEGOTIATOR_PRE_JOB_RANK"))
        check_say(trial, jobs);
}

void check_rank(ConfigCheck *check, const char *knob)
{
    bool of_victims = g_str_equal(knob, "PREEMPTION_RANK");
    g_autoptr(ConstExpr) rank = check_own_expr(check, knob);
    if (rank == NULL)
        return;
    if (expr_traits(rank) != 0) {
        try_on_pool(&(RankTrial){.check = check, .knob = knob, .rank = rank, .of_victims = of_victims});
        return;
    }
    /* Zero is the usual way to switch a default off. */
    double number = 1;
    config_get_number(check->config, knob, &number, NULL);
    check_report(check,
                 (Finding){number == 0 ? SEVERITY_NOTE : SEVERITY_WARNING, "rank-constant", knob,
                           "Rank by an attribute of the slot, or leave it empty if it is meant to be off."},
                 "%s is constant, and so decides nothing", knob);
}

void check_ranks(ConfigCheck *check)
{
    check_rank(check, "NEGOTIATOR_PRE_JOB_RANK");
    check_rank(check, "NEGOTIATOR_POST_JOB_RANK");
    check_rank(check, "PREEMPTION_RANK");
}
