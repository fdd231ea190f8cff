/* Finding slots for all the members that a gang needs.
 *
 * An attempt matches members one by one and is rolled back if too few find a slot. Under a GangKey the first
 * member's slot settles the domain, so domains are tried in the order in which the job ranks their slots.
 * gang-leaders.c does the like for members that an Affinity keeps together.
 *
 * Cost: at worst an attempt for each domain, in each of MAX_ORDERS + 1 orders of the members. gang-domains.c
 * spares most of those that would fail, and one that is lost stops early. */
#include "negotiator/rules/gangs-private.h"
#include "negotiator/rules/support.h"

#include <string.h>

/* Members that differ are tried in this many orders, with those that found no slot moved to the front,
 * and then largest first. */
enum {
    MAX_ORDERS = 3
};

/* An attempt that is bound to fail is still made if it could leave a trace. */
static bool may_spare_attempts(const Gangs *state, const Turn *turn)
{
    return state->leaders == NULL && !turn_minds_price(turn);
}

/* Whether the attempt can stop, if no more than so many further members would find a slot. The first in each
 * order goes on, since it gives the next order, and so does one that may yet raise `best`. */
static bool is_lost(const Gangs *state, const Turn *turn, const GangProgress *progress, double more)
{
    if (more >= still_needed(progress) || !may_spare_attempts(state, turn))
        return false;
    return state->ignore_key ||
           (state->past_first && progress->home != NULL && progress->started + more <= progress->best);
}

/* The first member has settled the domain, and all that is left to do is to learn that it is too small. */
static bool is_in_vain(const Gangs *state, const Turn *turn, const GangProgress *progress)
{
    if (!state->past_first || state->ignore_key || progress->home == NULL)
        return false;
    if (prospect_of(state, progress->home) != PROSPECT_OPEN)
        return true;
    const Job *job = state->demand.only_job;
    return progress->started == 1 && job != NULL &&
           is_lost(state, turn, progress, gang_domain_places(progress->key, progress->home, job));
}

/* Leaves the matches that it made, enough or not. A member may want a later one beside it, so where there is
 * an Affinity they are gone through again. */
static bool attempt(const Gangs *state, Turn *turn, const GangProgress *progress)
{
    if (state->leaders != NULL)
        leaders_begin_attempt(state->leaders);
    uint32_t before = 0;
    do {
        before = progress->started;
        uint32_t later = progress->gang->idle;
        for (guint i = 0; i < state->order->len; i++) {
            const JobRun *run = state->order->pdata[i];
            while (turn_place(turn, run))
                if (still_needed(progress) == 0 || is_in_vain(state, turn, progress))
                    return still_needed(progress) == 0;
            later -= run->count;
            if (is_lost(state, turn, progress, later))
                return false;
        }
    } while (state->leaders != NULL && progress->started > before);
    return false;
}

/* If not, no other place for a leader would do. Leaves an attempt that failed. */
static bool fits_without_affinity(Gangs *state, Turn *turn, GangProgress *progress, uint32_t mark)
{
    affinity_waive(state->affinity, true);
    GangLeaders *leaders = g_steal_pointer(&state->leaders);
    bool fits = attempt(state, turn, progress);
    state->leaders = leaders;
    affinity_waive(state->affinity, false);
    if (fits)
        turn_rollback(turn, mark);
    return fits;
}

/* Leaves the matches of its last attempt, enough or not. */
static bool match_members(Gangs *state, Turn *turn, GangProgress *progress)
{
    uint32_t mark = cycle_mark(state->context->cycle);
    bool enough = attempt(state, turn, progress);
    if (state->leaders == NULL)
        return enough;
    for (bool first = true; !enough && leaders_rule_out(state->leaders, progress->gang); first = false) {
        turn_rollback(turn, mark);
        if (first && !fits_without_affinity(state, turn, progress, mark))
            break;
        progress->fits_apart |= !state->ignore_key;
        enough = attempt(state, turn, progress);
    }
    leaders_forget(state->leaders);
    return enough;
}

/* If not, a share or a limit is in the way, or the pool is too full, and no domain would do. */
static bool fits_without_key(Gangs *state, Turn *turn, GangProgress *progress)
{
    uint32_t mark = cycle_mark(state->context->cycle);
    state->ignore_key = true;
    bool fits = match_members(state, turn, progress);
    state->ignore_key = false;
    turn_rollback(turn, mark);
    return fits;
}

