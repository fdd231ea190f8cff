/* Turns the standing matches and the waiting jobs into a Packing.
 *
 * Jobs of one autocluster that may go to the same slots have the same *terms*. Terms that come to the same
 * numbers on every slot are then one item, and slots with the same numbers are one type. A slot's resources
 * are those of its cut, and one more of which it has 1: a job takes all of that if it takes the slot whole,
 * and a third if the rules allow three such jobs there.
 *
 * Past each limit on size, slots are left out, and the jobs on them stay. The slots are taken in an order
 * that differs with each attempt. */
#include "negotiator/cycle/batch-offers.h"
#include "negotiator/pool/classes.h"
#include "negotiator/pool/hash.h"
#include "negotiator/rules/support.h"

enum {
    MAX_SLOTS = 2048,
    MAX_TYPES = 256,
    MAX_AUTOCLUSTERS = 384,
    MAX_WAITING_AUTOCLUSTERS = 128,
    MAX_TERMS = 768,
    MAX_SEARCHES = 4096, /* for a slot that would take a waiting autocluster */
    MAX_ON_A_SLOT = 1 << 16,
    WORK_PER_NEED = 10,
    WORK_PER_RULE_CALL = 100,
    STRICT_LEVELS = 6,
};

typedef struct {
    uint64_t job; /* its place in Builder.jobs */
    double least_rank, most_cost;
} Terms;

typedef struct {
    const Slot *slot;
    uint64_t order;
    uint32_t first_match; /* in Builder.next_match, or NOWHERE */
    bool has_movable;
    const SlotOffers *offers;
} SlotEntry;

typedef struct {
    Batch *batch;
    BatchModel *model;
    GArray *entries;       /* of SlotEntry: the slots that are taken in */
    uint32_t *next_match;  /* by standing match: the next on its slot, or NOWHERE */
    GPtrArray *jobs;       /* of const Job: one of each autocluster */
    uint32_t *job_numbers; /* by Autocluster.index: the place in `jobs`, or NOWHERE */
    GArray *terms;         /* of Terms. The first are those of the waiting jobs, by their place in `jobs` */
    GPtrArray *types;      /* of GBytes: the room, and then the needs of each of the terms */
    GArray *type_of;       /* by place in the model's slots */
    double *sizes; /* by place in `jobs`: its cost, and then its GPUs, on the first slot that takes it */
    double weight, gpus; /* of all the slots */
} Builder;

static uint32_t *new_numbers(size_t count)
{
    return memset(g_new(uint32_t, count + 1), 0xFF, count * sizeof(uint32_t));
}

static const Match *standing_match(const Builder *builder, uint32_t number)
{
    return &g_array_index(builder->batch->standing, SavedMatch, number).match;
}

bool batch_may_move(const Batch *batch, const Match *match)
{
    return match->kind == OFFER_FREE && !batch->fixed_slots[match->slot->index] &&
           !batch->fixed_autoclusters[match->job->autocluster->index] &&
           rules_autocluster(batch->cycle, match->job)->place == 0;
}

static void add_job(Builder *builder, const Job *job)
{
    uint32_t *number = &builder->job_numbers[job->autocluster->index];
    if (*number != NOWHERE)
        return;
    builder->model->is_partial |= builder->jobs->len == MAX_AUTOCLUSTERS;
    if (builder->jobs->len < MAX_AUTOCLUSTERS) {
        *number = builder->jobs->len;
        g_ptr_array_add(builder->jobs, (void *)job);
    }
}

static void add_waiting_jobs(Builder *builder, const GArray *waiting)
{
    Cycle *cycle = builder->batch->cycle;
    g_autoptr(GHashTable) searched = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < waiting->len && builder->jobs->len < MAX_WAITING_AUTOCLUSTERS &&
                      g_hash_table_size(searched) < MAX_SEARCHES;
         i++) {
        const Job *job = g_array_index(waiting, JobSpan, i).first;
        if (!g_hash_table_add(searched, job->autocluster))
            continue;
        JobSearch search;
        search_init(&search, cycle, job, false);
        search_limit_by_rules(&search);
        if (search_any(&search)) {
            g_array_append_vals(builder->terms, &(Terms){builder->jobs->len, -INFINITY, INFINITY}, 1);
            add_job(builder, job);
        }
    }
}

static int compare_entries(const void *left, const void *right)
{
    const SlotEntry *a = left, *b = right;
    return a->order != b->order ? (a->order < b->order ? -1 : 1) : strcmp(a->slot->name, b->slot->name);
}

