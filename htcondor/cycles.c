/* One round of the negotiator's work, around a cycle: fetch, match, record, answer. */
#include "htcondor/answers.h"
#include "htcondor/negotiator.h"
#include "htcondor/schedds.h"
#include "negotiator/cycle/cycle.h"

#include <string.h>
#include <unistd.h>

#define SUBMITTER_NAMES "Name MyAddress ScheddIpAddr SubmitterTag IdleJobs SkipMatchmaking Capability"

enum {
    RETRY_SECONDS = 2,
    /* The least time that a schedd gets to use a claim id before a fresh ad can show that it has not. */
    MIN_GRACE_SECONDS = 5,
};

typedef struct {
    Negotiator *negotiator;
    Schedds *schedds;
    Setup *setup;
    int64_t now;
    Evaluator *evaluator;
    GPtrArray *submitters; /* of const Ad: those with idle jobs */
    Offers *offers;
    Pool *pool;
    GPtrArray *dockets;
    GString *failed, *match_log;
    GPtrArray *woken;    /* of const Ad: offline slots that were matched */
    GPtrArray *shut_out; /* of const Job */
    uint64_t jobs;
    uint32_t slots, candidates, matches, rejections;
} Round;

static void round_clear(Round *round)
{
    g_clear_pointer(&round->dockets, g_ptr_array_unref);
    g_clear_pointer(&round->pool, pool_free);
    g_clear_pointer(&round->offers, offers_free);
    g_ptr_array_unref(round->submitters);
    g_ptr_array_unref(round->woken);
    g_ptr_array_unref(round->shut_out);
    g_string_free(round->failed, true);
    g_string_free(round->match_log, true);
    evaluator_free(round->evaluator);
    setup_unref(round->setup);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Round, round_clear)

static bool fetch_submitters(Round *round, GError **error)
{
    g_autoptr(ConstExpr) projection = expr_from_string(SUBMITTER_NAMES);
    AdQuery query = {CEDAR_QUERY_SUBMITTERS, round->setup->submitter_constraint, projection, AD_WITH_SECRETS};
    if (!setup_query(round->setup, &query, round->submitters, error))
        return false;
    for (guint i = round->submitters->len; i-- > 0;) {
        const Ad *ad = round->submitters->pdata[i];
        const char *name = literal_text(ad, NAME("Name"));
        if (cedar_ad_number(ad, NAME("IdleJobs"), 0) <= 0 ||
            cedar_ad_number(ad, NAME("SkipMatchmaking"), false) != 0 || *name == '@' ||
            strchr(name, '@') == NULL || *submitter_schedd_address(ad) == '\0')
            g_ptr_array_remove_index_fast(round->submitters, i);
    }
    cedar_sort_by_name(round->submitters);
    return true;
}

static void withdraw(const Grant *grant, void *handouts)
{
    handouts_withdraw(handouts, literal_text(grant->slot, NAME("Name")), grant->digest);
}

static bool fetch_slots(Round *round, GError **error)
{
    Negotiator *negotiator = round->negotiator;
    g_mutex_lock(&negotiator->lock);
    schedds_take_unsent(round->schedds, withdraw, negotiator->handouts);
    bool has_handouts = !handouts_are_empty(negotiator->handouts);
    g_mutex_unlock(&negotiator->lock);

    bool for_matching = round->submitters->len > 0;
    round->offers = offers_fetch(round->setup, for_matching, for_matching || has_handouts, error);
    if (round->offers == NULL)
        return false;
    round->now = negotiator_follow_clock(negotiator);
    evaluator_set_now(round->evaluator, round->now);
    round->pool = pool_new(&round->setup->policy->match);
    offers_fill_pool(round->offers, round->pool, true);
    pool_prepare(round->pool, round->now);
    round->slots = pool_slots(round->pool)->len;
    return true;
}

static void survey_slots(Round *round)
{
    Negotiator *negotiator = round->negotiator;
    const GPtrArray *slots = pool_slots(round->pool);
    g_ptr_array_set_size(negotiator->occupied, 0);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        round->candidates += slot->candidate;
        if (slot->occupant != NULL)
            g_ptr_array_add(negotiator->occupied, (gpointer)ad_ref(slot->ad));
    }
}

static GPtrArray *apply_handouts(Round *round, Pool *pool)
{
    double grace = MAX(round->setup->cycle_delay, MIN_GRACE_SECONDS);
    return offers_apply_handouts(round->offers, pool, round->negotiator->handouts, grace, round->now);
}

