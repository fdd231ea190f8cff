/* Affinity and anti-affinity: which jobs may share a domain, the slots with one value of a key attribute.
 *
 * Data: each domain lists its residents, the jobs that run or are matched there, as peers (see peers.h). Each
 * peer lists its homes, the domains in which it is a resident, for the keys that an Affinity goes by. Domains
 * of those keys are all loaded at the start, and the others when an offer first falls in them.
 *
 * What holds:
 * - Both lists are stacks: running jobs first, then one entry for each match. take_back() pops what record()
 *   pushed.
 * - `harmless`, `last_clash` and `last_payer` only save work. Adding a resident leaves them true, and taking
 *   one back clears them for its domain.
 * - A job that is being preempted still keeps others out for the rest of the cycle, except the one that
 *   preempts it, but no longer attracts any.
 *
 * Cost: an offer takes at most a look at each resident of its domains, and a run of offers to one peer looks
 * at each once. */
#include "negotiator/rules/affinity.h"

#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/blocked-slots.h"
#include "negotiator/rules/gangs.h"
#include "negotiator/rules/support.h"

#include <string.h>

/* Past this many, looking at each slot near a partner is no quicker than a search. */
enum {
    MAX_CONFINED_SLOTS = 128
};

typedef struct {
    JobPeer *peer;
    const Slot *slot;
    bool running;     /* since before the cycle */
    uint32_t stopped; /* how many victims of this cycle are it, or of its gang */
    bool made_home;   /* it added the domain to its peer's homes */
} Resident;

typedef struct {
    Affinity *state;
    int index;                /* in AFFINITY_KEYS */
    bool attracts, repels;    /* whether an Affinity goes by it, and an AntiAffinity */
    Domains domains, charges; /* of AffinityDomain, and of DomainCharge */
    JobPeer **last_clash;     /* by slot: a resident that clashed with some job, as it may with the next */
} AffinityKey;

typedef struct {
    const AffinityKey *key;
    const AdGroup *group;
    GPtrArray *offering; /* of the group's slots; made when needed */
    GArray *residents;
    const JobPeer *asker; /* whose free offers the first `harmless` residents do not stand in the way of */
    guint harmless;
    uint64_t listed_in;
    bool has_clashes; /* a slot of it may have a last_clash */
} AffinityDomain;

/* It is apart, since every running job may be charged, and few domains need their residents. */
typedef struct {
    GPtrArray *free_slots;     /* of the group's, those that can be blocked */
    const JobPeer *last_payer; /* that was last charged for blocking them */
} DomainCharge;

struct Affinity {
    const RuleContext *context;
    const GPtrArray *key_names;
    Peers *peers;
    BlockedSlots *blocked;
    Gangs *gangs; /* may be NULL */
    bool waived;
    GPtrArray *keys;        /* those in use */
    AffinityKey **by_index; /* NULL for the others */
    GPtrArray *near;
    const JobPeer *near_for; /* whose partners those are near; NULL once a match is made or undone */
    bool near_confines;
    uint64_t listing;
    const Job *asking; /* the last job that an offer was admitted or refused for */
    JobPeer *asker;
};

static bool configure(const Config *config, MatchPolicy *match, void **settings, GError **error)
{
    g_auto(GStrv) words = NULL;
    if (!config_get_list(config, "AFFINITY_KEYS", &words, error))
        return false;
    GPtrArray *keys = *settings = g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
    for (GStrv word = words; word != NULL && *word != NULL; word++)
        g_ptr_array_add(keys, (void *)name_intern(*word, strlen(*word)));
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
        g_ptr_array_add(match->peer_names, (void *)name_ref(term_name(kind)));
    return true;
}

static void add_resident(AffinityDomain *domain, JobPeer *peer, const Slot *slot, bool running)
{
    Resident resident = {.peer = peer, .slot = slot, .running = running};
    if (domain->key->attracts) {
        if (peer->now.homes == NULL)
            peer->now.homes = g_ptr_array_new();
        GPtrArray *homes = peer->now.homes;
        resident.made_home = homes->len == 0 || homes->pdata[homes->len - 1] != domain;
        if (resident.made_home)
            g_ptr_array_add(homes, domain);
    }
    g_array_append_val(domain->residents, resident);
}

