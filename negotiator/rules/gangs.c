/* Gangs start whole or not at all, and are preempted whole.
 *
 * An attempt matches members one by one and is rolled back if too few find a slot. Under a GangKey the first
 * member's slot settles the domain, so domains are tried in the order in which the job ranks their slots.
 * gang-leaders.c does the like for members that an Affinity keeps together.
 *
 * What holds outside place():
 * - A gang has started no member, or at least its shortfall.
 * - Its `home` is the domain of its running or started members, and NULL if it has none.
 * - The slots of its running members are shielded from preemption just while it has started some.
 * A gang that has lost a member to preemption starts none, and finish() stops the rest of it.
 *
 * Cost: at worst an attempt for each domain, in each of MAX_ORDERS + 1 orders of the members. gang-domains.c
 * spares most of those that would fail, and one that is lost stops early. */
#include "negotiator/rules/gangs.h"

#include "negotiator/rules/gang-domains.h"
#include "negotiator/rules/gang-leaders.h"
#include "negotiator/rules/support.h"

#include <math.h>
#include <string.h>

/* Members that differ are tried in this many orders, with those that found no slot moved to the front,
 * and then largest first. */
enum {
    MAX_ORDERS = 3
};

typedef struct {
    const Gang *gang;
    GangKey *key; /* NULL without a GangKey */
    GangDomain *home;
    Size smallest; /* of its members; known once it is attempted under a key */
    uint32_t started;
    uint32_t best; /* the most that any attempt matched, or that one which was spared could have */
    bool attempted;
    bool fits_apart;             /* an attempt that failed would have done but for its members' Affinity */
    uint32_t victims, first_hit; /* members preempted, and the match that took the first */
    Obstacle reason;             /* once it has been worded */
} GangProgress;

struct Gangs {
    const RuleContext *context;
    GangTable *table;
    GPtrArray *progress; /* by gang */
    GPtrArray *keys;     /* of GangKey */
    GPtrArray *changed;  /* the slots of matches that the keys have not been told of */
    PoolDomain *pool_domain;
    bool any_key;
    Affinity *affinity;
    GangLeaders *leaders;  /* NULL unless some job has an Affinity */
    const char **mistakes; /* by autocluster */
    uint32_t *shields;     /* by slot: gangs there that have new members. NULL if there can be none. */

    /* Of the attempt under way. */
    const GangProgress *placing;
    GPtrArray *order, *next_order; /* of JobRun */
    GangDemand demand;
    GangNeed *need;
    uint64_t stamp;  /* numbers the orders */
    Bar tried;       /* the domains that this order has no more use for */
    bool past_first; /* its first attempt, which gives the next order */
    bool ignore_key;
    bool after_many_failures; /* of other gangs, with no match since */
};

static GangKey *key_named(const Gangs *state, const Name *name)
{
    for (guint i = 0; i < state->keys->len; i++)
        if (name_equal(((const GangKey *)state->keys->pdata[i])->domains.key, name))
            return state->keys->pdata[i];
    GangKey *key = gang_key_new(state->context, name);
    g_ptr_array_add(state->keys, key);
    return key;
}

static GangProgress *progress_of(const Gangs *state, const Gang *gang)
{
    if (gang == NULL)
        return NULL;
    if (gang->index >= state->progress->len)
        g_ptr_array_set_size(state->progress, (gint)gang_table_list(state->table)->len);
    GangProgress *progress = state->progress->pdata[gang->index];
    if (progress != NULL)
        return progress;
    progress = state->progress->pdata[gang->index] = g_new(GangProgress, 1);
    *progress = (GangProgress){.gang = gang, .key = gang->key != NULL ? key_named(state, gang->key) : NULL};
    if (progress->key != NULL && gang->running->len > 0)
        progress->home = domain_of(&progress->key->domains, gang->running->pdata[0]);
    return progress;
}

static GangProgress *progress_of_job(const Gangs *state, const Job *job)
{
    return progress_of(state, gang_of_idle(state->table, job));
}

static uint32_t still_needed(const GangProgress *progress)
{
    uint32_t shortfall = gang_shortfall(progress->gang);
    return shortfall - MIN(shortfall, progress->started);
}

