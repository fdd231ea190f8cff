/* Gangs start whole or not at all, and are preempted whole. gang-attempts.c finds their slots.
 *
 * What holds outside place():
 * - A gang has started no member, or at least its shortfall.
 * - Its `home` is the domain of its running or started members, and NULL if it has none.
 * - The slots of its running members are shielded from preemption just while it has started some.
 * A gang that has lost a member to preemption starts none, and finish() stops the rest of it. */
#include "negotiator/rules/gangs-private.h"
#include "negotiator/rules/support.h"

#include <math.h>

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

static void place(void *data, Turn *turn, const JobRun *run)
{
    Gangs *state = data;
    GangProgress *progress = progress_of_job(state, run->jobs[0]);
    if (progress->started == 0)
        shield(state, progress->gang, 1);
    if (still_needed(progress) == 0)
        turn_place(turn, run);
    else if (run == progress->gang->runs->pdata[0])
        gang_start_together(state, turn, progress);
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
    if (progress->reason.needed != needed && cycle_words_reasons(state->context->cycle)) {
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
