/* Cost: a survey takes a step for each slot of the domains that are still open to such a gang. Those that
 * prove too small are dropped for all gangs of the same need. */
#include "negotiator/rules/gang-domains.h"

#include "negotiator/match/least-amounts.h"
#include "negotiator/pool/classes.h"
#include "negotiator/pool/hash.h"

#include <math.h>

/* No more than `copies` jobs of this size, or of a larger one, can still start in a domain. */
typedef struct {
    Size size;
    double copies;
} Capacity;

static void *make_domain(const AdGroup *group, G_GNUC_UNUSED void *data)
{
    return g_memdup2(&(GangDomain){.group = group}, sizeof(GangDomain));
}

static void domain_free(void *data)
{
    GangDomain *domain = data;
    g_clear_pointer(&domain->offering, g_ptr_array_unref);
    g_clear_pointer(&domain->capacities, g_array_unref);
    g_clear_pointer(&domain->rooms, g_array_unref);
    g_free(domain);
}

static guint hash_need(const void *data)
{
    const GangNeed *need = data;
    return (guint)hash_step(hash_step(need->members, g_double_hash(&need->size.cpus)),
                            g_double_hash(&need->size.memory));
}

static bool size_equal(Size a, Size b)
{
    return a.cpus == b.cpus && a.memory == b.memory;
}

static bool size_within(Size a, Size b)
{
    return a.cpus <= b.cpus && a.memory <= b.memory;
}

static gboolean equal_needs(const void *left, const void *right)
{
    const GangNeed *a = left, *b = right;
    return a->members == b->members && size_equal(a->size, b->size);
}

GangKey *gang_key_new(const RuleContext *context, const Name *name)
{
    GangKey *key = context_new0(context, GangKey, 1);
    domains_init(&key->domains, context, name, make_domain, domain_free, NULL);
    key->context = context;
    key->sizes = context_array(context, sizeof(Size));
    key->needs = context_table(context, hash_need, equal_needs, g_free, NULL);
    return key;
}

const GPtrArray *gang_domain_slots(GangDomain *domain)
{
    if (domain->offering == NULL)
        domain->offering = slots_that_may_offer(domain->group->members);
    return domain->offering;
}

void gang_key_note_changes(GangKey *key, const GPtrArray *slots)
{
    for (guint i = 0; i < slots->len; i++) {
        GangDomain *domain = key->domains.by_slot[((const Slot *)slots->pdata[i])->index];
        if (domain != NULL)
            g_clear_pointer(&domain->rooms, g_array_unref);
    }
}