static void *begin(const RuleContext *context, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const GPtrArray *notes)
{
    bool preemption = context->policy->match.preemption;
    if (!any_autocluster_has(context->pool, NAME("GangName")) &&
        !any_autocluster_has(context->pool, NAME("GangSize")) &&
        !(preemption && ad_index_count(pool_other_job_index(context->pool), NAME("GangName")) > 0))
        return NULL;
    Gangs *state = context_new0(context, Gangs, 1);
    *state = (Gangs){
        .context = context,
        .table = gang_table_new(context),
        .progress = context_list(context, g_free),
        .keys = context_list(context, NULL),
        .changed = context_list(context, NULL),
        .pool_domain = pool_domain_new(context),
        .any_key = any_autocluster_has(context->pool, NAME("GangKey")),
        .mistakes = context_new0(context, const char *, pool_autocluster_limit(context->pool)),
        .order = context_list(context, NULL),
        .next_order = context_list(context, NULL),
        .demand.sums = context_array(context, sizeof(Size)),
    };
    const GPtrArray *gangs = gang_table_list(state->table);
    for (guint i = 0; preemption && i < gangs->len && state->shields == NULL; i++)
        if (((const Gang *)gangs->pdata[i])->running->len > 0)
            state->shields = context_new0(context, uint32_t, pool_slots(context->pool)->len);
    return state;
}

static void prepare(void *data)
{
    Gangs *state = data;
    state->affinity = cycle_rule_state(state->context->cycle, &rule_affinity);
    if (state->affinity != NULL && any_autocluster_has(state->context->pool, NAME("Affinity")))
        state->leaders = leaders_new(state->context, state->affinity);
}

/* What is wrong with how the job states its gang, or NULL. */
static const char *find_mistake(const Gangs *state, const Job *job, const Gang *gang)
{
    Evaluator *evaluator = state->context->evaluator;
    bool has_size = job_attribute(job->ad, NAME("GangSize")) != NULL;
    double size = ad_number(evaluator, job->ad, NAME("GangSize"), NAN);
    if (gang == NULL && job_attribute(job->ad, NAME("GangName")) != NULL &&
        ad_string(evaluator, job->ad, NAME("GangName"), NULL) == NULL)
        return "GangName must be a string, in double quotes";
    if (gang == NULL)
        return size > 1 ? "the job has a GangSize but no GangName" : NULL;
    if (has_size && isnan(size))
        return "GangSize must be a number";
    if (job_attribute(job->ad, NAME("GangKey")) != NULL &&
        ad_string(evaluator, job->ad, NAME("GangKey"), NULL) == NULL)
        return "GangKey must be the name of a slot attribute, in double quotes";
    return NULL;
}

static Concern concern(void *data, const Job *job)
{
    const Gangs *state = data;
    const Gang *gang = gang_of_idle(state->table, job);
    state->mistakes[job->autocluster->index] = find_mistake(state, job, gang);
    if (state->mistakes[job->autocluster->index] != NULL)
        return CONCERN_JOB;
    unsigned wanted = state->shields != NULL ? CONCERN_OFFER : CONCERN_NONE;
    if (gang == NULL)
        return wanted | (state->any_key ? CONCERN_RECORD : CONCERN_VICTIM);
    /* One autocluster may serve several submitters' gangs, and any one member may state the key. */
    if (state->any_key || state->leaders != NULL)
        wanted |= CONCERN_OFFER | CONCERN_CONFINE;
    return wanted | CONCERN_JOB | CONCERN_PLACE | CONCERN_RECORD;
}

static bool admit_job(void *data, const Job *job, Obstacle *why)
{
    const Gangs *state = data;
    const char *mistake = state->mistakes[job->autocluster->index];
    if (mistake != NULL) {
        if (why != NULL)
            obstacle_fill(why, NULL, 0, 0, 0, "%s", mistake);
        return false;
    }
    const GangProgress *progress = progress_of_job(state, job);
    const Gang *gang = progress->gang;
    uint32_t members = gang->idle + gang->running->len;
    uint32_t leaving = progress->victims > 0 ? gang->running->len : gang->preempting;
    if (members >= gang->size && leaving == 0)
        return true;
    if (why != NULL && leaving > 0)
        obstacle_fill(why, gang->name, leaving, 0, gang->size,
                      "gang %s waits for preemption to finish on %g slot%s", gang->name, COUNTED(leaving));
    else if (why != NULL)
        obstacle_fill(why, gang->name, members, gang->size, gang->size - members,
                      "gang %s needs %u jobs, and only %u are idle or running", gang->name, gang->size,
                      members);
    return false;
}