/* Every slot, by Slot.index. That of a preemption has no order to its changes that the model could follow. */
static SlotEntry *survey_slots(Builder *builder)
{
    const Batch *batch = builder->batch;
    const GPtrArray *slots = pool_slots(batch->cycle->context.pool);
    SlotEntry *entries = g_new(SlotEntry, slots->len);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        bool is_free = slot->slot_class != NULL && slot->occupant == NULL && !batch->fixed_slots[i] &&
                       matcher_is_candidate(batch->cycle->matcher, slot);
        entries[i] = (SlotEntry){is_free ? slot : NULL, hash_step(batch->attempt, g_str_hash(slot->name)),
                                 .first_match = NOWHERE};
    }
    for (uint32_t i = batch->standing->len; i-- > 0;) {
        const Match *match = standing_match(builder, i);
        SlotEntry *entry = &entries[match->slot->index];
        builder->next_match[i] = entry->first_match;
        entry->first_match = i;
        entry->has_movable |= batch_may_move(batch, match);
        if (match->kind != OFFER_FREE)
            entry->slot = NULL;
    }
    return entries;
}

/* Slots with jobs to move, and other slots to move them to, by turns. */
static void choose_slots(Builder *builder)
{
    const RuleContext *context = &builder->batch->cycle->context;
    g_autofree SlotEntry *entries = survey_slots(builder);
    g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(SlotEntry));
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(SlotEntry));
    for (const SlotEntry *entry = entries; entry < entries + pool_slots(context->pool)->len; entry++) {
        if (entry->slot != NULL && entry->has_movable)
            g_array_append_val(used, *entry);
        else if (entry->slot != NULL && (entry->slot->slot_class->resources == NULL
                                             ? entry->first_match == NOWHERE
                                             : slot_amount(context, entry->slot, NAME("Cpus")) > 0))
            g_array_append_val(others, *entry);
    }
    g_array_sort(used, compare_entries);
    g_array_sort(others, compare_entries);
    for (guint i = 0; i < MAX(used->len, others->len) && builder->entries->len < MAX_SLOTS; i++) {
        if (i < others->len)
            g_array_append_val(builder->entries, g_array_index(others, SlotEntry, i));
        if (i >= used->len)
            continue;
        const SlotEntry *entry = &g_array_index(used, SlotEntry, i);
        g_array_append_val(builder->entries, *entry);
        for (uint32_t match = entry->first_match; match != NOWHERE; match = builder->next_match[match])
            if (batch_may_move(builder->batch, standing_match(builder, match)))
                add_job(builder, standing_match(builder, match)->job);
    }
    builder->model->is_partial |= builder->entries->len < used->len + others->len;
}

double batch_most_cost(const Cycle *cycle, const Match *match)
{
    const SubmitterRecord *record = match->submitter;
    bool is_bounded = isfinite(record->ceiling) || tightest_cap(cycle, record->group, NULL) != NULL;
    return is_bounded ? match->cost : INFINITY;
}

/* Notes them in `item_of_match`, until the items are known. */
static void find_terms(Builder *builder, const SlotEntry *entry, GHashTable *numbers)
{
    for (uint32_t i = entry->first_match; i != NOWHERE; i = builder->next_match[i]) {
        const Match *match = standing_match(builder, i);
        uint32_t job = builder->job_numbers[match->job->autocluster->index];
        Offer offer;
        if (job == NOWHERE || !batch_may_move(builder->batch, match) ||
            !slot_offers_get(entry->offers, job, entry->slot, &offer))
            continue;
        const Terms terms = {job, offer.ranks[RANK_JOB], batch_most_cost(builder->batch->cycle, match)};
        g_autoptr(GBytes) key = g_bytes_new(&terms, sizeof terms);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
        if (number == 0 && builder->terms->len < MAX_TERMS) {
            number = g_array_append_val(builder->terms, terms)->len;
            g_hash_table_insert(numbers, g_steal_pointer(&key), GUINT_TO_POINTER(number));
        }
        builder->model->is_partial |= number == 0;
        builder->model->item_of_match[i] = number > 0 ? number - 1 : NOWHERE;
    }
}

static uint32_t resource_count(const Slot *slot)
{
    const ResourceList *resources = slot->slot_class->resources;
    return 1 + (resources != NULL ? MIN(resources->count, MAX_SLOT_RESOURCES) : 0);
}

static void note_size(Builder *builder, uint64_t job, const Offer *offer)
{
    double *size = &builder->sizes[2 * job];
    if (size[0] > 0)
        return;
    size[0] = offer->cost;
    size[1] = greater(0, cut_amount(offer->cut, offer->cut_count, NAME("GPUs")));
}

