/* The thread that runs negotiation cycles. Each one fetches, matches, records and answers:
 *  1. The collector gives the submitters, and the slots with their claim ids, which replace the pool's.
 *  2. The accounts follow the slots, and slots whose ids are still out are set aside.
 *  3. The schedds give their requests, which are the pool's jobs for this cycle only.
 *  4. The cycle runs without the lock, on a copy of the ledger.
 *  5. The claim ids that go out are saved with the accounts, and then the schedds get their answers.
 * Between cycles the pool keeps its slots, whose `data` has been freed and is not to be read. */
#include "htcondor/answers.h"
#include "htcondor/negotiator.h"
#include "htcondor/schedds.h"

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
    Setup *setup;
    int64_t now;
    Evaluator *evaluator;
    GPtrArray *submitters; /* of const Ad: those with idle jobs */
    CollectorSlots *fetched;
    GPtrArray *request_lists;
    GString *failed, *match_log;
    GPtrArray *woken;    /* of const Ad: offline slots that were matched */
    GPtrArray *shut_out; /* of const Job */
    uint64_t jobs;
    uint32_t slots, candidates, matches, rejections;
} DaemonCycle;

static void daemon_cycle_clear(DaemonCycle *cycle)
{
    g_clear_pointer(&cycle->request_lists, g_ptr_array_unref);
    g_clear_pointer(&cycle->fetched, collector_slots_free);
    g_ptr_array_unref(cycle->submitters);
    g_ptr_array_unref(cycle->woken);
    g_ptr_array_unref(cycle->shut_out);
    g_string_free(cycle->failed, true);
    g_string_free(cycle->match_log, true);
    evaluator_free(cycle->evaluator);
    setup_unref(cycle->setup);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DaemonCycle, daemon_cycle_clear)

static bool fetch_submitters(DaemonCycle *cycle, GError **error)
{
    g_autoptr(ConstExpr) projection = expr_from_string(SUBMITTER_NAMES);
    AdQuery query = {CEDAR_QUERY_SUBMITTERS, cycle->setup->submitter_constraint, projection, AD_WITH_SECRETS};
    if (!setup_query(cycle->setup, &query, cycle->submitters, error))
        return false;
    for (guint i = cycle->submitters->len; i-- > 0;) {
        const Ad *ad = cycle->submitters->pdata[i];
        const char *name = literal_text(ad, NAME("Name"));
        if (literal_number_or(ad, NAME("IdleJobs"), 0) <= 0 ||
            literal_number_or(ad, NAME("SkipMatchmaking"), false) != 0 || *name == '@' ||
            strchr(name, '@') == NULL || *submitter_schedd_address(ad) == '\0')
            g_ptr_array_remove_index_fast(cycle->submitters, i);
    }
    cedar_sort_by_name(cycle->submitters);
    return true;
}

static void withdraw(const MatchAnswer *answer, void *issued)
{
    issued_claims_withdraw(issued, literal_text(answer->slot, NAME("Name")), answer->digest);
}

static Pool *update_pool(const DaemonCycle *cycle, CycleDriver *driver, const Policy *policy)
{
    driver_take_puts(driver, policy);
    return driver_prepare(driver, cycle->now);
}

static bool fetch_slots(DaemonCycle *cycle, GError **error)
{
    Negotiator *negotiator = cycle->negotiator;
    g_mutex_lock(&negotiator->lock);
    schedds_take_unsent(negotiator->schedds, withdraw, negotiator->issued);
    bool has_issued = !issued_claims_are_empty(negotiator->issued);
    g_mutex_unlock(&negotiator->lock);

    bool for_matching = cycle->submitters->len > 0;
    cycle->fetched = collector_slots_fetch(cycle->setup, for_matching, for_matching || has_issued, error);
    if (cycle->fetched == NULL)
        return false;
    cycle->now = negotiator_follow_clock(negotiator);
    evaluator_set_now(cycle->evaluator, cycle->now);
    G_GNUC_UNUSED g_autoptr(Setup) previous = negotiator->pool_setup;
    negotiator->pool_setup = setup_ref(cycle->setup);
    collector_slots_fill_pool(cycle->fetched, negotiator->driver, true);
    cycle->slots = pool_slots(update_pool(cycle, negotiator->driver, cycle->setup->policy))->len;
    return true;
}

