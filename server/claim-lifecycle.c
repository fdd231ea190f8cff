#include "server/claim-lifecycle.h"

#include "classad/quantity.h"
#include "negotiator/driver/claim.h"
#include "server/events.h"
#include "server/jobs.h"

enum {
    MAX_REASON_BYTES = 1000
};

/* The builder stands on no base, so that the claim is one row on disk. */
static void put_claim(Service *service, int64_t number, AdBuilder *builder, ClaimState state)
{
    ad_builder_set_string(builder, NAME("ClaimState"), claim_state_name(state));
    store_take(service->store, STORE_CLAIMS, store_key(number).text, ad_builder_end(builder));
}

static const Ad *job_of(const Service *service, const Claim *claim)
{
    return store_get(service->store, STORE_JOBS, claim->job);
}

static bool wants_start_report(const Claim *claim)
{
    return value_is_true(ad_literal(claim->base.ad, NAME("WantsStartReport")));
}

/* The log of a job that is to stop already tells of that. */
static bool owes_start_event(const Claim *claim)
{
    return wants_start_report(claim) && claim->state < CLAIM_STOP;
}

void claim_note_beginning(Service *service, Claim *claim)
{
    if (!owes_start_event(claim))
        return;
    event_note_start(service, job_of(service, claim));
    AdBuilder *builder = ad_builder_new_flat(claim->base.ad);
    ad_builder_remove(builder, NAME("WantsStartReport"));
    put_claim(service, claim->number, builder, claim->state);
}

static void start_job(Service *service, Claim *claim, const Ad *job)
{
    const Ad *slot = slot_claim_claimed_ad(&claim->base);
    store_take(service->store, STORE_JOBS, claim->job,
               claim_start_job(service->evaluator, job, slot, service->now));
    if (!wants_start_report(claim))
        event_note_start(service, job_of(service, claim));
    service->counts.jobs_started++;
}

void claims_open(Service *service, AdBuilder *builder, int64_t number, const Ad *advertised, const Ad *job,
                 bool wait)
{
    ad_builder_set(builder, NAME("ClaimNumber"), value_integer(number));
    ad_builder_take(builder, NAME("AdvertisedName"), expr_ref(ad_lookup(advertised, NAME("Name"))));
    ad_builder_take(builder, NAME("Machine"), expr_ref(ad_lookup(advertised, NAME("Machine"))));
    if (job_has_log(job) && value_is_true(ad_literal(advertised, NAME("ReportsStarts"))))
        ad_builder_set(builder, NAME("WantsStartReport"), value_boolean(true));
    put_claim(service, number, builder, wait ? CLAIM_WAIT : CLAIM_RUN);
    Claim *claim = claims_find(service->claims, number);
    if (store_get(service->store, STORE_CLAIMED_SLOTS, claim->base.on->name) == NULL)
        store_put(service->store, STORE_CLAIMED_SLOTS, claim->base.on->name, advertised);
    if (wait) {
        AdBuilder *matched = ad_builder_new(job);
        ad_builder_set_string(matched, NAME("RemoteHost"), claim->name);
        job_put(service, matched);
    } else {
        start_job(service, claim, job);
    }
}

void claim_set_state(Service *service, Claim *claim, ClaimState state)
{
    put_claim(service, claim->number, ad_builder_new_flat(claim->base.ad), state);
}

static void end_at_once(Service *service, Claim *claim, const char *reason)
{
    Haggle__Finish ending = HAGGLE__FINISH__INIT;
    ending.outcome = HAGGLE__FINISH__OUTCOME__STOPPED;
    ending.reason = (char *)reason;
    ending.blameless = true;
    claim_finish(service, claim, &ending, NULL);
}

static void ask_to_stop(Service *service, Claim *claim, ClaimState state, const char *reason, int64_t heir)
{
    if (claim->state == CLAIM_WAIT || !literal_integer(claim->base.on->advertised, NAME("ConfirmsStops"))) {
        end_at_once(service, claim, reason);
        return;
    }
    AdBuilder *builder = ad_builder_new_flat(claim->base.ad);
    if (state == CLAIM_RETIRE && claim_may_be_vacated(claim))
        ad_builder_set_string(builder, NAME("VacateReason"), reason);
    if (heir != 0)
        ad_builder_set(builder, NAME("HeirClaimNumber"), value_integer(heir));
    put_claim(service, claim->number, builder, MAX(state, claim->state));
    if (job_status(job_of(service, claim)) == JOB_SUSPENDED)
        job_set_suspended(service, job_of(service, claim), false);
}

void claim_stop(Service *service, Claim *claim)
{
    ask_to_stop(service, claim, CLAIM_STOP, "", 0);
}

void claim_retire(Service *service, Claim *claim, const char *reason, int64_t heir)
{
    ask_to_stop(service, claim, CLAIM_RETIRE, reason, heir);
}