/* How many domains may be worth an attempt in this order of the members. */
static uint32_t survey_domains(Gangs *state, const Turn *turn, GangProgress *progress)
{
    state->stamp++;
    state->tried = (Bar){0};
    state->past_first = false;
    if (progress->key == NULL || progress->home != NULL)
        return UINT32_MAX;
    state->need = gang_need(progress->key, progress->smallest, still_needed(progress));
    if (state->after_many_failures)
        gang_key_note_failure(progress->key);
    if (!progress->key->may_survey)
        return UINT32_MAX;
    SurveyDepth depth = !may_spare_attempts(state, turn) ? SURVEY_ALL_OPEN
                        : state->after_many_failures     ? SURVEY_AND_LEARN
                                                         : SURVEY_CLOSELY;
    DomainSurvey survey = gang_key_survey(progress->key, state->need, &state->demand, depth, state->stamp);
    progress->best = MAX(progress->best, survey.most_in_rest);
    return survey.worth_trying;
}

/* Those that found no slot come first. */
static void choose_next_order(const Gangs *state)
{
    g_ptr_array_set_size(state->next_order, 0);
    for (int complete = 0; complete <= 1; complete++) {
        for (guint i = 0; i < state->order->len; i++) {
            const JobRun *run = state->order->pdata[i];
            if ((cycle_matched(state->context->cycle, run) == run->count) == complete)
                g_ptr_array_add(state->next_order, (void *)run);
        }
    }
}

typedef enum {
    ORDER_STARTED,
    ORDER_FAILED, /* and next_order is the one to try */
    NO_ORDER_WILL_DO,
} OrderOutcome;

static OrderOutcome try_order(Gangs *state, Turn *turn, GangProgress *progress)
{
    uint32_t mark = cycle_mark(state->context->cycle);
    uint32_t domains_left = survey_domains(state, turn, progress);
    if (domains_left == 0)
        return NO_ORDER_WILL_DO;
    for (; domains_left > 0; state->past_first = true) {
        if (match_members(state, turn, progress))
            return ORDER_STARTED;
        if (!state->past_first)
            choose_next_order(state);
        GangDomain *tried = progress->gang->running->len == 0 ? progress->home : NULL;
        progress->best = MAX(progress->best, progress->started);
        turn_rollback(turn, mark);
        if (tried == NULL || (!state->past_first && !fits_without_key(state, turn, progress)))
            break;
        tried->tried_in = state->stamp;
        domains_left -= prospect_of(state, tried) != PROSPECT_TOO_LITTLE;
        gang_key_learn(progress->key, tried, progress->smallest, still_needed(progress));
    }
    return ORDER_FAILED;
}

static int larger_first(const void *left, const void *right, void *evaluator)
{
    Size a = job_size(evaluator, (*(const JobRun *const *)left)->jobs[0]);
    Size b = job_size(evaluator, (*(const JobRun *const *)right)->jobs[0]);
    if (a.cpus != b.cpus)
        return a.cpus > b.cpus ? -1 : 1;
    return (a.memory < b.memory) - (a.memory > b.memory);
}

static void try_orders(Gangs *state, Turn *turn, GangProgress *progress)
{
    size_t bytes = state->order->len * sizeof(void *);
    for (int tries = 0; tries < MAX_ORDERS; tries++) {
        if (try_order(state, turn, progress) != ORDER_FAILED)
            return;
        if (memcmp(state->order->pdata, state->next_order->pdata, bytes) == 0)
            break;
        memcpy(state->order->pdata, state->next_order->pdata, bytes);
    }
    if (state->order->len > 1) {
        g_ptr_array_sort_with_data(state->order, larger_first, state->context->evaluator);
        try_order(state, turn, progress);
    }
}

void gang_start_together(Gangs *state, Turn *turn, GangProgress *progress)
{
    const Gang *gang = progress->gang;
    progress->attempted = true;
    bool asks_pool = may_spare_attempts(state, turn) && pool_domain_is_worth_asking(state->pool_domain, gang);
    state->after_many_failures = asks_pool;
    if (asks_pool || progress->key != NULL) {
        gang_demand_measure(&state->demand, state->context, gang);
        progress->smallest = state->demand.smallest;
    }
    uint32_t most =
        asks_pool ? pool_domain_most_members(state->pool_domain, gang, &state->demand) : UINT32_MAX;
    if (most < still_needed(progress)) {
        progress->best = MAX(progress->best, most);
        return;
    }
    for (guint i = 0; i < state->keys->len; i++)
        gang_key_note_changes(state->keys->pdata[i], state->changed);
    g_ptr_array_set_size(state->changed, 0);
    g_ptr_array_set_size(state->order, 0);
    g_ptr_array_extend(state->order, progress->gang->runs, NULL, NULL);
    state->placing = progress;
    try_orders(state, turn, progress);
    state->placing = NULL;
    if (progress->started == 0)
        g_ptr_array_set_size(state->changed, 0);
}