static void find_needs(Builder *builder, const SlotEntry *entry, const Terms *terms, double *needs)
{
    Cycle *cycle = builder->batch->cycle;
    const Job *job = builder->jobs->pdata[terms->job];
    Offer offer;
    uint32_t places = 0;
    if (slot_offers_get(entry->offers, terms->job, entry->slot, &offer) &&
        offer.ranks[RANK_JOB] >= terms->least_rank) {
        places = cycle_places_on(cycle, NULL, job, &offer, NULL, offer.cut_count > 0 ? MAX_ON_A_SLOT : 1);
        builder->batch->work -=
            WORK_PER_RULE_CALL * __builtin_popcount(rules_autocluster(cycle, job)->check_offer);
    }
    if (places == 0 || offer.cost > terms->most_cost + TOLERANCE) {
        for (uint32_t i = 0; i < resource_count(entry->slot); i++)
            needs[i] = INFINITY;
        return;
    }
    needs[0] = places < MAX_ON_A_SLOT ? 1.0 / places : 0;
    for (uint32_t i = 0; i < offer.cut_count; i++)
        needs[1 + i] = offer.cut[i].amount;
    note_size(builder, terms->job, &offer);
}

/* What the slot has for the jobs that may move. Those that it holds now always fit. */
static void find_room(Builder *builder, const SlotEntry *entry, const double *needs, double *room)
{
    Cycle *cycle = builder->batch->cycle;
    uint32_t count = resource_count(entry->slot);
    room[0] = 1;
    for (uint32_t i = 1; i < count; i++) {
        const Name *name = entry->slot->slot_class->resources->items[i - 1].name;
        room[i] =
            lesser(slot_amount(&cycle->context, entry->slot, name), rules_spare(cycle, entry->slot, name));
    }
    double held[1 + MAX_SLOT_RESOURCES] = {0};
    for (uint32_t number = entry->first_match; number != NOWHERE; number = builder->next_match[number]) {
        const Match *match = standing_match(builder, number);
        uint32_t *terms = &builder->model->item_of_match[number];
        if (*terms != NOWHERE && isinf(needs[*terms * count]))
            *terms = NOWHERE;
        for (uint32_t i = 0; *terms != NOWHERE && i < count; i++)
            held[i] += needs[*terms * count + i];
        for (uint32_t i = 0; *terms == NOWHERE && i < match->cut_count; i++)
            room[1 + i] -= match->cut[i].amount;
        room[0] -= *terms == NOWHERE && match->cut_count == 0;
    }
    for (uint32_t i = 0; i < count; i++)
        room[i] = greater(held[i], room[i]);
}

/* No two real machines have just the same Disk. A resource that cannot run out before the cores do is set to
 * what they could use of it, so that it tells no slots apart. */
static void trim_room(const Builder *builder, const Slot *slot, const double *needs, double *room)
{
    uint32_t count = resource_count(slot), cores = 1;
    while (cores < count && !name_equal(slot->slot_class->resources->items[cores - 1].name, NAME("Cpus")))
        cores++;
    for (uint32_t i = 1; cores < count && i < count; i++) {
        double usable = 0;
        for (const double *need = needs; need < needs + builder->terms->len * count; need += count)
            if (isfinite(need[0]) && need[i] > 0)
                usable =
                    greater(usable, need[cores] > 0 ? ceil(room[cores] / need[cores]) * need[i] : INFINITY);
        room[i] = lesser(room[i], usable);
    }
}

static void leave_out(Builder *builder, const SlotEntry *entry)
{
    builder->model->is_partial = true;
    for (uint32_t match = entry->first_match; match != NOWHERE; match = builder->next_match[match])
        builder->model->item_of_match[match] = NOWHERE;
}

static guint hash_numbers(gconstpointer bytes)
{
    gsize size = 0;
    const uint64_t *words = g_bytes_get_data((GBytes *)bytes, &size);
    uint64_t hash = 0;
    for (size_t i = 0; i < size / sizeof *words; i++)
        hash = hash_step(hash, words[i]);
    return (guint)hash;
}