static int compare_amounts(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static Size least_size(Pool *pool, const JobRun *run)
{
    const Amounts *least = job_least_amounts(pool, run->autocluster);
    return (Size){fmaxf(0, least->of[MEASURE_CPUS]), fmaxf(0, least->of[MEASURE_MEMORY])};
}

static void sum_members(GangDemand *demand, Pool *pool, const Gang *gang)
{
    g_autofree double *cpus = g_new(double, gang->idle), *memory = g_new(double, gang->idle);
    uint32_t count = 0;
    for (guint i = 0; i < gang->runs->len; i++) {
        const JobRun *run = gang->runs->pdata[i];
        Size least = least_size(pool, run);
        for (uint32_t end = count + run->count; count < end; count++) {
            cpus[count] = least.cpus;
            memory[count] = least.memory;
        }
    }
    qsort(cpus, count, sizeof *cpus, compare_amounts);
    qsort(memory, count, sizeof *memory, compare_amounts);
    g_array_set_size(demand->sums, count + 1);
    Size *sums = (Size *)demand->sums->data;
    sums[0] = (Size){0, 0};
    for (uint32_t i = 0; i < count; i++)
        sums[i + 1] = (Size){sums[i].cpus + cpus[i], sums[i].memory + memory[i]};
}

void gang_demand_measure(GangDemand *demand, const RuleContext *context, const Gang *gang)
{
    const JobRun *first = gang->runs->pdata[0];
    const Size first_size = least_size(context->pool, first);
    demand->smallest = (Size){INFINITY, INFINITY};
    demand->differ = false;
    demand->only_job = gang->runs->len == 1 ? first->jobs[0] : NULL;
    for (guint i = 0; i < gang->runs->len; i++) {
        const JobRun *run = gang->runs->pdata[i];
        demand->smallest = size_least(demand->smallest, job_size(context->evaluator, run->jobs[0]));
        demand->differ |= !size_equal(least_size(context->pool, run), first_size);
    }
    if (demand->differ)
        sum_members(demand, context->pool, gang);
}

GangNeed *gang_need(GangKey *key, Size smallest, uint32_t members)
{
    GangNeed wanted = {.size = {-INFINITY, -INFINITY}, .members = members, .most_passed_over = -1};
    for (guint i = 0; i < key->sizes->len; i++) {
        Size size = g_array_index(key->sizes, Size, i);
        if (size_within(size, smallest))
            wanted.size = (Size){MAX(wanted.size.cpus, size.cpus), MAX(wanted.size.memory, size.memory)};
    }
    GangNeed *need = g_hash_table_lookup(key->needs, &wanted);
    if (need == NULL)
        g_hash_table_add(key->needs, need = g_memdup2(&wanted, sizeof wanted));
    return need;
}

/* The most members that the domain can have room for, as far as failures have shown. */
static double known_capacity(const GangDomain *domain, Size smallest)
{
    double copies = INFINITY;
    for (guint i = 0; domain->capacities != NULL && i < domain->capacities->len; i++) {
        const Capacity *known = &g_array_index(domain->capacities, Capacity, i);
        if (size_within(known->size, smallest))
            copies = MIN(copies, known->copies);
    }
    return copies;
}

bool domain_is_too_small(const GangDomain *domain, Size smallest, uint32_t members)
{
    return known_capacity(domain, smallest) < members;
}

static const GArray *rooms_of(const GangKey *key, GangDomain *domain)
{
    if (domain->rooms == NULL)
        domain->rooms = slots_rooms(key->context, domain->group->members);
    return domain->rooms;
}

/* Otherwise a job may take a partitionable slot that has less than it asks for. */
static bool all_slots_cut_sizes(const RuleContext *context)
{
    if (context->policy->pslot_preemption)
        return false;
    const GPtrArray *slots = pool_classes(context->pool)->offering;
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        const ResourceList *resources = slot->slot_class->resources;
        int found = 0;
        for (uint32_t r = 0; resources != NULL && r < resources->count; r++)
            found += name_equal(resources->items[r].name, NAME("Cpus")) ||
                     name_equal(resources->items[r].name, NAME("Memory"));
        if (slot->partitionable && found < 2)
            return false;
    }
    return true;
}

void gang_key_note_failure(GangKey *key)
{
    if (!key->has_failed)
        key->may_survey = all_slots_cut_sizes(key->context);
    key->has_failed = true;
}

void gang_key_learn(GangKey *key, GangDomain *domain, Size smallest, uint32_t members)
{
    if (key->context->policy->pslot_preemption)
        return;
    gang_key_note_failure(key);
    Capacity capacity = {smallest, rooms_capacity(rooms_of(key, domain), smallest, members)};
    if (capacity.copies >= members)
        return;
    if (domain->capacities == NULL)
        domain->capacities = g_array_new(FALSE, FALSE, sizeof(Capacity));
    g_array_append_val(domain->capacities, capacity);
    for (guint i = key->sizes->len; i-- > 0;)
        if (size_equal(g_array_index(key->sizes, Size, i), smallest))
            return;
    g_array_append_val(key->sizes, smallest);
}

double gang_key_most_passed_over(GangKey *key, GangNeed *need)
{
    if (need->most_passed_over >= 0)
        return need->most_passed_over;
    need->most_passed_over = 0;
    const GPtrArray *domains = key->domains.records;
    for (guint i = 0; i < domains->len; i++) {
        double places = known_capacity(domains->pdata[i], need->size);
        if (places < need->members)
            need->most_passed_over = MAX(need->most_passed_over, places);
    }
    return need->most_passed_over;
}