static void *load_domain(const AdGroup *group, void *data)
{
    const AffinityKey *key = data;
    const RuleContext *context = key->state->context;
    AffinityDomain *domain = g_new(AffinityDomain, 1);
    *domain = (AffinityDomain){
        .key = key, .group = group, .residents = g_array_new(FALSE, FALSE, sizeof(Resident))};
    g_autoptr(GArray) on_slots = running_jobs_on(context->pool, context->evaluator, group->members);
    for (guint i = 0; i < on_slots->len; i++) {
        const RunningJob *running = &g_array_index(on_slots, RunningJob, i);
        g_autoptr(ConstAd) job = running_job_ad(context->evaluator, running);
        const Submitter *submitter = running_job_submitter(context->pool, context->evaluator, running);
        add_resident(domain, peer_of_running(key->state->peers, job, submitter), running->slot, true);
    }
    return domain;
}

static void domain_free(void *domain)
{
    g_array_unref(((AffinityDomain *)domain)->residents);
    g_clear_pointer(&((AffinityDomain *)domain)->offering, g_ptr_array_unref);
    g_free(domain);
}

static void *load_charge(const AdGroup *group, G_GNUC_UNUSED void *data)
{
    DomainCharge charge = {.free_slots = g_ptr_array_new()};
    for (guint i = 0; i < group->members->len; i++)
        if (((const Slot *)group->members->pdata[i])->occupant == NULL)
            g_ptr_array_add(charge.free_slots, group->members->pdata[i]);
    return g_memdup2(&charge, sizeof charge);
}

static void charge_free(void *charge)
{
    g_ptr_array_unref(((DomainCharge *)charge)->free_slots);
    g_free(charge);
}

/* An Affinity needs to know whether a partner runs anywhere, so its key's domains are all loaded. */
static void open_key(Affinity *state, int index)
{
    bool attracts = peers_use_key(state->peers, AFFINITY, index);
    bool repels = peers_use_key(state->peers, ANTI_AFFINITY, index);
    if (!attracts && !repels)
        return;
    AffinityKey *key = state->by_index[index] = context_new0(state->context, AffinityKey, 1);
    *key = (AffinityKey){.state = state, .index = index, .attracts = attracts, .repels = repels};
    domains_init(&key->domains, state->context, state->key_names->pdata[index], load_domain, domain_free,
                 key);
    domains_init(&key->charges, state->context, key->domains.key, load_charge, charge_free, NULL);
    g_ptr_array_add(state->keys, key);
    const GPtrArray *slots = pool_slots(state->context->pool);
    key->last_clash = context_new0(state->context, JobPeer *, slots->len);
    for (guint i = 0; attracts && i < slots->len; i++)
        domain_of(&key->domains, slots->pdata[i]);
}

/* The domain in which the peer's term holds if it runs on that slot; NULL if there is none. */
static AffinityDomain *domain_for(const Affinity *state, const JobPeer *peer, AffinityKind kind,
                                  const Slot *slot)
{
    int key = peer->terms[kind].key;
    return key != UNLISTED_KEY ? domain_of(&state->by_index[key]->domains, slot) : NULL;
}

static void charge_for_blocking(const Affinity *state, JobPeer *peer, const Slot *slot)
{
    int key = peer->terms[ANTI_AFFINITY].key;
    DomainCharge *charge = key != UNLISTED_KEY ? domain_of(&state->by_index[key]->charges, slot) : NULL;
    if (charge != NULL && charge->last_payer != peer) {
        charge->last_payer = peer;
        blocked_charge(state->blocked, peer, charge->free_slots);
    }
}

static int compare_payers(const void *a, const void *b)
{
    return strcmp(((const RunningPeer *)a)->peer->submitter->name,
                  ((const RunningPeer *)b)->peer->submitter->name);
}