static void add_slot(Builder *builder, const SlotEntry *entry, GHashTable *numbers)
{
    const RuleContext *context = &builder->batch->cycle->context;
    size_t count = resource_count(entry->slot), size = count * (1 + builder->terms->len) * sizeof(double);
    double *room = g_malloc(size), *needs = room + count;
    for (guint i = 0; i < builder->terms->len; i++)
        find_needs(builder, entry, &g_array_index(builder->terms, Terms, i), &needs[i * count]);
    builder->batch->work -= (double)WORK_PER_NEED * builder->terms->len * count;
    find_room(builder, entry, needs, room);
    trim_room(builder, entry->slot, needs, room);

    g_autoptr(GBytes) type = g_bytes_new_take(room, size);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, type));
    if (number == 0 && builder->types->len == MAX_TYPES) {
        leave_out(builder, entry);
        return;
    }
    if (number == 0) {
        g_ptr_array_add(builder->types, g_bytes_ref(type));
        number = builder->types->len;
        g_hash_table_insert(numbers, type, GUINT_TO_POINTER(number));
    }
    g_array_append_vals(builder->type_of, &(uint32_t){number - 1}, 1);
    builder->model->slot_numbers[entry->slot->index] = builder->model->slots->len;
    g_ptr_array_add(builder->model->slots, (void *)entry->slot);
    builder->weight += entry->slot->weight;
    builder->gpus += slot_amount(context, entry->slot, NAME("GPUs"));
}

static void add_slots(Builder *builder)
{
    g_autoptr(OfferTable) table = offer_table_new(builder->batch, builder->jobs);
    g_autoptr(GHashTable) terms =
        g_hash_table_new_full(hash_numbers, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GHashTable) types = g_hash_table_new(hash_numbers, g_bytes_equal);
    SlotEntry *entries = (SlotEntry *)builder->entries->data;
    for (guint i = 0; i < builder->entries->len; i++)
        if ((entries[i].offers = offer_table_row(table, entries[i].slot)) != NULL)
            find_terms(builder, &entries[i], terms);
    for (guint i = 0; i < builder->entries->len; i++) {
        if (entries[i].offers != NULL)
            add_slot(builder, &entries[i], types);
        else
            leave_out(builder, &entries[i]);
    }
}

/* The type as it is while each of the terms is an item of its own. */
static SlotType unmerged_type(const Builder *builder, guint number)
{
    gsize size = 0;
    double *room = (double *)g_bytes_get_data(builder->types->pdata[number], &size);
    uint32_t count = size / sizeof(double) / (1 + builder->terms->len);
    return (SlotType){count, room, room + count};
}

/* Returns the item of each of the terms. */
static uint32_t *find_items(const Builder *builder)
{
    Packing *packing = &builder->model->packing;
    uint32_t *items = g_new(uint32_t, builder->terms->len);
    g_autoptr(GHashTable) numbers =
        g_hash_table_new_full(hash_numbers, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (guint terms = 0; terms < builder->terms->len; terms++) {
        GByteArray *needs = g_byte_array_new();
        for (guint i = 0; i < builder->types->len; i++) {
            const SlotType type = unmerged_type(builder, i);
            g_byte_array_append(needs, (guint8 *)&type.needs[terms * type.resource_count],
                                type.resource_count * sizeof(double));
        }
        GBytes *key = g_byte_array_free_to_bytes(needs);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key)) ?: ++packing->item_count;
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
        items[terms] = number - 1;
    }
    return items;
}

static void make_types(const Builder *builder, const uint32_t *items)
{
    Packing *packing = &builder->model->packing;
    packing->type_count = builder->types->len;
    packing->types = g_new(SlotType, packing->type_count);
    for (guint i = 0; i < packing->type_count; i++) {
        const SlotType unmerged = unmerged_type(builder, i);
        uint32_t count = unmerged.resource_count;
        size_t size = count * sizeof(double);
        SlotType *type = &packing->types[i];
        *type = (SlotType){count, g_memdup2(unmerged.room, size), g_malloc(size * packing->item_count)};
        for (guint terms = 0; terms < builder->terms->len; terms++)
            memcpy(&type->needs[items[terms] * count], &unmerged.needs[terms * count], size);
    }
}

static void make_places(const Builder *builder, const uint32_t *items)
{
    BatchModel *model = builder->model;
    Packing *packing = &model->packing;
    packing->slot_count = model->slots->len;
    packing->type_of = g_memdup2(builder->type_of->data, packing->slot_count * sizeof(uint32_t));
    packing->places = g_new0(uint32_t, (size_t)packing->slot_count * packing->item_count);
    for (guint i = 0; i < builder->batch->standing->len; i++) {
        uint32_t *item = &model->item_of_match[i];
        if (*item == NOWHERE)
            continue;
        *item = items[*item];
        packing_places(packing, model->slot_numbers[standing_match(builder, i)->slot->index])[*item]++;
    }
}

