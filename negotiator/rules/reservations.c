/* Reservations: what comes free on a held machine is kept for the job that has waited for it. Other jobs may
 * use what that one does not need, and all of it if they will be gone before it could start.
 *
 * debts.c finds who is owed something, reservation-line.c the jobs that have waited long, and slot-holds.c
 * chooses their slots before the first match. After that only a hold's `jobs` changes: it falls from
 * `first_jobs` as they start, there or elsewhere, and `released` logs each fall for take_back(). Only the
 * notes outlast the cycle. An offer on a slot that is not held costs one look-up. */
#include "negotiator/rules/reservations.h"

#include "config/range.h"
#include "negotiator/rules/hold-plan.h"
#include "negotiator/rules/reservation-line.h"
#include "negotiator/rules/support.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    SHORTEST_PAUSE = 600,
    HOUR = 3600,
};

typedef struct {
    const RuleContext *context;
    const ReservationSettings *settings;
    GPtrArray *notes; /* the last cycle's, but for the pauses, which may be thousands */
    Claimants claimants;
    bool may_hold;       /* false if no job may reserve, or none has */
    GPtrArray *list;     /* of Reservation: those that have holds */
    SlotHolds *holds;    /* NULL until they are chosen */
    double *durations;   /* by autocluster: its AllowedExecuteDuration, or 0; NULL if none has one */
    bool *is_holder;     /* by autocluster; NULL until the holds are chosen */
    GPtrArray **lists;   /* by submitter: its part of `list`, or NULL; likewise */
    GPtrArray *released; /* for each match, the SlotHold that it took a job off, or NULL */
} Reservations;

static bool configure(const Config *config, MatchPolicy *match, void **data, GError **error)
{
    ReservationSettings settings = {.delay = NAN,
                                    .debt_delay = NAN,
                                    .fraction_bounds_debts =
                                        config_is_set(config, "RESERVATION_MAX_FRACTION")};
    if (!config_get_number(config, "RESERVATION_DELAY", &settings.delay, error) ||
        !config_get_number(config, "RESERVATION_DEBT_DELAY", &settings.debt_delay, error) ||
        !config_get_at_least(config, "RESERVATION_MAX_FRACTION", 0, &settings.max_fraction, error) ||
        !config_get_at_least(config, "RESERVATION_BACKFILL_HORIZON", 0, &settings.backfill_horizon, error))
        return false;
    if (isnan(settings.debt_delay) || settings.delay < 0)
        settings.debt_delay = settings.delay;
    if (settings.delay >= 0 || settings.debt_delay >= 0)
        g_ptr_array_add(match->job_exprs, (void *)expr_parse_trusted("MY.AllowedExecuteDuration"));
    *data = g_memdup2(&settings, sizeof settings);
    return true;
}

static void *begin(const RuleContext *context, const void *data, const GPtrArray *notes)
{
    const ReservationSettings *settings = data;
    if (!(settings->delay >= 0 || settings->debt_delay >= 0))
        return NULL;
    Reservations *state = context_new0(context, Reservations, 1);
    *state = (Reservations){.context = context,
                            .settings = settings,
                            .notes = context_list(context, NULL),
                            .released = context_list(context, NULL)};
    for (guint i = 0; notes != NULL && i < notes->len; i++)
        if (!is_window_note(notes->pdata[i]))
            g_ptr_array_add(state->notes, notes->pdata[i]);
    int64_t pause = (int64_t)fmin(fmax(settings->delay, SHORTEST_PAUSE), INT32_MAX);
    Claimants *claimants = &state->claimants;
    claimants->paused = windows_new(context, RESERVATION_RULE, "reservation-pause", pause, notes);
    claimants->line = settings->delay >= 0 ? line_new(context, settings, claimants->paused) : NULL;
    claimants->creditors = settings->debt_delay >= 0 ? debts_find(context, state->notes) : NULL;
    state->list = context_list(context, NULL);
    state->may_hold = claimants->line != NULL || claimants->creditors != NULL;
    if (state->may_hold && any_autocluster_has(context->pool, NAME("AllowedExecuteDuration")))
        state->durations = context_new0(context, double, pool_autocluster_limit(context->pool));
    return state;
}