/* The accounts follow what the slots show. The cycle also sees the slots that are promised. */
static void settle_accounts(Round *round)
{
    Negotiator *negotiator = round->negotiator;
    const Policy *policy = round->setup->policy;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    ledger_observe(negotiator->ledger, policy, round->pool, round->now);
    survey_slots(round);
    g_autoptr(GPtrArray) pending = apply_handouts(round, round->pool);
    for (guint i = 0; i < pending->len; i++) {
        const Handout *handout = pending->pdata[i];
        ledger_charge(negotiator->ledger, policy, handout->submitter, handout->charge, 1, round->now);
    }
}

static void fetch_requests(Round *round)
{
    pool_prepare(round->pool, round->now);
    g_autoptr(ConstAd) terms = answers_terms(round->setup, round->pool);
    round->dockets = schedds_fetch(round->schedds, round->setup, round->submitters, terms, round->failed);
    round->jobs = answers_add_jobs(round->pool, round->setup->policy, round->dockets);
}

static void log_match(Round *round, const Match *match, const char *stamp)
{
    const JobRequest *request = match->job->data;
    g_autofree char *line =
        g_strdup_printf("%s Matched %" G_GINT64_FORMAT ".%" G_GINT64_FORMAT " %s %s preempting %s %s %s",
                        stamp, match->job->cluster, match->job->proc, match->submitter->name,
                        submitter_schedd_address(request->docket->submitter),
                        match->preempted ? match->preempted->name : "none",
                        literal_text(match->slot->ad, NAME("MyAddress")), match->slot->name);
    g_string_append(round->match_log, g_strdelimit(line, "\r\n\033", ' '));
    g_string_append_c(round->match_log, '\n');
}

static void grant(Round *round, const Match *match, const char *stamp)
{
    Negotiator *negotiator = round->negotiator;
    const Policy *policy = round->setup->policy;
    double charge = 0;
    if (!answers_grant(match, policy, round->evaluator, (int64_t)pool_clock_read(negotiator->clock),
                       negotiator->handouts, &charge))
        return;
    round->matches++;
    log_match(round, match, stamp);
    if (offer_is_offline(match->slot->data)) {
        g_ptr_array_add(round->woken, (gpointer)ad_ref(match->slot->ad));
        return;
    }
    ledger_charge(negotiator->ledger, policy, match->submitter->name, charge, 1, round->now);
    for (uint32_t i = 0; i < match->victim_count; i++)
        ledger_charge(negotiator->ledger, policy, match->victims[i]->occupant->name,
                      -slot_charge(match->victims[i]), -1, round->now);
}

/* Runs a cycle, and has its handouts on disk before any id is sent. */
static CycleResult *make_matches(Round *round, Pool *pool, const Policy *policy)
{
    Negotiator *negotiator = round->negotiator;
    /* On a copy, so that condor_userprio need not wait for the cycle. */
    g_mutex_lock(&negotiator->lock);
    g_autoptr(Ledger) ledger = ledger_copy(negotiator->ledger);
    g_mutex_unlock(&negotiator->lock);
    CycleResult *result = cycle_run(pool, ledger, policy, round->now, NULL);
    warnings_log(&negotiator->warnings, result->warnings);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%D %T");

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    for (uint32_t i = 0; i < result->match_count; i++)
        if (!result->matches[i].copy)
            grant(round, &result->matches[i], stamp);
    cycle_commit(result, policy, negotiator->ledger);
    g_autoptr(GError) error = NULL;
    if (!state_save(negotiator->setup, negotiator->ledger, negotiator->handouts, &error))
        g_warning("cannot save the accounts: %s", error->message);
    return result;
}

/* The first job of each group or submitter that has nothing, because a whole slot is more than it may have.
 */
static void find_shut_out(const CycleResult *result, GPtrArray *jobs)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (const Wait *wait = result->waits; wait < result->waits + result->wait_count; wait++) {
        const Obstacle *bound = &wait->obstacle;
        if ((bound->reason == WAIT_GROUP_CAP || bound->reason == WAIT_CEILING) && bound->used <= 0 &&
            bound->limit > 0 &&
            g_hash_table_add(
                seen, (char *)(bound->reason == WAIT_GROUP_CAP ? bound->subject : wait->submitter->name)))
            g_ptr_array_add(jobs, wait->jobs[0]);
    }
}