static bool is_choosing_domain(const Gangs *state, const GangProgress *progress)
{
    return state->placing == progress && progress->key != NULL && progress->home == NULL &&
           !state->ignore_key;
}

static Prospect prospect_of(const Gangs *state, const GangDomain *domain)
{
    return domain->surveyed_in == state->stamp ? domain->prospect : PROSPECT_OPEN;
}

static Admission admit_to_domain(Gangs *state, const GangProgress *progress, const Offer *offer,
                                 Obstacle *why)
{
    const Gang *gang = progress->gang;
    const GangDomain *domain = domain_of(&progress->key->domains, offer->slot);
    if (is_choosing_domain(state, progress)) {
        bool too_small =
            domain == NULL || domain_is_too_small(domain, state->need->size, state->need->members);
        if (!too_small && domain->tried_in != state->stamp &&
            !(state->past_first && prospect_of(state, domain) == PROSPECT_TOO_LITTLE))
            return ADMIT_YES;
        matcher_bar(state->context->matcher, too_small ? &state->need->too_small : &state->tried, offer);
        return ADMIT_NO;
    }
    if (domain == NULL) {
        if (why != NULL)
            obstacle_fill(why, gang->name, 0, 0, gang->size, "gang %s stays within one %s, and %s has none",
                          gang->name, gang->key->text, offer->slot->name);
        return ADMIT_NO;
    }
    if (progress->home != NULL && domain != progress->home) {
        if (why != NULL)
            obstacle_fill(why, gang->name, gang->running->len + progress->started, gang->size, 1,
                          "gang %s has %u jobs in %s %s, where no slot is left for this one", gang->name,
                          gang->running->len + progress->started, gang->key->text,
                          progress->home->group->value);
        return ADMIT_NO;
    }
    return ADMIT_YES;
}

static Admission admit_offer(void *data, const Job *job, Offer *offer, Obstacle *why)
{
    Gangs *state = data;
    Victims victims = offer_victims(offer);
    for (uint32_t i = 0; state->shields != NULL && i < victims.count; i++) {
        if (state->shields[victims.slots[i]->index] == 0)
            continue;
        if (why != NULL)
            obstacle_fill(why, offer->slot->name, 0, 0, 0,
                          "%s runs part of a gang that gains jobs in this cycle, and so is not preempted",
                          offer->slot->name);
        return ADMIT_NO;
    }
    if (state->leaders != NULL && !leaders_admit(state->leaders, job, offer->slot))
        return ADMIT_NO;
    const GangProgress *progress = state->any_key && !state->ignore_key ? progress_of_job(state, job) : NULL;
    if (progress == NULL || progress->key == NULL)
        return ADMIT_YES;
    return admit_to_domain(state, progress, offer, why);
}

static void add_bars(void *data, Request *request)
{
    const Gangs *state = data;
    if (state->placing != NULL && is_choosing_domain(state, state->placing)) {
        request_add_bar(request, &state->need->too_small);
        request_add_bar(request, &state->tried);
    }
}

static const GPtrArray *confine(void *data, const Job *job)
{
    const Gangs *state = data;
    const GPtrArray *next = state->leaders != NULL ? leaders_confine(state->leaders, job) : NULL;
    if (next != NULL)
        return next;
    GangDomain *home = progress_of_job(state, job)->home;
    return home != NULL && !state->ignore_key ? gang_domain_slots(home) : NULL;
}

static void count_victims(const Gangs *state, const Match *match, int sign)
{
    for (uint32_t i = 0; i < match->victim_count; i++) {
        GangProgress *hit = progress_of(state, gang_on_slot(state->table, match->victims[i]));
        g_assert(hit == NULL || sign > 0 || hit->victims > 0);
        if (hit != NULL && hit->victims == 0)
            hit->first_hit = cycle_mark(state->context->cycle);
        if (hit != NULL)
            hit->victims += sign;
    }
}

static void note_change(const Gangs *state, const Match *match)
{
    g_ptr_array_add(state->changed, (void *)match->slot);
    for (uint32_t i = 0; i < match->victim_count; i++)
        g_ptr_array_add(state->changed, (void *)match->victims[i]);
}