static void prepare(void *data)
{
    Reservations *state = data;
    if (!state->may_hold)
        return;
    state->holds =
        holds_choose(state->context, state->settings, &state->claimants, state->list, state->notes);
    state->may_hold = state->list->len > 0;
    state->is_holder = context_new0(state->context, bool, pool_autocluster_limit(state->context->pool));
    state->lists = context_new0(state->context, GPtrArray *, pool_submitters(state->context->pool)->len);
    for (guint r = 0; r < state->list->len; r++) {
        Reservation *reservation = state->list->pdata[r];
        const GPtrArray *holds = reservation->holds;
        GPtrArray **list = &state->lists[reservation->job->submitter->index];
        *list = *list ?: context_list(state->context, NULL);
        g_ptr_array_add(*list, reservation);
        reservation->open = holds->len;
        for (guint i = 0; i < holds->len; i++)
            state->is_holder[((const SlotHold *)holds->pdata[i])->run->autocluster->index] = true;
    }
}

static double duration_of(const Reservations *state, const Job *job)
{
    return state->durations != NULL ? state->durations[job->autocluster->index] : 0;
}

static Concern concern(void *data, const Job *job)
{
    const Reservations *state = data;
    if (!state->may_hold)
        return CONCERN_SPARE;
    if (state->durations != NULL)
        state->durations[job->autocluster->index] =
            ad_number(state->context->evaluator, job->ad, NAME("AllowedExecuteDuration"), 0);
    /* Autoclusters are also asked about while the holds are being chosen. */
    if (state->is_holder == NULL || state->is_holder[job->autocluster->index])
        return CONCERN_OFFER | CONCERN_RECORD;
    return duration_of(state, job) > 0 ? CONCERN_OFFER : CONCERN_OFFER | CONCERN_SPARE;
}

static bool is_for(const SlotHold *hold, const Job *job)
{
    return hold != NULL && hold->jobs > 0 && hold->run->autocluster == job->autocluster &&
           hold->reservation->job->submitter == job->submitter;
}

/* What others may cut of it. */
static double not_needed(const RuleContext *context, const SlotHold *hold, const HeldResource *resource)
{
    return lesser(resource->free, slot_amount(context, hold->slot, resource->name)) -
           hold->jobs * resource->each;
}

static double spare_amount(void *data, const Slot *slot, const Name *name)
{
    const Reservations *state = data;
    const SlotHold *hold = state->holds != NULL ? hold_on(state->holds, slot) : NULL;
    if (hold == NULL || hold->jobs == 0)
        return INFINITY;
    for (guint i = 0; !hold->whole && i < hold->resources->len; i++) {
        const HeldResource *resource = &g_array_index(hold->resources, HeldResource, i);
        if (name_equal(resource->name, name))
            return greater(0, not_needed(state->context, hold, resource));
    }
    return hold->whole ? -1 : INFINITY;
}

/* A slot with a consumption policy of its own has no bound on its room, and is left so. */
static double spare_part(void *state, const Slot *slot, const Name *name, double left)
{
    return isinf(left) ? left : CLAMP(spare_amount(state, slot, name), 0, left);
}

static double places(void *data, const Job *job, const GArray *rooms)
{
    const Reservations *state = data;
    if (state->is_holder[job->autocluster->index] || duration_of(state, job) > 0)
        return INFINITY;
    Size size = job_size(state->context->evaluator, job);
    double total = 0;
    for (guint i = 0; i < rooms->len; i++) {
        SlotRoom room = g_array_index(rooms, SlotRoom, i);
        if (room.slot->occupant == NULL && hold_on(state->holds, room.slot) != NULL)
            room.left = (Size){spare_part(data, room.slot, NAME("Cpus"), room.left.cpus),
                               spare_part(data, room.slot, NAME("Memory"), room.left.memory)};
        total += room_copies(&room, size);
    }
    return total;
}

static bool fits_a_hold(const RuleContext *context, const Reservation *reservation)
{
    Offer offer;
    for (guint i = 0; i < reservation->holds->len; i++) {
        const SlotHold *hold = reservation->holds->pdata[i];
        if (hold->jobs > 0 &&
            matcher_fit(context->matcher, hold->run->jobs[0], hold->slot, &offer) == REFUSAL_NONE)
            return true;
    }
    return false;
}