typedef struct {
    const RuleContext *context;
    Size size;
    double places;
} PlaceCount;

static Admission count_places(Offer *offer, void *data)
{
    PlaceCount *count = data;
    count->places +=
        offer->cut_count > 0 ? fmax(1, size_copies(slot_room(count->context, offer->slot), count->size)) : 1;
    return ADMIT_NO;
}

/* A slot that makes the job no offer is not taken, and so never comes to make one. */
double gang_domain_places(const GangKey *key, GangDomain *domain, const Job *job)
{
    const RuleContext *context = key->context;
    if (!key->may_survey || !matcher_offers_are_independent(context->matcher, job))
        return INFINITY;
    PlaceCount count = {context, job_size(context->evaluator, job), 0};
    const Request request = {
        job, {INFINITY, INFINITY, INFINITY}, count_places, &count, .among = gang_domain_slots(domain)};
    matcher_any(context->matcher, &request);
    return count.places;
}

/* No slot can give more than it has, nor more than the largest members take that it has places for. */
static uint32_t most_members(const GArray *rooms, const GangDemand *demand)
{
    const Size *sums = (const Size *)demand->sums->data;
    uint32_t count = demand->sums->len - 1;
    Size usable = {0, 0};
    double places = 0;
    for (guint i = 0; i < rooms->len; i++) {
        const SlotRoom *room = &g_array_index(rooms, SlotRoom, i);
        double copies = room_copies(room, demand->smallest);
        uint32_t here = copies >= 1 ? (uint32_t)MIN(copies, count) : 0;
        if (here == 0)
            continue;
        places += here;
        usable.cpus += MIN(room->left.cpus, sums[count].cpus - sums[count - here].cpus);
        usable.memory += MIN(room->left.memory, sums[count].memory - sums[count - here].memory);
    }
    /* Each cut may pass what is left by the tolerance, and the sums are rounded. */
    double slack = 1e-6;
    usable = (Size){usable.cpus * (1 + slack) + slack * count, usable.memory * (1 + slack) + slack * count};
    uint32_t most = (uint32_t)MIN(places, count);
    while (most > 0 && !size_within(sums[most], usable))
        most--;
    return most;
}

static GPtrArray *open_domains(GangKey *key, GangNeed *need)
{
    if (need->open != NULL)
        return need->open;
    const GPtrArray *slots = pool_slots(key->context->pool);
    for (guint i = 0; !key->loaded && i < slots->len; i++)
        domain_of(&key->domains, slots->pdata[i]);
    key->loaded = true;
    need->open = context_list(key->context, NULL);
    g_ptr_array_extend(need->open, key->domains.records, NULL, NULL);
    return need->open;
}

/* It gives `members` if it knows no better than to count the `places`. */
static uint32_t most_in_domain(const GangKey *key, const GangDomain *domain, const GangDemand *demand,
                               double places, uint32_t members)
{
    if (demand->differ)
        return most_members(domain->rooms, demand);
    double admitted = demand->only_job != NULL
                          ? cycle_places(key->context->cycle, demand->only_job, domain->rooms)
                          : INFINITY;
    return admitted < MIN(places, members) ? (uint32_t)admitted : members;
}