/* By name, since of two that keep a slot free the first one pays. */
static void charge_running_jobs(const Affinity *state)
{
    const GArray *jobs = peers_repelling(state->peers);
    g_autoptr(GArray) payers = g_array_new(FALSE, FALSE, sizeof(RunningPeer));
    for (guint i = 0; i < jobs->len; i++)
        if (blocked_may_charge(state->blocked, g_array_index(jobs, RunningPeer, i).peer))
            g_array_append_val(payers, g_array_index(jobs, RunningPeer, i));
    g_array_sort(payers, compare_payers);
    for (guint i = 0; i < payers->len; i++)
        charge_for_blocking(state, g_array_index(payers, RunningPeer, i).peer,
                            g_array_index(payers, RunningPeer, i).slot);
}

static void *begin(const RuleContext *context, const void *settings, G_GNUC_UNUSED const GPtrArray *notes)
{
    const GPtrArray *key_names = settings;
    Peers *peers = peers_for_cycle(context, key_names);
    if (peers == NULL)
        return NULL;
    Affinity *state = context_new0(context, Affinity, 1);
    *state = (Affinity){
        .context = context,
        .key_names = key_names,
        .peers = peers,
        .blocked = blocked_new(context, peers),
        .keys = context_list(context, NULL),
        .by_index = context_new0(context, AffinityKey *, key_names->len),
        .near = context_list(context, NULL),
    };
    for (guint i = 0; i < key_names->len; i++)
        open_key(state, (int)i);
    charge_running_jobs(state);
    return state;
}

static void prepare(void *data)
{
    Affinity *state = data;
    state->gangs = cycle_rule_state(state->context->cycle, &rule_gangs);
}

static bool has_unlisted_key(const JobPeer *peer, AffinityKind kind)
{
    return peer->terms[kind].expr != NULL && peer->terms[kind].key == UNLISTED_KEY;
}

static Concern concern(void *state, const Job *job)
{
    const JobPeer *peer = peer_of_idle(((Affinity *)state)->peers, job);
    if (has_unlisted_key(peer, AFFINITY) || has_unlisted_key(peer, ANTI_AFFINITY))
        return CONCERN_JOB;
    return CONCERN_OFFER | CONCERN_RECORD | (peer->terms[AFFINITY].expr != NULL ? CONCERN_CONFINE : 0);
}

static bool admit_job(void *data, const Job *job, Obstacle *why)
{
    const Affinity *state = data;
    AffinityKind kind =
        has_unlisted_key(peer_of_idle(state->peers, job), AFFINITY) ? AFFINITY : ANTI_AFFINITY;
    if (why != NULL) {
        const char *key = term_key(state->context->evaluator, job->ad, kind);
        obstacle_fill(why, key, 0, 0, 0, "%s is \"%s\", which AFFINITY_KEYS does not list",
                      term_key_name(kind)->text, key);
    }
    return false;
}

static bool repels(const Affinity *state, JobPeer *subject, JobPeer *object, const AffinityKey *key)
{
    return subject->terms[ANTI_AFFINITY].key == key->index &&
           peer_selects(state->peers, subject, ANTI_AFFINITY, object);
}

static bool clash(const Affinity *state, JobPeer *peer, JobPeer *other, const AffinityKey *key)
{
    return repels(state, peer, other, key) || repels(state, other, peer, key);
}

/* Whether taking the offer stops the job: as a victim, or as the rest of a gang that nothing has hit yet. */
static bool is_displaced(const Affinity *state, const Resident *resident, const Offer *offer)
{
    if (offer->kind == OFFER_FREE || !resident->running)
        return false;
    const GPtrArray *gang = resident->stopped == 0 ? gangs_stopped_with(state->gangs, resident->slot) : NULL;
    Victims victims = offer_victims(offer);
    for (uint32_t i = 0; i < victims.count; i++)
        if (victims.slots[i] == resident->slot ||
            (gang != NULL && gangs_stopped_with(state->gangs, victims.slots[i]) == gang))
            return true;
    return false;
}