/* A holder gets more than what is spare only on its own machines, which mostly have no room for it yet. */
static bool gives_only_spare(void *data, const Submitter *submitter)
{
    const Reservations *state = data;
    const GPtrArray *list = state->may_hold ? state->lists[submitter->index] : NULL;
    for (guint i = 0; list != NULL && i < list->len; i++)
        if (fits_a_hold(state->context, list->pdata[i]))
            return false;
    return !state->may_hold || state->durations == NULL;
}

static bool leaves_enough(const RuleContext *context, const SlotHold *hold, const Offer *offer)
{
    if (hold->whole || offer->cut_count == 0)
        return false;
    for (guint i = 0; i < hold->resources->len; i++) {
        const HeldResource *resource = &g_array_index(hold->resources, HeldResource, i);
        double cut = cut_amount(offer->cut, offer->cut_count, resource->name);
        if (cut > 0 && cut - TOLERANCE > not_needed(context, hold, resource))
            return false;
    }
    return true;
}

/* A gang starts when the last of its machines is ready. */
static double seconds_to_spare(const Reservations *state, SlotHold *hold)
{
    Reservation *reservation = hold->reservation;
    if (!reservation->is_gang)
        return hold_ready_time(state->context, state->settings, hold) - (double)state->context->now;
    for (guint i = reservation->ready == 0 ? reservation->holds->len : 0; i-- > 0;)
        reservation->ready = fmax(reservation->ready, hold_ready_time(state->context, state->settings,
                                                                      reservation->holds->pdata[i]));
    return reservation->ready - (double)state->context->now;
}

/* A clause, or nothing. */
static char *debt_text(const SlotHold *hold)
{
    g_autofree char *clause = hold->debt != NULL ? debt_describe(hold->debt) : NULL;
    return clause != NULL ? g_strconcat("; ", clause, NULL) : g_strdup("");
}

static char *refusal_text(const Reservations *state, SlotHold *hold)
{
    const Job *job = hold->reservation->job;
    double spare = seconds_to_spare(state, hold);
    g_autofree char *backfill =
        spare < 1
            ? NULL
            : g_strdup_printf("; a job whose AllowedExecuteDuration is at most %.0f s may backfill", spare);
    g_autofree char *debt = debt_text(hold);
    return g_strdup_printf(
        "%s is held for job %" PRId64 ".%" PRId64 " of %s, which has waited %" PRId64 " s%s%s",
        hold->slot->name, job->cluster, job->proc, job->submitter->name,
        state->context->now - hold->reservation->since, debt, backfill != NULL ? backfill : "");
}

static void describe(const Reservations *state, SlotHold *hold, double duration, Obstacle *why)
{
    if (hold->refusal == NULL)
        hold->refusal = context_own(state->context, refusal_text(state, hold), g_free);
    *why = (Obstacle){.subject = hold->slot->name,
                      .limit = seconds_to_spare(state, hold),
                      .needed = duration,
                      .text = hold->refusal};
}

static Admission admit_offer(void *data, const Job *job, Offer *offer, Obstacle *why)
{
    const Reservations *state = data;
    SlotHold *hold = hold_on(state->holds, offer->slot);
    if (hold == NULL || hold->jobs == 0 || offer->kind != OFFER_FREE || is_for(hold, job) ||
        leaves_enough(state->context, hold, offer))
        return ADMIT_YES;
    double duration = duration_of(state, job);
    if (duration > 0 && duration <= seconds_to_spare(state, hold))
        return ADMIT_YES;
    if (why != NULL)
        describe(state, hold, duration, why);
    /* The holder may share its autocluster with other submitters' jobs. */
    return hold->resources->len > 0 && hold->run->autocluster != job->autocluster ? ADMIT_NEVER : ADMIT_NO;
}

/* The gang's last hold for such a job, if those have more places than their run has jobs left. */
static SlotHold *spare_hold_of_gang(const Reservations *state, const Reservation *reservation, const Job *job)
{
    SlotHold *last = NULL;
    uint32_t places = 0;
    for (guint i = 0; i < reservation->holds->len; i++) {
        SlotHold *hold = reservation->holds->pdata[i];
        if (is_for(hold, job)) {
            last = hold;
            places += hold->jobs;
        }
    }
    return last != NULL && places > last->run->count - cycle_matched(state->context->cycle, last->run) ? last
                                                                                                       : NULL;
}