/* A job's part of all the slots' weight, plus its part of their GPUs. 0 if no slot takes it, or if that is no
 * finite number, on which the solver would abort. */
static double size_of(const Builder *builder, uint32_t job)
{
    const double *size = &builder->sizes[2 * job];
    double part = size[0] / greater(builder->weight, 1) + size[1] / greater(builder->gpus, 1);
    return isfinite(part) ? part : 0;
}

/* A job is worth its size, and up to twice that the earlier it comes. The first few come before any later
 * ones, however large. Later ones are put in levels of growing length, within which order does not count. */
static void make_waiting(const Builder *builder, const GArray *spans, const uint32_t *items,
                         uint32_t job_count)
{
    BatchModel *model = builder->model;
    double largest = 0;
    for (uint32_t job = 0; job < job_count; job++)
        largest = greater(largest, size_of(builder, job));
    GArray *waiting = g_array_new(FALSE, FALSE, sizeof(WaitingJobs));
    g_autofree uint32_t *in_level = new_numbers(job_count); /* by job: its place in `waiting` */
    uint64_t listed = 0, level_end = 1;
    int level = 0;
    for (guint i = 0; i < spans->len; i++) {
        const JobSpan *span = &g_array_index(spans, JobSpan, i);
        uint32_t job = builder->job_numbers[span->first->autocluster->index];
        if (job >= job_count || !(size_of(builder, job) > 0))
            continue;
        model->item_of_waiting[span->first->autocluster->index] = items[job];
        for (uint64_t end = listed + span->count; listed < end;) {
            if (in_level[job] == NOWHERE) {
                double worth = size_of(builder, job) / largest * (1 + pow(0.9, level)) +
                               (level < STRICT_LEVELS ? ldexp(2, STRICT_LEVELS - 1 - level) : 0);
                in_level[job] = waiting->len;
                g_array_append_vals(waiting, &(WaitingJobs){items[job], 0, worth}, 1);
            }
            g_array_index(waiting, WaitingJobs, in_level[job]).count += MIN(end, level_end) - listed;
            listed = MIN(end, level_end);
            if (listed == level_end) {
                level++;
                level_end += 1 + listed / STRICT_LEVELS * 2;
                memset(in_level, 0xFF, job_count * sizeof *in_level);
            }
        }
    }
    model->packing.waiting_count = waiting->len;
    model->packing.waiting = (WaitingJobs *)g_array_free(waiting, FALSE);
}

BatchModel *batch_model_new(Batch *batch, const GArray *waiting)
{
    const Pool *pool = batch->cycle->context.pool;
    BatchModel *model = g_new(BatchModel, 1);
    *model = (BatchModel){.slots = g_ptr_array_new(),
                          .slot_numbers = new_numbers(pool_slots(pool)->len),
                          .item_of_match = new_numbers(batch->standing->len),
                          .item_of_waiting = new_numbers(pool_autocluster_limit(pool))};
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(SlotEntry));
    g_autofree uint32_t *next_match = g_new(uint32_t, batch->standing->len);
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    g_autofree uint32_t *job_numbers = new_numbers(pool_autocluster_limit(pool));
    g_autoptr(GArray) terms = g_array_new(FALSE, FALSE, sizeof(Terms));
    g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GArray) type_of = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    double sizes[2 * MAX_AUTOCLUSTERS] = {0};
    Builder builder = {batch, model, entries, next_match, jobs, job_numbers,
                       terms, types, type_of, sizes,      0,    0};

    cycle_enter_pie(batch->cycle, &(PieTerms){0});
    add_waiting_jobs(&builder, waiting);
    uint32_t waiting_count = jobs->len;
    if (waiting_count == 0)
        return model;
    choose_slots(&builder);
    add_slots(&builder);
    g_autofree uint32_t *items = find_items(&builder);
    make_types(&builder, items);
    make_places(&builder, items);
    make_waiting(&builder, waiting, items, waiting_count);
    return model;
}

void batch_model_free(BatchModel *model)
{
    packing_clear(&model->packing);
    g_ptr_array_unref(model->slots);
    g_free(model->slot_numbers);
    g_free(model->item_of_match);
    g_free(model->item_of_waiting);
    g_free(model);
}

bool batch_model_allows(const BatchModel *model, uint32_t match, const Slot *slot)
{
    const Packing *packing = &model->packing;
    uint32_t item = model->item_of_match[match], number = model->slot_numbers[slot->index];
    return item != NOWHERE && number != NOWHERE &&
           isfinite(*type_needs(&packing->types[packing->type_of[number]], item));
}