DomainSurvey gang_key_survey(GangKey *key, GangNeed *need, const GangDemand *demand, SurveyDepth depth,
                             uint64_t stamp)
{
    DomainSurvey survey = {0};
    GPtrArray *open = open_domains(key, need);
    for (guint i = open->len; i-- > 0;) {
        GangDomain *domain = open->pdata[i];
        if (domain_is_too_small(domain, need->size, need->members) ||
            rooms_capacity(rooms_of(key, domain), need->size, 1) < 1) {
            g_ptr_array_remove_index_fast(open, i);
            continue;
        }
        double places = rooms_capacity(domain->rooms, demand->smallest, need->members);
        if (places < 1)
            continue;
        domain->surveyed_in = stamp;
        if (depth == SURVEY_AND_LEARN && places < need->members) {
            gang_key_learn(key, domain, demand->smallest, need->members);
            domain->prospect = PROSPECT_TOO_LITTLE;
            survey.most_in_rest = MAX(survey.most_in_rest, (uint32_t)places);
            continue;
        }
        uint32_t most = depth == SURVEY_ALL_OPEN ? need->members
                                                 : most_in_domain(key, domain, demand, places, need->members);
        domain->prospect = most >= need->members    ? PROSPECT_OPEN
                           : places < need->members ? PROSPECT_TOO_FEW_PLACES
                                                    : PROSPECT_TOO_LITTLE;
        survey.worth_trying += domain->prospect != PROSPECT_TOO_LITTLE;
        if (domain->prospect != PROSPECT_OPEN)
            survey.most_in_rest = MAX(survey.most_in_rest, most);
    }
    return survey;
}

/* Measuring the pool costs about as much as attempting a member for every few slots. */
enum {
    MANY_MEMBERS = 256,
    SLOTS_PER_MEMBER = 4,
    /* Fewer are not worth a step for each slot. */
    MANY_RUNS = 64,
};

struct PoolDomain {
    const RuleContext *context;
    uint32_t mark;  /* the cycle's, which the rest is for */
    size_t members; /* of the gangs that have come since it changed, all but the last in vain */
    GArray *rooms;  /* made when needed; those with most cores first */
    bool are_bounds;
};

static void pool_domain_free(void *data)
{
    g_clear_pointer(&((PoolDomain *)data)->rooms, g_array_unref);
    g_free(data);
}

PoolDomain *pool_domain_new(const RuleContext *context)
{
    return context_own(context, g_memdup2(&(PoolDomain){.context = context}, sizeof(PoolDomain)),
                       pool_domain_free);
}

bool pool_domain_is_worth_asking(PoolDomain *pool, const Gang *gang)
{
    if (pool->mark != cycle_mark(pool->context->cycle)) {
        g_clear_pointer(&pool->rooms, g_array_unref);
        pool->mark = cycle_mark(pool->context->cycle);
        pool->members = 0;
    }
    pool->members += gang->idle;
    /* An attempt finds a better figure for the reason, which is worth some more. */
    size_t for_reasons = cycle_words_reasons(pool->context->cycle) ? MANY_MEMBERS : 0;
    return pool->members >= for_reasons + pool_classes(pool->context->pool)->offering->len / SLOTS_PER_MEMBER;
}

static int more_cores_first(const void *left, const void *right)
{
    return compare_amounts(&((const SlotRoom *)right)->left.cpus, &((const SlotRoom *)left)->left.cpus);
}

/* It stops counting at `enough`. */
static uint32_t pool_places(const GArray *rooms, Size job, uint32_t enough)
{
    double places = 0;
    for (guint i = 0; i < rooms->len && places < enough; i++) {
        const SlotRoom *room = &g_array_index(rooms, SlotRoom, i);
        if (size_copies(room->left, (Size){job.cpus, 0}) < 1)
            break;
        places += room_copies(room, job);
    }
    return (uint32_t)MIN(places, enough);
}

uint32_t pool_domain_most_members(PoolDomain *pool, const Gang *gang, const GangDemand *demand)
{
    if (pool->rooms == NULL) {
        pool->rooms = slots_rooms(pool->context, pool_classes(pool->context->pool)->offering);
        g_array_sort(pool->rooms, more_cores_first);
        pool->are_bounds = all_slots_cut_sizes(pool->context);
    }
    if (!pool->are_bounds)
        return UINT32_MAX;
    return demand->differ && gang->runs->len >= MANY_RUNS
               ? most_members(pool->rooms, demand)
               : pool_places(pool->rooms, demand->smallest, gang->idle);
}