static void record(void *data, Match *match)
{
    const Gangs *state = data;
    count_victims(state, match, 1);
    if (state->any_key)
        note_change(state, match);
    GangProgress *progress = progress_of_job(state, match->job);
    if (progress == NULL)
        return;
    progress->started++;
    if (state->leaders != NULL && state->placing == progress)
        leaders_record(state->leaders, match);
    if (progress->key != NULL && progress->home == NULL)
        progress->home = domain_of(&progress->key->domains, match->slot);
}

static void take_back(void *state, const Match *match)
{
    count_victims(state, match, -1);
    GangProgress *progress = progress_of_job(state, match->job);
    g_assert(progress == NULL || progress->started > 0);
    if (progress != NULL && --progress->started == 0 && progress->gang->running->len == 0)
        progress->home = NULL;
}

/* Preempting a gang's running members would leave its new ones to start without them. */
static void shield(const Gangs *state, const Gang *gang, int sign)
{
    for (guint i = 0; state->shields != NULL && i < gang->running->len; i++)
        state->shields[((const Slot *)gang->running->pdata[i])->index] += sign;
}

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

static void start_together(Gangs *state, Turn *turn, GangProgress *progress)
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

static void place(void *data, Turn *turn, const JobRun *run)
{
    Gangs *state = data;
    GangProgress *progress = progress_of_job(state, run->jobs[0]);
    if (progress->started == 0)
        shield(state, progress->gang, 1);
    if (still_needed(progress) == 0)
        turn_place(turn, run);
    else if (run == progress->gang->runs->pdata[0])
        start_together(state, turn, progress);
    if (progress->started == 0)
        shield(state, progress->gang, -1);
    g_assert(progress->started == 0 || still_needed(progress) == 0);
}

static void word_reason(const GangProgress *progress, Obstacle *why)
{
    const Gang *gang = progress->gang;
    uint32_t needed = still_needed(progress);
    const char *within = gang->key != NULL ? " within one " : "",
               *key = gang->key != NULL ? gang->key->text : "";
    double best = progress->best;
    if (progress->fits_apart) {
        obstacle_fill(
            why, gang->name, 0, best, needed,
            "gang %s needs %u jobs to start at once%s%s, and no place has room for those that their "
            "Affinity keeps together",
            gang->name, needed, within, key);
        return;
    }
    if (progress->key != NULL)
        best = fmax(best, gang_key_most_passed_over(progress->key,
                                                    gang_need(progress->key, progress->smallest, needed)));
    /* Members that differ may fit better in an order that was not tried. */
    const char *which = gang->runs->len > 1 ? " in the orders tried" : "";
    obstacle_fill(why, gang->name, 0, best, needed,
                  "gang %s needs %u jobs to start at once%s%s, and at most %g could%s", gang->name, needed,
                  within, key, best, which);
}

static bool explain(void *data, const Job *job, Obstacle *why)
{
    const Gangs *state = data;
    GangProgress *progress = progress_of_job(state, job);
    uint32_t needed = still_needed(progress);
    if (needed == 0 || !progress->attempted)
        return false;
    /* Winding the matches back may change how many it needs. */
    if (progress->reason.needed != needed) {
        word_reason(progress, &progress->reason);
        progress->reason.text = context_own(state->context, g_strdup(progress->reason.text), g_free);
    }
    *why = progress->reason;
    return true;
}

/* The rest of a preempted gang stays in the cycle until now, so that other jobs can take its slots too. */
static int64_t finish(void *data, G_GNUC_UNUSED GPtrArray *notes)
{
    const Gangs *state = data;
    for (guint i = 0; i < state->progress->len; i++) {
        const GangProgress *progress = state->progress->pdata[i];
        if (progress != NULL && progress->victims > 0)
            cycle_evict(state->context->cycle, progress->first_hit, progress->gang->running);
    }
    return 0;
}

const GPtrArray *gangs_stopped_with(Gangs *gangs, const Slot *victim)
{
    const Gang *gang = gangs != NULL && victim->occupant != NULL ? gang_on_slot(gangs->table, victim) : NULL;
    return gang != NULL ? gang->running : NULL;
}

const Rule rule_gangs = {
    .name = "gang",
    .reads = {"MY.GangName", "MY.GangSize", "MY.GangKey"},
    .begin = begin,
    .prepare = prepare,
    .concern = concern,
    .admit_job = admit_job,
    .admit_offer = admit_offer,
    .add_bars = add_bars,
    .confine = confine,
    .record = record,
    .take_back = take_back,
    .place = place,
    .explain = explain,
    .finish = finish,
};