static void match_whole_slots(Round *round)
{
    Negotiator *negotiator = round->negotiator;
    g_autoptr(CycleResult) result = make_matches(round, round->pool, round->setup->policy);
    round->rejections = answers_reject(result);
    find_shut_out(result, round->shut_out);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    if (negotiator->setup == round->setup) {
        g_clear_pointer(&negotiator->result, cycle_result_free);
        negotiator->result = g_steal_pointer(&result);
    }
}

/* A quota below the size of every machine would never start a job. Such a job is matched at its own cost. */
static void match_shut_out(Round *round)
{
    Policy cutting = *round->setup->policy;
    cutting.match.whole_slots = false;
    g_autoptr(Pool) pool = pool_new(&cutting.match);
    offers_fill_pool(round->offers, pool, false);
    pool_prepare(pool, round->now);
    g_mutex_lock(&round->negotiator->lock);
    g_ptr_array_unref(apply_handouts(round, pool));
    g_mutex_unlock(&round->negotiator->lock);
    for (guint i = 0; i < round->shut_out->len; i++) {
        const Job *job = round->shut_out->pdata[i];
        pool_add_job(pool, job->ad, job->data);
    }
    cycle_result_free(make_matches(round, pool, &cutting));
}

/* condor_rooster wakes a machine when its ad says that it was matched. */
static void report_offline_matches(const Round *round)
{
    const Setup *setup = round->setup;
    for (char **collector = setup->collectors; round->woken->len > 0 && *collector != NULL; collector++) {
        g_autoptr(GError) error = NULL;
        Callee callee = {.address = *collector, .timeout = setup->schedd_timeout};
        g_autoptr(CedarStream) stream = cedar_call(setup->security, &callee, CEDAR_MERGE_SLOT, &error);
        for (guint i = 0; stream != NULL && i < round->woken->len; i++) {
            const Ad *slot = round->woken->pdata[i];
            AdBuilder *news = ad_builder_new(NULL);
            ad_builder_set_string(news, NAME("Name"), literal_text(slot, NAME("Name")));
            ad_builder_set_string(news, NAME("StartdIpAddr"), literal_text(slot, NAME("StartdIpAddr")));
            ad_builder_set(news, NAME("MachineLastMatchTime"), value_integer(round->now));
            if (i > 0)
                cedar_put_integer(stream, CEDAR_MERGE_SLOT);
            cedar_put_last_ad(stream, news);
        }
        if (stream == NULL || (!cedar_flush(stream) && !cedar_check(stream, &error)))
            g_warning("cannot tell the collector at %s of offline matches: %s", *collector, error->message);
    }
}

static void write_match_log(const Round *round)
{
    const GString *text = round->match_log;
    const Setup *setup = round->setup;
    int log = text->len > 0 ? log_file_open(setup->match_log_file, setup->max_match_log_size) : -1;
    if (log < 0)
        return;
    if (write(log, text->str, text->len) != (ssize_t)text->len)
        g_warning("cannot write %s", setup->match_log_file);
    close(log);
}

static guint count_schedds(const GPtrArray *submitters)
{
    g_autoptr(GHashTable) addresses = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < submitters->len; i++)
        g_hash_table_add(addresses, (char *)submitter_schedd_address(submitters->pdata[i]));
    return g_hash_table_size(addresses);
}