/* The same for a run, whose holds are also spare once they are more than is owed. */
static SlotHold *spare_hold_of_run(const Reservations *state, Reservation *reservation, const Job *job)
{
    const JobRun *run = reservation->run;
    if (reservation->places == 0 || run->autocluster != job->autocluster)
        return NULL;
    SlotHold *last;
    while ((last = reservation->holds->pdata[reservation->open - 1])->jobs == 0)
        reservation->open--;
    return reservation->places > run->count - cycle_matched(state->context->cycle, run) ||
                   (last->debt != NULL && debt_is_overheld(last->debt))
               ? last
               : NULL;
}

/* The hold that a match elsewhere lets go of: the furthest from ready, if there are several. */
static SlotHold *spare_hold(const Reservations *state, const Job *job)
{
    const GPtrArray *list = state->lists[job->submitter->index];
    SlotHold *hold = NULL;
    for (guint r = 0; list != NULL && r < list->len && hold == NULL; r++) {
        Reservation *reservation = list->pdata[r];
        hold = reservation->is_gang ? spare_hold_of_gang(state, reservation, job)
                                    : spare_hold_of_run(state, reservation, job);
    }
    return hold;
}

static void add_places(SlotHold *hold, int places)
{
    hold->jobs += places;
    hold->reservation->places += places;
    if (places > 0)
        hold->reservation->open = hold->reservation->holds->len;
    if (hold->debt != NULL)
        hold->debt->held += places * hold->owed_each;
}

static void record(void *data, Match *match)
{
    const Reservations *state = data;
    SlotHold *hold = hold_on(state->holds, match->slot);
    if (!is_for(hold, match->job))
        hold = spare_hold(state, match->job);
    if (hold != NULL)
        add_places(hold, -1);
    /* The matcher offers a slot anew only once it has changed. */
    if (hold != NULL && hold->slot != match->slot && hold->resources->len > 0) {
        const Name *any = g_array_index(hold->resources, HeldResource, 0).name;
        matcher_set(state->context->matcher, hold->slot, any,
                    quantity_value(slot_amount(state->context, hold->slot, any)));
    }
    g_ptr_array_add(state->released, hold);
}

static void take_back(void *data, G_GNUC_UNUSED const Match *match)
{
    GPtrArray *released = ((Reservations *)data)->released;
    SlotHold *hold = g_ptr_array_remove_index(released, released->len - 1);
    g_assert(hold == NULL || hold->jobs < hold->first_jobs);
    if (hold != NULL)
        add_places(hold, 1);
}

static void describe_progress(const Reservations *state, SlotHold *closest, guint machines, Obstacle *why)
{
    const RuleContext *context = state->context;
    g_autoptr(GString) text = g_string_new("");
    g_string_printf(text, "no slot fits yet, so %s", closest->slot->name);
    if (machines > 1)
        g_string_append_printf(text, " and %u more are", machines - 1);
    else
        g_string_append(text, " is");
    g_string_append(text, " reserved for it");
    Obstacle figures = {0};
    for (guint i = 0; i < closest->resources->len && figures.needed == 0; i++) {
        const HeldResource *resource = &g_array_index(closest->resources, HeldResource, i);
        double free = slot_amount(context, closest->slot, resource->name),
               needed = closest->jobs * resource->each;
        if (free < needed) {
            figures = (Obstacle){.limit = free, .needed = needed};
            g_string_append_printf(text, ", with %.10g of the %.10g %s that it needs free", free, needed,
                                   resource->name->text);
        }
    }
    g_autofree char *debt = debt_text(closest);
    obstacle_fill(why, closest->slot->name, 0, figures.limit, figures.needed, "%s%s", text->str, debt);
}

static void explain_no_slot(void *data, Wait *waits, uint32_t count)
{
    const Reservations *state = data;
    if (state->list->len == 0)
        return;
    /* A wait is the end of a run. */
    g_autoptr(GHashTable) by_last_job = g_hash_table_new(NULL, NULL);
    for (Wait *wait = waits; wait < waits + count; wait++)
        if (state->is_holder[wait->jobs[0]->autocluster->index])
            g_hash_table_insert(by_last_job, wait->jobs[wait->count - 1], wait);
    for (guint r = 0; r < state->list->len; r++) {
        const GPtrArray *holds = ((const Reservation *)state->list->pdata[r])->holds;
        for (guint i = 0; i < holds->len; i++) {
            SlotHold *hold = holds->pdata[i];
            Wait *wait = g_hash_table_lookup(by_last_job, hold->run->jobs[hold->run->count - 1]);
            if (hold->jobs == 0 || wait == NULL || wait->obstacle.reason != WAIT_NO_SLOT)
                continue;
            Obstacle why;
            describe_progress(state, hold, holds->len - i, &why);
            cycle_blame(state->context->cycle, &rule_reservations, wait, &why);
        }
    }
}