bool claim_may_be_vacated(const Claim *claim)
{
    return claim != NULL && claim->state < CLAIM_RETIRE;
}

static void record_usage(AdBuilder *job, const Ad *usage)
{
    const Name *name;
    const Expr *expr;
    job_set_memory_usage(job, literal_integer(usage, NAME("MemoryUsage")));
    for (AdIter iter = {.ad = usage}; ad_iter_next(&iter, &name, &expr);) {
        ValueType type = ad_literal(usage, name).type;
        if ((type == VALUE_INTEGER || type == VALUE_REAL) && !job_attribute_is_fixed(name) &&
            !job_attribute_is_identity(name))
            ad_builder_take(job, name, expr_ref(expr));
    }
}

/* The job as it was before, in all but its place and its run time. */
static const Ad *job_off_slot(Service *service, const Claim *claim, const Ad *usage)
{
    const Ad *job = job_of(service, claim);
    g_autoptr(ConstAd) stopped =
        claim->state == CLAIM_WAIT ? ad_ref(job) : claim_stop_job(service->evaluator, job, service->now);
    AdBuilder *builder = ad_builder_new(stopped);
    ad_builder_remove(builder, NAME("RemoteHost"));
    if (job_status(job) == JOB_HELD || job_status(job) == JOB_REMOVED) {
        ad_builder_set(builder, NAME("JobStatus"), ad_literal(job, NAME("JobStatus")));
        ad_builder_set(builder, NAME("EnteredCurrentStatus"), ad_literal(job, NAME("EnteredCurrentStatus")));
    }
    if (usage != NULL)
        record_usage(builder, usage);
    return ad_builder_end(builder);
}

static const Ad *job_after_exit(const Ad *job, const Haggle__Finish *ending)
{
    bool by_signal = ending->outcome == HAGGLE__FINISH__OUTCOME__SIGNALED;
    AdBuilder *builder = ad_builder_new(job);
    job_count(builder, job, NAME("NumJobCompletions"));
    ad_builder_set(builder, NAME("ExitBySignal"), value_boolean(by_signal));
    ad_builder_set(builder, by_signal ? NAME("ExitSignal") : NAME("ExitCode"), value_integer(ending->code));
    ad_builder_remove(builder, by_signal ? NAME("ExitCode") : NAME("ExitSignal"));
    return ad_builder_end(builder);
}

static void complete(Service *service, const Ad *job)
{
    AdBuilder *builder = job_in_status(job, JOB_COMPLETED, service->now);
    ad_builder_set(builder, NAME("CompletionDate"), value_integer(service->now));
    const Ad *completed = ad_builder_end(builder);
    event_note_completion(service, completed);
    if (job_policy_keeps(service->evaluator, completed))
        store_take(service->store, STORE_JOBS, job_key(job_id(job)).text, completed);
    else
        queue_retire(service->queue, completed);
    service->counts.jobs_completed++;
}

/* A DAGMan job that dies as it starts asks to run again without end, and waits for no slot. */
static void pause_before_next_run(Service *service, const Ad *job)
{
    Interruption exit = {"it exited, and its policy runs it again", .is_failure = false};
    store_take(service->store, STORE_JOBS, job_key(job_id(job)).text,
               restart_job(&service->settings->restarts, job, exit, service->now));
}

/* A job that was held just as it exited stays so, unless it is done. */
static void follow_exit(Service *service, const Ad *before, const Haggle__Finish *ending)
{
    g_autoptr(ConstAd) job = job_after_exit(before, ending);
    g_auto(PolicyOutcome) outcome =
        job_policy_at_exit(service->settings->job_policy, service->evaluator, job, service->now);
    if (outcome.action == POLICY_RUN_AGAIN && job_status(job) != JOB_HELD)
        event_note_requeue(service, job);
    if (outcome.action == POLICY_LEAVE)
        complete(service, job);
    else if (outcome.action == POLICY_REMOVE)
        job_retire_removed(service, ad_builder_end(job_removed(service, job, outcome.reason)));
    else if (outcome.action == POLICY_HOLD && job_status(job) != JOB_HELD)
        job_hold(service, job, outcome.reason, outcome.code, outcome.subcode);
    else if (job_status(job) == JOB_IDLE && literal_integer(job, NAME("JobUniverse")) == UNIVERSE_SCHEDULER)
        pause_before_next_run(service, job);
    else
        store_put(service->store, STORE_JOBS, job_key(job_id(job)).text, job);
}

