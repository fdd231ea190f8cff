/* The thread that keeps the pool as the collector and the schedds have it, and runs a cycle when it has
 * changed. It takes a step when a look is due, when a dialogue with a schedd has ended, and when a cycle is
 * asked for. It waits for the collector, and never for a schedd. */
#include "htcondor/cycles.h"

#include "htcondor/for-each.h"

#include <math.h>
#include <time.h>

#define SUBMITTER_NAMES                                                                                  \
    "Name ScheddName MyAddress ScheddIpAddr SubmitterTag IdleJobs SkipMatchmaking ScheddsAreSubmitters " \
    "CondorVersion "                                                                                     \
    "Capability"
#define LOOK_SECONDS 0.5
/* A few schedds are asked twice as often, since that costs them far less, and is what a new job waits for. */
#define MOST_QUICK_SCHEDDS 10
/* For which a cycle waits for a dialogue that it can do without. */
#define BRIEF_SECONDS 0.05
#define ADVERTISING_SECONDS_PER_ACCOUNT 0.02

enum {
    RETRY_SECONDS = 2,
    /* A schedd asks for a cycle when it has its first idle jobs, and tells of later ones itself. */
    SUBMITTERS_SECONDS = 5,
    LEAST_ADVERTISING_SECONDS = 2,
    REREAD_SECONDS = 20,
};

void cycles_time_phase(Cycles *cycles, Phase phase, Duration *clock)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    Duration now = {steady_clock(), (double)cpu.tv_sec + (double)cpu.tv_nsec * 1e-9};
    if (phase != PHASE_COUNT) {
        cycles->phases[phase].seconds += now.seconds - clock->seconds;
        cycles->phases[phase].cpu_seconds += now.cpu_seconds - clock->cpu_seconds;
    }
    *clock = now;
}

static void prepare_pool(Cycles *cycles)
{
    CycleDriver *driver = cycles->negotiator->driver;
    driver_take_puts(driver, cycles->setup->policy);
    const Pool *pool = driver_prepare(driver, cycles->now);
    if (terms_follow(&cycles->terms, cycles->setup, pool))
        schedds_set_terms(cycles->schedds, cycles->setup, cycles->terms.ad, cycles->terms.in_order);
}

/* True if it is new. */
static bool follow_setup(Cycles *cycles)
{
    g_autoptr(Setup) other = negotiator_setup(cycles->negotiator);
    if (other == cycles->setup)
        return false;
    Setup *latest = other;
    other = cycles->setup;
    cycles->setup = latest;
    terms_clear(&cycles->terms);
    prepare_pool(cycles);
    cycles->wants_submitters = true;
    return true;
}

static bool look_at_submitters(Cycles *cycles, GError **error)
{
    const Setup *setup = cycles->setup;
    double began = steady_clock();
    cycles->wants_submitters |= began >= cycles->submitters_at + MIN(SUBMITTERS_SECONDS, setup->interval);
    if (!cycles->wants_submitters || !pace_allows(&cycles->submitters_pace, began))
        return true;
    g_autoptr(ConstExpr) projection = expr_from_string(SUBMITTER_NAMES);
    AdQuery query = {
        .command = CEDAR_QUERY_SUBMITTERS, setup->submitter_constraint, projection, AD_WITH_SECRETS};
    g_autoptr(GPtrArray) submitters = ad_array_new();
    if (!setup_query(setup, &query, submitters, error))
        return false;
    cycles->submitters_at = steady_clock();
    cycles->wants_submitters = false;
    double cost = pace_cost(&cycles->submitters_seconds, cycles->submitters_at - began);
    pace_charge(&cycles->submitters_pace, SHARE_FOR_ROUTINE / 2, cost, cycles->submitters_at);
    schedds_set_submitters(cycles->schedds, submitters);
    return true;
}

static void look_at_collector(Cycles *cycles, bool thorough)
{
    g_autoptr(GError) error = NULL;
    cycles->looked_at = steady_clock();
    cycles->wants_submitters |= thorough;
    cycles->has_looked = collector_slots_look(cycles->slots, cycles->setup, thorough, &error) &&
                         look_at_submitters(cycles, &error);
    if (error != NULL && g_strcmp0(cycles->complaint, error->message) != 0)
        g_warning("no cycle until this passes: %s", error->message);
    g_free(cycles->complaint);
    cycles->complaint = error != NULL ? g_strdup(error->message) : NULL;
}