static bool has_clash(const Affinity *state, JobPeer *peer, AffinityKey *key, const Offer *offer)
{
    JobPeer **last = &key->last_clash[offer->slot->index];
    if (*last != NULL && offer->kind == OFFER_FREE && clash(state, peer, *last, key))
        return true;
    AffinityDomain *domain = domain_of(&key->domains, offer->slot);
    if (domain == NULL)
        return false;
    const Resident *residents = (const Resident *)domain->residents->data;
    if (domain->asker != peer) {
        domain->asker = peer;
        domain->harmless = 0;
    }
    for (guint i = domain->harmless; i < domain->residents->len; i++) {
        if (!clash(state, peer, residents[i].peer, key)) {
            domain->harmless += domain->harmless == i;
        } else if (!is_displaced(state, &residents[i], offer)) {
            *last = residents[i].peer;
            domain->has_clashes = true;
            return true;
        }
    }
    return false;
}

static void describe_clash(const Affinity *state, JobPeer *peer, const AffinityDomain *domain,
                           const Offer *offer, Obstacle *why)
{
    uint32_t unwanted = 0, unwilling = 0;
    for (guint i = 0; i < domain->residents->len; i++) {
        const Resident *resident = &g_array_index(domain->residents, Resident, i);
        if (is_displaced(state, resident, offer))
            continue;
        JobPeer *other = resident->peer;
        unwanted += repels(state, peer, other, domain->key);
        unwilling += repels(state, other, peer, domain->key);
    }
    uint32_t jobs = unwanted > 0 ? unwanted : unwilling;
    obstacle_fill(why, domain->group->value, jobs, 0, 1, "%s %s has %g job%s %s",
                  domain->key->domains.key->text, domain->group->value, COUNTED(jobs),
                  unwanted > 0 ? "that this job's AntiAffinity avoids"
                               : "whose AntiAffinity keeps this job out");
}

/* Until a partner has a home, a job that wants its own kind may go anywhere. Lists the slots near partners in
 * state->near if asked to, stopping once there are too many. */
static bool may_start_alone(Affinity *state, JobPeer *peer, bool list)
{
    const GPtrArray *partners = peer_objects(state->peers, peer, AFFINITY);
    bool alone = true;
    state->listing++;
    for (guint i = 0; i < partners->len; i++) {
        const GPtrArray *homes = ((const JobPeer *)partners->pdata[i])->now.homes;
        for (guint h = 0; homes != NULL && h < homes->len; h++) {
            AffinityDomain *home = homes->pdata[h];
            if (home->key->index != peer->terms[AFFINITY].key || home->listed_in == state->listing)
                continue;
            alone = false;
            if (!list || state->near->len > MAX_CONFINED_SLOTS)
                return false;
            home->listed_in = state->listing;
            if (home->offering == NULL)
                home->offering = slots_that_may_offer(home->group->members);
            g_ptr_array_extend(state->near, home->offering, NULL, NULL);
        }
    }
    return alone && peer_selects(state->peers, peer, AFFINITY, peer);
}

static const GPtrArray *confine(void *data, const Job *job)
{
    Affinity *state = data;
    JobPeer *peer = peer_of_idle(state->peers, job);
    if (state->near_for != peer) {
        state->near_for = peer;
        g_ptr_array_set_size(state->near, 0);
        state->near_confines = !may_start_alone(state, peer, true) && state->near->len <= MAX_CONFINED_SLOTS;
    }
    return state->near_confines && !state->waived ? state->near : NULL;
}

static bool has_partner(const Affinity *state, JobPeer *peer, const AffinityDomain *domain,
                        const Offer *offer)
{
    for (guint i = domain->residents->len; i-- > 0;) {
        const Resident *resident = &g_array_index(domain->residents, Resident, i);
        if (resident->stopped == 0 && peer_selects(state->peers, peer, AFFINITY, resident->peer) &&
            !is_displaced(state, resident, offer))
            return true;
    }
    return false;
}

static bool outlasts_offer(const Affinity *state, const JobPeer *peer, const AffinityDomain *home,
                           const Offer *offer)
{
    for (guint i = 0; i < home->residents->len; i++) {
        const Resident *resident = &g_array_index(home->residents, Resident, i);
        if (resident->peer == peer && !is_displaced(state, resident, offer))
            return true;
    }
    return false;
}