double reservation_note_idle_core_hours(Evaluator *evaluator, const Ad *note, int64_t now)
{
    if (note == NULL)
        return 0;
    double elapsed = fmax(0, (double)now - ad_number(evaluator, note, NAME("Updated"), (double)now));
    return (ad_number(evaluator, note, NAME("IdleCoreSeconds"), 0) +
            elapsed * ad_number(evaluator, note, NAME("IdleCpus"), 0)) /
           HOUR;
}

#define TOTAL_NOTE "reservation-total"

static const Ad *find_note(Evaluator *evaluator, const GPtrArray *notes, const char *name)
{
    for (guint i = 0; notes != NULL && i < notes->len; i++)
        if (strcmp(ad_string(evaluator, notes->pdata[i], NAME("Name"), ""), name) == 0)
            return notes->pdata[i];
    return NULL;
}

double reservation_idle_core_hours(const Ledger *ledger, int64_t now)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(now);
    const Ad *total = find_note(evaluator, ledger_notes(ledger, RESERVATION_RULE), TOTAL_NOTE);
    return reservation_note_idle_core_hours(evaluator, total, now);
}

/* The figures stand while the idle cores do, so that a note which has not changed is not stored again. */
static AdBuilder *cost_note(const RuleContext *context, const char *name, const Ad *earlier, double idle_cpus)
{
    AdBuilder *note = ledger_note_new(RESERVATION_RULE, name);
    bool stands =
        earlier != NULL && ad_number(context->evaluator, earlier, NAME("IdleCpus"), -1) == idle_cpus;
    int64_t updated =
        stands ? ad_integer(context->evaluator, earlier, NAME("Updated"), context->now) : context->now;
    double hours = reservation_note_idle_core_hours(context->evaluator, earlier, updated);
    ad_builder_set(note, NAME("IdleCoreSeconds"), quantity_value(round(hours * HOUR)));
    ad_builder_set(note, NAME("IdleCpus"), quantity_value(idle_cpus));
    ad_builder_set(note, NAME("Updated"), value_integer(updated));
    return note;
}

static double idle_cpus(const RuleContext *context, const SlotHold *hold)
{
    if (hold->slot->occupant != NULL || !matcher_is_candidate(context->matcher, hold->slot) ||
        cycle_closes_slot(context->cycle, &rule_reservations, hold->slot))
        return 0;
    double cpus = slot_amount(context, hold->slot, NAME("Cpus")), idle = cpus;
    for (guint i = 0; !hold->whole && i < hold->resources->len; i++) {
        const HeldResource *resource = &g_array_index(hold->resources, HeldResource, i);
        double held = hold->jobs * resource->each;
        /* With no memory to spare, no core is of use to others. */
        if (name_equal(resource->name, NAME("Memory")) &&
            slot_amount(context, hold->slot, resource->name) <= held)
            return cpus;
        if (name_equal(resource->name, NAME("Cpus")))
            idle = fmin(cpus, held);
    }
    return idle;
}