static void count_slots(DaemonCycle *cycle)
{
    Negotiator *negotiator = cycle->negotiator;
    const GPtrArray *slots = pool_slots(negotiator->driver->pool);
    g_ptr_array_set_size(negotiator->occupied, 0);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        cycle->candidates += slot->candidate;
        if (slot->occupant != NULL)
            g_ptr_array_add(negotiator->occupied, (gpointer)ad_ref(slot->ad));
    }
}

static GPtrArray *apply_issued(DaemonCycle *cycle, CycleDriver *driver)
{
    double grace = MAX(cycle->setup->cycle_delay, MIN_GRACE_SECONDS);
    return collector_slots_apply_issued(cycle->fetched, driver, cycle->negotiator->issued, grace, cycle->now);
}

/* The accounts follow what the slots show. The cycle also sees the slots that are promised. */
static void settle_accounts(DaemonCycle *cycle)
{
    Negotiator *negotiator = cycle->negotiator;
    const Policy *policy = cycle->setup->policy;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    ledger_observe(negotiator->ledger, policy, negotiator->driver->pool, cycle->now);
    count_slots(cycle);
    g_autoptr(GPtrArray) pending = apply_issued(cycle, negotiator->driver);
    for (guint i = 0; i < pending->len; i++) {
        const IssuedClaim *claim = pending->pdata[i];
        ledger_charge(negotiator->ledger, policy, claim->submitter, claim->charge, 1, cycle->now);
    }
}

static void fetch_requests(DaemonCycle *cycle)
{
    CycleDriver *driver = cycle->negotiator->driver;
    g_autoptr(ConstAd) terms = answers_terms(cycle->setup, update_pool(cycle, driver, cycle->setup->policy));
    cycle->request_lists =
        schedds_fetch(cycle->negotiator->schedds, cycle->setup, cycle->submitters, terms, cycle->failed);
    cycle->jobs = answers_add_jobs(driver, cycle->setup->policy, cycle->request_lists);
}

static void log_match(DaemonCycle *cycle, const Match *match, const char *stamp)
{
    const JobRequest *request = match->job->data;
    g_autofree char *line =
        g_strdup_printf("%s Matched %" G_GINT64_FORMAT ".%" G_GINT64_FORMAT " %s %s preempting %s %s %s",
                        stamp, match->job->cluster, match->job->proc, match->submitter->name,
                        submitter_schedd_address(request->list->submitter),
                        match->preempted ? match->preempted->name : "none",
                        literal_text(match->slot->ad, NAME("MyAddress")), match->slot->name);
    g_string_append(cycle->match_log, g_strdelimit(line, "\r\n\033", ' '));
    g_string_append_c(cycle->match_log, '\n');
}

static void answer_match(DaemonCycle *cycle, const Match *match, const char *stamp)
{
    Negotiator *negotiator = cycle->negotiator;
    const Policy *policy = cycle->setup->policy;
    double charge = 0;
    if (!answers_add_match(match, policy, cycle->evaluator, (int64_t)pool_clock_read(negotiator->clock),
                           negotiator->issued, &charge))
        return;
    cycle->matches++;
    log_match(cycle, match, stamp);
    if (collector_slot_is_offline(match->slot->data)) {
        g_ptr_array_add(cycle->woken, (gpointer)ad_ref(match->slot->ad));
        return;
    }
    ledger_charge(negotiator->ledger, policy, match->submitter->name, charge, 1, cycle->now);
    for (uint32_t i = 0; i < match->victim_count; i++)
        ledger_charge(negotiator->ledger, policy, match->victims[i]->occupant->name,
                      -slot_charge(match->victims[i]), -1, cycle->now);
}