/* A job that wants its own kind is the first of them again if it preempts all the others. */
static bool displaces_all_partners(const Affinity *state, JobPeer *peer, const AffinityDomain *domain,
                                   const Offer *offer)
{
    if (offer->kind == OFFER_FREE || !peer_selects(state->peers, peer, AFFINITY, peer))
        return false;
    const GPtrArray *partners = peer_objects(state->peers, peer, AFFINITY);
    bool any_here = false;
    for (guint i = 0; i < partners->len; i++) {
        const GPtrArray *homes = ((const JobPeer *)partners->pdata[i])->now.homes;
        for (guint h = 0; homes != NULL && h < homes->len; h++) {
            const AffinityDomain *home = homes->pdata[h];
            if (home->key == domain->key && outlasts_offer(state, partners->pdata[i], home, offer))
                return false;
            any_here |= home == domain;
        }
    }
    return any_here;
}

static Admission admit_near_partner(Affinity *state, JobPeer *peer, const Offer *offer, Obstacle *why)
{
    const AffinityDomain *domain = domain_for(state, peer, AFFINITY, offer->slot);
    const char *key = ((const Name *)state->key_names->pdata[peer->terms[AFFINITY].key])->text;
    if (domain == NULL) {
        if (why != NULL)
            obstacle_fill(why, key, 0, 0, 1, "the job's Affinity goes by %s, and %s has none", key,
                          offer->slot->name);
        return ADMIT_NEVER;
    }
    if (has_partner(state, peer, domain, offer) || may_start_alone(state, peer, false) ||
        displaces_all_partners(state, peer, domain, offer))
        return ADMIT_YES;
    if (why != NULL)
        obstacle_fill(
            why, domain->group->value, 0, 0, 1,
            "%s %s has %g job%s but none that this job's Affinity asks for, and no %s with one has room", key,
            domain->group->value, COUNTED(domain->residents->len), key);
    /* Only a partner that is still idle can bring one here. */
    const GPtrArray *partners = peer_objects(state->peers, peer, AFFINITY);
    for (guint i = 0; i < partners->len; i++)
        if (partners->pdata[i] != peer && ((const JobPeer *)partners->pdata[i])->runs != NULL)
            return ADMIT_NO;
    matcher_bar(state->context->matcher, &peer->now.no_partner, offer);
    return ADMIT_NEVER;
}

static Admission admit_offer(void *data, const Job *job, Offer *offer, Obstacle *why)
{
    Affinity *state = data;
    if (state->asking != job)
        state->asker = peer_of_idle(state->peers, job);
    state->asking = job;
    JobPeer *peer = state->asker;
    for (guint i = 0; i < state->keys->len; i++) {
        AffinityKey *key = state->keys->pdata[i];
        if (key->repels && has_clash(state, peer, key, offer)) {
            if (why != NULL)
                describe_clash(state, peer, domain_of(&key->domains, offer->slot), offer, why);
            matcher_bar(state->context->matcher, &peer->now.clashes, offer);
            return ADMIT_NEVER;
        }
    }
    bool wants_partner = peer->terms[AFFINITY].expr != NULL && !state->waived;
    return wants_partner ? admit_near_partner(state, peer, offer, why) : ADMIT_YES;
}

static void add_bars(void *data, Request *request)
{
    const Affinity *state = data;
    const JobPeer *peer = peer_of_idle(state->peers, request->job);
    request_add_bar(request, &peer->now.clashes);
    if (peer->terms[AFFINITY].expr != NULL && !state->waived)
        request_add_bar(request, &peer->now.no_partner);
}

static void mark_stopped(AffinityKey *key, const Slot *slot, int sign)
{
    const AffinityDomain *domain = domain_of(&key->domains, slot);
    for (guint i = 0; domain != NULL && i < domain->residents->len; i++) {
        Resident *resident = &g_array_index(domain->residents, Resident, i);
        if (resident->running && resident->slot == slot)
            resident->stopped += sign;
        g_assert(resident->stopped <= INT32_MAX);
    }
}