/* True if the pool has changed. */
static bool take_news(Cycles *cycles)
{
    bool changed = schedds_take_news(cycles->schedds);
    g_autoptr(GPtrArray) answered = schedds_take_answers(cycles->schedds);
    cycles_report_matches(cycles, answered);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cycles->negotiator->lock);
    for (guint i = 0; i < answered->len; i++) {
        const GPtrArray *matches = ((const NegotiateCall *)answered->pdata[i])->matches;
        for (guint k = 0; k < matches->len; k++) {
            const MatchAnswer *answer = matches->pdata[k];
            if (answer->digest != NULL)
                in_flight_note_answer(&cycles->in_flight, answer->digest, answer->sent);
            changed |= !answer->sent;
        }
    }
    return in_flight_review(&cycles->in_flight) || changed;
}

static double cycle_delay(const Cycles *cycles)
{
    return steady_clock() < cycles->hurry_until ? 0 : cycles->setup->cycle_delay;
}

static bool any_claim_is_in_flight(const Cycles *cycles)
{
    const IssuedClaim *claim;
    FOR_EACH(issued_claims_table(cycles->negotiator->issued), claim)
        if (!claim->is_shown)
            return true;
    return false;
}

/* With the lock held. A pool that never rests gets at most half of a core's time. The rest of a batch waits
 * for all its slots to come back, or the first of them would go to jobs that were meant for others. */
static double cycle_due(const Cycles *cycles)
{
    Schedule *schedule = &cycles->negotiator->driver->schedule;
    schedule->delay = fmax(cycle_delay(cycles), cycles->cannot_save ? RETRY_SECONDS : cycles->cycle_seconds);
    schedule->interval = cycles->setup->interval;
    return fmax(schedule_due(schedule),
                cycles->is_amid_batch && any_claim_is_in_flight(cycles) ? cycles->hurry_until : -INFINITY);
}

static double look_due(const Cycles *cycles)
{
    return cycles->looked_at + (cycles->has_looked ? fmax(cycle_delay(cycles), LOOK_SECONDS) : RETRY_SECONDS);
}

static double schedds_look_due(const Cycles *cycles)
{
    bool are_few = schedds_count(cycles->schedds) <= MOST_QUICK_SCHEDDS;
    return cycles->schedds_looked_at + fmax(cycle_delay(cycles), are_few ? LOOK_SECONDS / 2 : LOOK_SECONDS);
}

/* Where cycles are far apart, each is worth waiting for every schedd's latest. */
static double awaited_until(const Cycles *cycles)
{
    double seconds = cycle_delay(cycles) >= 1 ? INFINITY : BRIEF_SECONDS;
    return fmin(schedds_awaited_until(cycles->schedds, seconds),
                cycles->due_since + cycles->setup->schedd_patience);
}

/* With the lock held. */
static double advertising_due(const Cycles *cycles)
{
    double pause = ledger_accounts(cycles->negotiator->ledger)->len * ADVERTISING_SECONDS_PER_ACCOUNT;
    return cycles->has_news ? cycles->advertised_at + fmax(pause, LEAST_ADVERTISING_SECONDS) : INFINITY;
}

/* Gives whether a cycle is due and has been asked for. */
static bool await_step(Cycles *cycles, bool *is_due)
{
    Negotiator *negotiator = cycles->negotiator;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    self_monitor_set_busy(&negotiator->monitor, false, steady_clock());
    for (bool waits = true; waits;) {
        if (steady_clock() >= advertising_due(cycles)) {
            cycles->advertised_at = steady_clock();
            cycles->has_news = false;
            negotiator->update_wanted = true;
            g_cond_broadcast(&negotiator->changed);
        }
        double cycle = !cycles->has_looked     ? INFINITY
                       : cycles->due_since > 0 ? awaited_until(cycles)
                                               : cycle_due(cycles);
        waits =
            !negotiator->dialogue_ended && negotiator->setup == cycles->setup &&
            negotiator_wait(negotiator, fmin(fmin(cycle, fmin(look_due(cycles), schedds_look_due(cycles))),
                                             advertising_due(cycles)));
    }
    self_monitor_set_busy(&negotiator->monitor, true, steady_clock());
    negotiator->dialogue_ended = false;
    *is_due = steady_clock() >= cycle_due(cycles);
    bool is_asked_for = *is_due && negotiator->cycle_asked_for;
    negotiator->cycle_asked_for &= !is_asked_for;
    return is_asked_for;
}