/* Runs a cycle, and has its issued claims on disk before any id is sent. */
static CycleResult *make_matches(DaemonCycle *cycle, CycleDriver *driver, const Policy *policy)
{
    Negotiator *negotiator = cycle->negotiator;
    /* On a copy, so that condor_userprio need not wait for the cycle. */
    g_mutex_lock(&negotiator->lock);
    g_autoptr(Ledger) ledger = ledger_copy(negotiator->ledger);
    g_mutex_unlock(&negotiator->lock);
    driver_take_puts(driver, policy);
    CycleResult *result = driver_negotiate(driver, ledger, cycle->now, NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%D %T");

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    for (uint32_t i = 0; i < result->match_count; i++)
        if (!result->matches[i].copy)
            answer_match(cycle, &result->matches[i], stamp);
    cycle_commit(result, policy, negotiator->ledger);
    g_autoptr(GError) error = NULL;
    if (!state_save(negotiator->setup, negotiator->ledger, negotiator->issued, &error))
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

static void match_whole_slots(DaemonCycle *cycle)
{
    Negotiator *negotiator = cycle->negotiator;
    g_autoptr(CycleResult) result = make_matches(cycle, negotiator->driver, cycle->setup->policy);
    cycle->rejections = answers_reject(result);
    find_shut_out(result, cycle->shut_out);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    if (negotiator->setup == cycle->setup) {
        g_clear_pointer(&negotiator->result, cycle_result_free);
        negotiator->result = g_steal_pointer(&result);
    }
}

/* A quota below the size of every machine would never start a job. Such a job is matched at its own cost. */
static void match_shut_out(DaemonCycle *cycle)
{
    Policy cutting = *cycle->setup->policy;
    cutting.match.whole_slots = false;
    g_autoptr(CycleDriver) driver = driver_new(NULL);
    collector_slots_fill_pool(cycle->fetched, driver, false);
    update_pool(cycle, driver, &cutting);
    g_mutex_lock(&cycle->negotiator->lock);
    g_ptr_array_unref(apply_issued(cycle, driver));
    g_mutex_unlock(&cycle->negotiator->lock);
    for (guint i = 0; i < cycle->shut_out->len; i++) {
        const Job *job = cycle->shut_out->pdata[i];
        driver_put(driver, ENTRY_JOB, NULL, job->ad, job->data);
    }
    g_autoptr(CycleResult) result = make_matches(cycle, driver, &cutting);
    warnings_tell(&cycle->negotiator->driver->warnings, result->warnings, warn_in_log);
}

/* condor_rooster wakes a machine when its ad says that it was matched. */
static void report_offline_matches(const DaemonCycle *cycle)
{
    const Setup *setup = cycle->setup;
    for (char **collector = setup->collectors; cycle->woken->len > 0 && *collector != NULL; collector++) {
        g_autoptr(GError) error = NULL;
        Callee callee = {.address = *collector, .timeout = setup->schedd_timeout};
        g_autoptr(CedarStream) stream = cedar_call(setup->security, &callee, CEDAR_MERGE_SLOT, &error);
        for (guint i = 0; stream != NULL && i < cycle->woken->len; i++) {
            const Ad *slot = cycle->woken->pdata[i];
            AdBuilder *news = ad_builder_new(NULL);
            ad_builder_set_string(news, NAME("Name"), literal_text(slot, NAME("Name")));
            ad_builder_set_string(news, NAME("StartdIpAddr"), literal_text(slot, NAME("StartdIpAddr")));
            ad_builder_set(news, NAME("MachineLastMatchTime"), value_integer(cycle->now));
            if (i > 0)
                cedar_put_integer(stream, CEDAR_MERGE_SLOT);
            cedar_put_last_ad(stream, news);
        }
        if (stream == NULL || (!cedar_flush(stream) && !cedar_check(stream, &error)))
            g_warning("cannot tell the collector at %s of offline matches: %s", *collector, error->message);
    }
}

static void write_match_log(const DaemonCycle *cycle)
{
    const GString *text = cycle->match_log;
    const Setup *setup = cycle->setup;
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

static void publish_figures(const DaemonCycle *cycle, int64_t began, double seconds, double cpu_seconds)
{
    AdBuilder *figures = ad_builder_new(NULL);
    ad_builder_set(figures, NAME("Time"), value_integer(began));
    ad_builder_set(figures, NAME("End"), value_integer(time(NULL)));
    ad_builder_set(figures, NAME("Duration"), value_integer((int64_t)(seconds + 0.5)));
    ad_builder_set(figures, NAME("CpuTime"), value_real(cpu_seconds));
    ad_builder_set(figures, NAME("TotalSlots"), value_integer(cycle->slots));
    ad_builder_set(figures, NAME("ActiveSubmitterCount"), value_integer(cycle->submitters->len));
    ad_builder_set(figures, NAME("CandidateSlots"), value_integer(cycle->candidates));
    ad_builder_set(figures, NAME("NumSchedulers"), value_integer(count_schedds(cycle->submitters)));
    ad_builder_set(figures, NAME("NumJobsConsidered"), value_integer(cycle->matches + cycle->rejections));
    ad_builder_set(figures, NAME("NumIdleJobs"), value_integer((int64_t)cycle->jobs));
    ad_builder_set(figures, NAME("Matches"), value_integer(cycle->matches));
    ad_builder_set(figures, NAME("Rejections"), value_integer(cycle->rejections));
    ad_builder_set(figures, NAME("MatchRate"), value_real(cycle->matches / MAX(seconds, 0.001)));
    ad_builder_set_string(figures, NAME("SubmittersFailed"), cycle->failed->str);

    Negotiator *negotiator = cycle->negotiator;
    g_mutex_lock(&negotiator->lock);
    if (negotiator->cycles[0] != NULL)
        ad_builder_set(figures, NAME("Period"),
                       value_integer(began - literal_integer_or(negotiator->cycles[0], NAME("Time"), 0)));
    ad_unref(negotiator->cycles[CYCLES_SHOWN - 1]);
    memmove(negotiator->cycles + 1, negotiator->cycles, (CYCLES_SHOWN - 1) * sizeof *negotiator->cycles);
    negotiator->cycles[0] = ad_builder_end(figures);
    negotiator->update_wanted = true;
    g_cond_broadcast(&negotiator->changed);
    g_mutex_unlock(&negotiator->lock);
}

static bool run_cycle(Negotiator *negotiator, GError **error)
{
    int64_t began = time(NULL);
    g_autoptr(GTimer) timer = g_timer_new();
    clock_t cpu = clock();
    g_auto(DaemonCycle) cycle = {
        .negotiator = negotiator,
        .setup = negotiator_setup(negotiator),
        .evaluator = evaluator_new(began),
        .submitters = ad_array_new(),
        .failed = g_string_new(NULL),
        .match_log = g_string_new(NULL),
        .woken = ad_array_new(),
        .shut_out = g_ptr_array_new(),
    };
    evaluator_set_user_maps(cycle.evaluator, config_user_maps(cycle.setup->config));
    negotiator_open_log(negotiator, cycle.setup);
    if (!fetch_submitters(&cycle, error) || !fetch_slots(&cycle, error))
        return false;
    settle_accounts(&cycle);
    fetch_requests(&cycle);
    match_whole_slots(&cycle);
    /* Not at once, since a slot that is small enough may come free. */
    if (cycle.shut_out->len > 0 && negotiator->had_shut_out)
        match_shut_out(&cycle);
    negotiator->had_shut_out = cycle.shut_out->len > 0;
    schedds_deliver(negotiator->schedds, cycle.setup);
    report_offline_matches(&cycle);
    write_match_log(&cycle);

    double seconds = g_timer_elapsed(timer, NULL);
    publish_figures(&cycle, began, seconds, (double)(clock() - cpu) / CLOCKS_PER_SEC);
    g_message("Finished Negotiation Cycle: %u matches and %u rejections for %" G_GUINT64_FORMAT
              " idle jobs on %u slots, in %.3f s",
              cycle.matches, cycle.rejections, cycle.jobs, cycle.slots, seconds);
    driver_remove_all(negotiator->driver, ENTRY_JOB);
    update_pool(&cycle, negotiator->driver, cycle.setup->policy);
    return true;
}

/* HTCondor counts its interval from a cycle's start, and its delay from the end. */
static double cycle_due(const Negotiator *negotiator, double began, bool failed)
{
    Schedule *schedule = &negotiator->driver->schedule;
    schedule->delay = failed ? RETRY_SECONDS : negotiator->setup->cycle_delay;
    schedule->interval = failed ? 0 : negotiator->setup->interval - (schedule->last - began);
    return schedule_due(schedule);
}

static void await_cycle(Negotiator *negotiator, double began, bool failed)
{
    g_mutex_lock(&negotiator->lock);
    negotiator->driver->schedule.last = steady_clock();
    while (negotiator_wait(negotiator, cycle_due(negotiator, began, failed)))
        continue;
    schedule_begin_cycle(&negotiator->driver->schedule);
    bool reread = negotiator->setup->read_before_cycle;
    g_mutex_unlock(&negotiator->lock);
    if (reread)
        negotiator_reconfigure(negotiator);
}

gpointer negotiator_run_cycles(gpointer data)
{
    Negotiator *negotiator = data;
    negotiator->schedds = schedds_new(negotiator_ask_for_cycle, negotiator);
    for (g_autofree char *complaint = NULL;;) {
        double start = steady_clock();
        g_autoptr(GError) error = NULL;
        if (!run_cycle(negotiator, &error) && g_strcmp0(complaint, error->message) != 0)
            g_warning("no cycle until this passes: %s", error->message);
        g_free(complaint);
        complaint = error != NULL ? g_strdup(error->message) : NULL;
        await_cycle(negotiator, start, error != NULL);
    }
    return NULL;
}