static void mark_victims(AffinityKey *key, const Match *match, int sign)
{
    for (uint32_t v = 0; v < match->victim_count; v++) {
        const GPtrArray *gang = gangs_stopped_with(key->state->gangs, match->victims[v]);
        if (gang == NULL)
            mark_stopped(key, match->victims[v], sign);
        for (guint i = 0; gang != NULL && i < gang->len; i++)
            mark_stopped(key, gang->pdata[i], sign);
    }
}

static void record(void *data, Match *match)
{
    Affinity *state = data;
    JobPeer *peer = peer_of_idle(state->peers, match->job);
    state->near_for = NULL;
    for (guint i = 0; i < state->keys->len; i++) {
        AffinityKey *key = state->keys->pdata[i];
        mark_victims(key, match, 1);
        AffinityDomain *domain = domain_of(&key->domains, match->slot);
        if (domain != NULL)
            add_resident(domain, peer, match->slot, false);
    }
    blocked_record(state->blocked, match);
    charge_for_blocking(state, peer, match->slot);
}

static void take_back(void *data, const Match *match)
{
    Affinity *state = data;
    state->near_for = NULL;
    blocked_take_back(state->blocked);
    for (guint i = state->keys->len; i-- > 0;) {
        AffinityKey *key = state->keys->pdata[i];
        AffinityDomain *domain = domain_of(&key->domains, match->slot);
        if (domain != NULL) {
            const Resident *resident =
                &g_array_index(domain->residents, Resident, domain->residents->len - 1);
            GPtrArray *homes = resident->peer->now.homes;
            g_assert(!resident->running && resident->slot == match->slot);
            g_assert(!resident->made_home || homes->pdata[homes->len - 1] == domain);
            if (resident->made_home)
                g_ptr_array_remove_index(homes, homes->len - 1);
            g_array_set_size(domain->residents, domain->residents->len - 1);
            domain->asker = NULL;
            ((DomainCharge *)domain_of(&key->charges, match->slot))->last_payer = NULL;
            for (guint s = 0; domain->has_clashes && s < domain->group->members->len; s++)
                key->last_clash[((const Slot *)domain->group->members->pdata[s])->index] = NULL;
            domain->has_clashes = false;
        }
        mark_victims(key, match, -1);
    }
}

static int64_t finish(void *state, G_GNUC_UNUSED GPtrArray *notes)
{
    blocked_settle(((Affinity *)state)->blocked);
    return 0;
}

bool affinity_wants(Affinity *affinity, const Job *job, const Job *other)
{
    JobPeer *peer = peer_of_idle(affinity->peers, job);
    return peer->terms[AFFINITY].key != UNLISTED_KEY &&
           peer_selects(affinity->peers, peer, AFFINITY, peer_of_idle(affinity->peers, other));
}

bool affinity_sees_alike(Affinity *affinity, const Job *a, const Job *b)
{
    return peer_of_idle(affinity->peers, a) == peer_of_idle(affinity->peers, b);
}

bool affinity_starts_alone(Affinity *affinity, const Job *job)
{
    return affinity_wants(affinity, job, job) &&
           may_start_alone(affinity, peer_of_idle(affinity->peers, job), false);
}

const AdGroup *affinity_domain(Affinity *affinity, const Job *job, const Slot *slot)
{
    const AffinityDomain *domain = domain_for(affinity, peer_of_idle(affinity->peers, job), AFFINITY, slot);
    return domain != NULL ? domain->group : NULL;
}

void affinity_waive(Affinity *affinity, bool waived)
{
    affinity->waived = waived;
}

const Rule rule_affinity = {
    .name = "affinity",
    .reads = {"MY.AffinityKey", "MY.AntiAffinityKey"},
    .configure = configure,
    .free_settings = (GDestroyNotify)g_ptr_array_unref,
    .begin = begin,
    .prepare = prepare,
    .concern = concern,
    .admit_job = admit_job,
    .admit_offer = admit_offer,
    .add_bars = add_bars,
    .confine = confine,
    .record = record,
    .take_back = take_back,
    .finish = finish,
};