static void follow_failure(Service *service, const Ad *job, const Haggle__Finish *ending)
{
    double memory =
        ending->code == HOLD_CODE_OUT_OF_MEMORY ? job_policy_more_memory(service->evaluator, job) : 0;
    /* To HTCondor that limit is a policy, and no error. */
    if (ending->code != HOLD_CODE_EXECUTE_DURATION)
        event_note_failure(service, job, ending->reason, ending->code, ending->subcode);
    if (memory == 0) {
        job_hold(service, job, ending->reason, ending->code, ending->subcode);
        return;
    }
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("RequestMemory"), quantity_value(memory));
    /* Without a bound, the request grows once. */
    if (ad_lookup(job, NAME("MaxRequestMemory")) == NULL)
        ad_builder_remove(builder, NAME("NextRequestMemory"));
    job_put(service, builder);
}

static void requeue(Service *service, const Claim *claim, const Ad *job, const Haggle__Finish *ending)
{
    bool asked = claim->state == CLAIM_RETIRE;
    bool was_given_back = !asked && ending->never_began && wants_start_report(claim);
    if (claim->state != CLAIM_WAIT && !was_given_back)
        event_note_eviction(service, job);
    const char *given = asked ? literal_text(claim->base.ad, NAME("VacateReason")) : ending->reason;
    g_autofree char *reason = g_utf8_make_valid(given, (gssize)MIN(strlen(given), MAX_REASON_BYTES));
    Interruption interruption = {*reason != '\0' ? reason : "its executor stopped it",
                                 .is_failure = !asked && !ending->blameless};
    const RestartPolicy *policy = &service->settings->restarts;
    g_autoptr(ConstAd) waiting = restart_job(policy, job, interruption, service->now);
    g_autofree char *hold_reason = interruption.is_failure ? restart_hold_reason(policy, waiting) : NULL;
    if (hold_reason == NULL) {
        store_put(service->store, STORE_JOBS, claim->job, waiting);
        return;
    }
    job_hold(service, waiting, hold_reason, HOLD_CODE_SYSTEM_POLICY, 0);
    g_message("job %s is held: %s", claim->job, hold_reason);
}

static void start_if_clear(Service *service, Claim *heir)
{
    for (GList *link = heir->base.on->claims.head; link != NULL; link = link->next)
        if (((Claim *)link->data)->heir == heir->number)
            return;
    AdBuilder *builder = ad_builder_new_flat(heir->base.ad);
    ad_builder_set(builder, NAME("JobStart"), value_integer(service->now));
    put_claim(service, heir->number, builder, CLAIM_RUN);
    start_job(service, heir, job_of(service, heir));
}

void claim_finish(Service *service, Claim *claim, const Haggle__Finish *ending, const Ad *usage)
{
    if (owes_start_event(claim) && !ending->never_began)
        event_note_start(service, job_of(service, claim));
    g_autoptr(ConstAd) job = job_off_slot(service, claim, usage);
    if (job_status(job) == JOB_REMOVED)
        job_retire_removed(service, ad_ref(job));
    else if (ending->outcome == HAGGLE__FINISH__OUTCOME__EXITED ||
             ending->outcome == HAGGLE__FINISH__OUTCOME__SIGNALED)
        follow_exit(service, job, ending);
    else if (ending->outcome == HAGGLE__FINISH__OUTCOME__FAILED && job_status(job) != JOB_HELD)
        follow_failure(service, job, ending);
    else if (job_status(job) == JOB_IDLE && claim->state <= CLAIM_RETIRE)
        requeue(service, claim, job, ending);
    else
        store_put(service->store, STORE_JOBS, claim->job, job);

    Claim *heir = claims_find(service->claims, claim->heir);
    if (advertised_slot_count_claims(claim->base.on) == 1)
        store_put(service->store, STORE_CLAIMED_SLOTS, claim->base.on->name, NULL);
    store_put(service->store, STORE_CLAIMS, store_key(claim->number).text, NULL);
    if (heir != NULL)
        start_if_clear(service, heir);
}

void claims_drain(Service *service, const AdvertisedSlot *slot, bool evict)
{
    for (GList *link = slot->claims.head, *next; link != NULL; link = next) {
        next = link->next;
        Claim *claim = link->data;
        if (claim->state == CLAIM_WAIT || (evict && claim_may_be_vacated(claim)))
            claim_retire(service, claim, "its machine was drained", 0);
    }
}

void claims_end_all_on(Service *service, const AdvertisedSlot *slot)
{
    claims_drain(service, slot, false);
    while (slot->claims.head != NULL)
        end_at_once(service, slot->claims.head->data, VACATED_BY_MACHINE_LOSS);
    while (slot->local_claims.head != NULL)
        end_at_once(service, slot->local_claims.head->data, VACATED_BY_MACHINE_LOSS);
}

bool session_may_finish(const Session *session, const Claim *claim, GError **error)
{
    return session_speaks_for(session, claim->base.on->advertised) ||
           REFUSE(error, DENIED, "job %s runs on a slot that %s did not advertise", claim->job,
                  session->user);
}