/* True if it is to run now. */
static bool begin_cycle(Cycles *cycles, bool changed)
{
    Negotiator *negotiator = cycles->negotiator;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    Schedule *schedule = &negotiator->driver->schedule;
    double now = steady_clock();
    schedule->changed |= changed;
    if (!cycles->has_looked || now < cycle_due(cycles)) {
        cycles->due_since = 0;
        return false;
    }
    cycles->due_since = cycles->due_since > 0 ? cycles->due_since : now;
    if (now < awaited_until(cycles))
        return false;
    cycles->due_since = 0;
    schedule_begin_cycle(schedule);
    schedule->changed = negotiator->cycle_asked_for;
    return true;
}

static void run_cycle(Cycles *cycles)
{
    Negotiator *negotiator = cycles->negotiator;
    double began = steady_clock();
    negotiator_open_log(negotiator, cycles->setup);
    bool has_more = cycles_run_one(cycles);
    schedds_start_dialogues(cycles->schedds, false);
    double now = steady_clock();
    cycles->cycle_seconds = now - began;
    g_mutex_lock(&negotiator->lock);
    negotiator->driver->schedule.last = now;
    negotiator->driver->schedule.changed |= has_more;
    g_mutex_unlock(&negotiator->lock);
    if (cycles->setup->read_before_cycle &&
        now >= cycles->reread_at + MIN(REREAD_SECONDS, cycles->setup->interval)) {
        cycles->reread_at = now;
        negotiator_reconfigure(negotiator);
    }
}

static void take_step(Cycles *cycles, bool is_due, bool is_asked_for)
{
    Duration clock = {0};
    cycles_time_phase(cycles, PHASE_COUNT, &clock);
    cycles->now = negotiator_follow_clock(cycles->negotiator);
    bool changed = follow_setup(cycles);
    bool looks = is_asked_for || clock.seconds >= look_due(cycles) ||
                 (is_due && cycles->has_looked && clock.seconds >= cycles->looked_at + LOOK_SECONDS);
    if (looks)
        look_at_collector(cycles, is_asked_for);
    if (is_asked_for)
        schedds_doubt_lists(cycles->schedds);
    cycles->is_asked_for |= is_asked_for;
    cycles_time_phase(cycles, PHASE_SLOTS, &clock);

    changed |= take_news(cycles);
    if (changed)
        prepare_pool(cycles);
    looks |= clock.seconds >= schedds_look_due(cycles);
    cycles->schedds_looked_at = looks ? clock.seconds : cycles->schedds_looked_at;
    schedds_start_dialogues(cycles->schedds, looks);
    cycles_time_phase(cycles, PHASE_REQUESTS, &clock);
    if (begin_cycle(cycles, changed))
        run_cycle(cycles);
}

static void note_dialogue_ended(void *data)
{
    Negotiator *negotiator = data;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    negotiator->dialogue_ended = true;
    g_cond_broadcast(&negotiator->changed);
}

gpointer negotiator_run_cycles(gpointer data)
{
    Negotiator *negotiator = data;
    CycleDriver *driver = negotiator->driver;
    Cycles cycles = {negotiator, .slots = collector_slots_new(driver),
                     .schedds = schedds_new(driver, note_dialogue_ended, negotiator),
                     .reread_at = steady_clock()};
    cycles.in_flight = (InFlight){negotiator->issued, driver, cycles.slots, cycles.schedds, 0};
    cycles.unseen = unseen_usage_new(&cycles.in_flight);
    for (bool is_due = true, is_asked_for = true;; is_asked_for = await_step(&cycles, &is_due))
        take_step(&cycles, is_due, is_asked_for);
    return NULL;
}