static const Ad *hold_note(const Reservations *state, const SlotHold *hold, double idle)
{
    const RuleContext *context = state->context;
    const Job *job = hold->run->jobs[MIN(cycle_matched(context->cycle, hold->run), hold->run->count - 1)];
    g_autofree char *name = g_strconcat("reservation/", hold->slot->name, NULL);
    g_autofree char *id = g_strdup_printf("%" PRId64 ".%" PRId64, job->cluster, job->proc);
    const Ad *earlier = hold_earlier_note(state->holds, hold->slot, job->submitter);
    /* A debt's machines go on emptying while the jobs at the front of the queue start on others. */
    bool goes_on = hold->debt != NULL && hold->jobs == hold->first_jobs;
    if (earlier != NULL && !goes_on &&
        strcmp(ad_string(context->evaluator, earlier, NAME("JobId"), ""), id) != 0)
        earlier = NULL;
    AdBuilder *note = cost_note(context, name, earlier, idle);
    ad_builder_set_string(note, NAME("Slot"), hold->slot->name);
    ad_builder_set_string(note, NAME("Submitter"), job->submitter->name);
    ad_builder_set_string(note, NAME("JobId"), id);
    ad_builder_set(note, NAME("Jobs"), value_integer(hold->jobs));
    ad_builder_set(note, NAME("WaitingSince"), value_integer(hold->reservation->since));
    int64_t since =
        earlier != NULL ? ad_integer(context->evaluator, earlier, NAME("HeldSince"), 0) : context->now;
    ad_builder_set(note, NAME("HeldSince"), value_integer(since));
    if (hold->debt != NULL)
        ad_builder_set_string(note, NAME("ForDebtTo"), hold->debt->name);
    if (hold->debt != NULL && hold->jobs < hold->first_jobs)
        ad_builder_set(note, NAME("JobStarted"), value_boolean(true));
    if (hold->contested)
        ad_builder_set(note, NAME("Contested"), value_boolean(true));
    return ad_builder_end(note);
}

static bool was_ready(const Reservations *state, SlotHold *hold)
{
    if (!hold_has_room(hold))
        return false;
    if (!hold->needs_empty)
        return true;
    g_autoptr(GArray) jobs = running_jobs_within(state->context->pool, state->context->evaluator, hold->slot);
    return jobs->len == 0;
}

/* If room was there and the job did not start, something else keeps it waiting, and holding on is waste. But
 * if that is a job which has just started on what was spare, the hold becomes contested. */
static bool has_lapsed(const Reservations *state, const Reservation *reservation)
{
    if (cycle_matched(state->context->cycle, reservation->run) > 0)
        return false;
    guint ready = 0;
    for (guint i = 0; i < reservation->holds->len; i++) {
        SlotHold *hold = reservation->holds->pdata[i];
        if (hold->jobs < hold->first_jobs || !was_ready(state, hold))
            continue;
        if (hold->whole || hold_is_usable(state->context, hold))
            ready++;
        else
            hold->contested = true;
    }
    return reservation->is_gang ? ready == reservation->holds->len : ready > 0;
}

static int64_t finish(void *data, GPtrArray *notes)
{
    const Reservations *state = data;
    const RuleContext *context = state->context;
    double idle = 0;
    bool frees_slots = false;
    for (guint r = 0; r < state->list->len; r++) {
        const Reservation *reservation = state->list->pdata[r];
        if (has_lapsed(state, reservation)) {
            reservation_pause(reservation, state->claimants.paused);
            for (guint i = 0; i < reservation->holds->len; i++) {
                const SlotHold *hold = reservation->holds->pdata[i];
                if (hold->debt != NULL)
                    hold->debt->held -= hold->jobs * hold->owed_each;
            }
            frees_slots = true;
            continue;
        }
        for (guint i = 0; i < reservation->holds->len; i++) {
            const SlotHold *hold = reservation->holds->pdata[i];
            if (hold->jobs == 0)
                continue;
            double cpus = idle_cpus(context, hold);
            g_ptr_array_add(notes, (void *)hold_note(state, hold, cpus));
            idle += cpus;
            frees_slots |= hold->debt != NULL && debt_is_overheld(hold->debt);
        }
    }
    debts_save(state->claimants.creditors, notes);
    const Ad *total = find_note(context->evaluator, state->notes, TOTAL_NOTE);
    if (idle > 0 || total != NULL)
        g_ptr_array_add(notes, (void *)ad_builder_end(cost_note(context, TOTAL_NOTE, total, idle)));
    windows_save(state->claimants.paused, notes);
    return frees_slots ? context->now + 1 : 0;
}

const Rule rule_reservations = {
    .name = RESERVATION_RULE,
    .configure = configure,
    .free_settings = g_free,
    .begin = begin,
    .prepare = prepare,
    .concern = concern,
    .admit_offer = admit_offer,
    .places = places,
    .spare = spare_amount,
    .gives_only_spare = gives_only_spare,
    .record = record,
    .take_back = take_back,
    .explain_no_slot = explain_no_slot,
    .finish = finish,
};