static void publish_figures(const Round *round, int64_t began, double seconds, double cpu_seconds)
{
    AdBuilder *figures = ad_builder_new(NULL);
    ad_builder_set(figures, NAME("Time"), value_integer(began));
    ad_builder_set(figures, NAME("End"), value_integer(time(NULL)));
    ad_builder_set(figures, NAME("Duration"), value_integer((int64_t)(seconds + 0.5)));
    ad_builder_set(figures, NAME("CpuTime"), value_real(cpu_seconds));
    ad_builder_set(figures, NAME("TotalSlots"), value_integer(round->slots));
    ad_builder_set(figures, NAME("ActiveSubmitterCount"), value_integer(round->submitters->len));
    ad_builder_set(figures, NAME("CandidateSlots"), value_integer(round->candidates));
    ad_builder_set(figures, NAME("NumSchedulers"), value_integer(count_schedds(round->submitters)));
    ad_builder_set(figures, NAME("NumJobsConsidered"), value_integer(round->matches + round->rejections));
    ad_builder_set(figures, NAME("NumIdleJobs"), value_integer((int64_t)round->jobs));
    ad_builder_set(figures, NAME("Matches"), value_integer(round->matches));
    ad_builder_set(figures, NAME("Rejections"), value_integer(round->rejections));
    ad_builder_set(figures, NAME("MatchRate"), value_real(round->matches / MAX(seconds, 0.001)));
    ad_builder_set_string(figures, NAME("SubmittersFailed"), round->failed->str);

    Negotiator *negotiator = round->negotiator;
    g_mutex_lock(&negotiator->lock);
    if (negotiator->cycles[0] != NULL)
        ad_builder_set(figures, NAME("Period"),
                       value_integer(began - cedar_ad_integer(negotiator->cycles[0], NAME("Time"), 0)));
    ad_unref(negotiator->cycles[CYCLES_SHOWN - 1]);
    memmove(negotiator->cycles + 1, negotiator->cycles, (CYCLES_SHOWN - 1) * sizeof *negotiator->cycles);
    negotiator->cycles[0] = ad_builder_end(figures);
    g_mutex_unlock(&negotiator->lock);
    negotiator_ask(negotiator, &negotiator->update_wanted);
}

static bool run_round(Negotiator *negotiator, Schedds *schedds, bool *had_shut_out, GError **error)
{
    int64_t began = time(NULL);
    g_autoptr(GTimer) timer = g_timer_new();
    clock_t cpu = clock();
    g_auto(Round) round = {
        .negotiator = negotiator,
        .schedds = schedds,
        .setup = negotiator_setup(negotiator),
        .evaluator = evaluator_new(began),
        .submitters = ad_array_new(),
        .failed = g_string_new(NULL),
        .match_log = g_string_new(NULL),
        .woken = ad_array_new(),
        .shut_out = g_ptr_array_new(),
    };
    evaluator_set_user_maps(round.evaluator, config_user_maps(round.setup->config));
    negotiator_open_log(negotiator, round.setup);
    if (!fetch_submitters(&round, error) || !fetch_slots(&round, error))
        return false;
    settle_accounts(&round);
    fetch_requests(&round);
    match_whole_slots(&round);
    /* Not at once, since a slot that is small enough may come free. */
    if (round.shut_out->len > 0 && *had_shut_out)
        match_shut_out(&round);
    *had_shut_out = round.shut_out->len > 0;
    schedds_deliver(schedds, round.setup);
    report_offline_matches(&round);
    write_match_log(&round);

    double seconds = g_timer_elapsed(timer, NULL);
    publish_figures(&round, began, seconds, (double)(clock() - cpu) / CLOCKS_PER_SEC);
    g_message("Finished Negotiation Cycle: %u matches and %u rejections for %" G_GUINT64_FORMAT
              " idle jobs on %u slots, in %.3f s",
              round.matches, round.rejections, round.jobs, round.slots, seconds);
    return true;
}

static void ask_for_cycle(void *data)
{
    Negotiator *negotiator = data;
    negotiator_ask(negotiator, &negotiator->cycle_wanted);
}

static void await_round(Negotiator *negotiator, gint64 last_start, bool failed)
{
    gint64 last_end = g_get_monotonic_time();
    g_mutex_lock(&negotiator->lock);
    while (negotiator_wait(negotiator, last_end, failed ? RETRY_SECONDS : negotiator->setup->cycle_delay))
        ;
    while (!failed && !negotiator->cycle_wanted &&
           negotiator_wait(negotiator, last_start, negotiator->setup->interval))
        ;
    negotiator->cycle_wanted = false;
    bool reread = negotiator->setup->read_before_cycle;
    g_mutex_unlock(&negotiator->lock);
    if (reread)
        negotiator_reconfigure(negotiator);
}

gpointer negotiator_run_cycles(gpointer negotiator)
{
    Schedds *schedds = schedds_new(ask_for_cycle, negotiator);
    bool had_shut_out = false;
    for (g_autofree char *complaint = NULL;;) {
        gint64 start = g_get_monotonic_time();
        g_autoptr(GError) error = NULL;
        if (!run_round(negotiator, schedds, &had_shut_out, &error) &&
            g_strcmp0(complaint, error->message) != 0)
            g_warning("no cycle until this passes: %s", error->message);
        g_free(complaint);
        complaint = error != NULL ? g_strdup(error->message) : NULL;
        await_round(negotiator, start, error != NULL);
    }
    return NULL;
}
