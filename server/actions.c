#include "server/actions.h"

#include "collector/privacy.h"
#include "collector/rpc/ad-list.h"
#include "server/action-kinds.h"
#include "server/action-note.h"
#include "server/bulk.h"
#include "server/claim-lifecycle.h"
#include "server/cluster.h"
#include "server/job-queries.h"
#include "server/jobs.h"
#include "server/operand-errors.h"

#include <time.h>

enum {
    MAX_REASON_BYTES = 1000,
    /* About what a new status adds to a job's row, besides the reason. */
    STATUS_BYTES = 100,
};

/* What became of a job. An operand that names several jobs has the last of their outcomes in this order. */
typedef enum {
    OUTCOME_NOT_FOUND,
    OUTCOME_WRONG_STATE,
    OUTCOME_DENIED,
    OUTCOME_OUTSIDE_CONSTRAINT,
    OUTCOME_CHANGED,
} ActOutcome;

/* The jobs to change, as they were when read without the lock. One that has changed since is judged again. */
typedef struct {
    GPtrArray *jobs;      /* in order */
    GPtrArray *rewritten; /* the new ad of each; empty unless the action rewrites */
    ChangeSize size;
    size_t passed_over; /* jobs that only their state keeps out */
} Choice;

static void choice_clear(Choice *choice)
{
    g_clear_pointer(&choice->jobs, g_ptr_array_unref);
    g_clear_pointer(&choice->rewritten, g_ptr_array_unref);
}

static void act_clear(Act *act)
{
    g_clear_pointer(&act->selector, selector_free);
    g_free(act->reason);
    ad_unref(act->edits);
    g_clear_pointer(&act->outcomes, g_hash_table_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Choice, choice_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Act, act_clear)

static bool read_edits(Act *act, GError **error)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    if (!ad_list_unpack(act->request->edits, ads, error))
        return false;
    if (ads->len != 1)
        return REFUSE(error, INVALID, "an edit takes one ad");
    act->edits = ad_ref(ads->pdata[0]);
    const Name *name;
    const Expr *expr;
    for (AdIter iter = {.ad = act->edits}; ad_iter_next(&iter, &name, &expr);) {
        if (job_attribute_is_fixed(name))
            return REFUSE(error, DENIED, "%s is set by the pool, and cannot be edited", name->text);
        act->edits_identity |= job_attribute_is_identity(name);
    }
    return true;
}

static bool act_init(Act *act, Session *session, const Haggle__Act *request, int64_t asked, GPtrArray *errors,
                     GError **error)
{
    *act = (Act){session,        session->service, request, action_kind(request->action),
                 .asked = asked, .errors = errors};
    if (act->kind == NULL)
        return REFUSE(error, INVALID, "this server knows no action %d", request->action);
    if (strlen(request->reason) > MAX_REASON_BYTES)
        return REFUSE(error, LIMIT, "a reason may have at most %d bytes", MAX_REASON_BYTES);
    act->reason = *request->reason != '\0'
                      ? g_strdup_printf("%s (by user %s)", request->reason, session->user)
                      : g_strdup_printf("%s by user %s", act->kind->done, session->user);
    act->outcomes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    act->selector = session_selector(session, request->selection, error);
    if (act->selector == NULL)
        return false;
    evaluator_set_now(act->selector->evaluator, asked);
    return request->action != HAGGLE__ACT__ACTION__EDIT || read_edits(act, error);
}

static ActOutcome outcome_of(const Act *act, const char *operand)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(act->outcomes, operand));
}

static void raise_outcome(const Act *act, const char *operand, ActOutcome outcome)
{
    if (outcome > outcome_of(act, operand))
        g_hash_table_insert(act->outcomes, g_strdup(operand), GINT_TO_POINTER(outcome));
}

/* For each operand that names the job. */
static void note_outcome(const Act *act, const Ad *job, ActOutcome outcome)
{
    const JobId ids[] = {job_id(job), {job_id(job).cluster, -1}};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        if (selector_has_id(act->selector, ids[i]))
            raise_outcome(act, job_key(ids[i]).text, outcome);
    const char *owners[] = {job_owner(job), literal_string(job, NAME("User"))};
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++)
        if (g_hash_table_contains(act->selector->owners, owners[i]))
            raise_outcome(act, owners[i], outcome);
}

static bool is_within_constraint(const Act *act, const Ad *job, bool is_own)
{
    if (is_own)
        return selector_admits(act->selector, job);
    g_autoptr(GPtrArray) censored = ad_array_new();
    g_ptr_array_add(censored, (void *)ad_ref(job));
    jobs_censor(censored, act->session->user);
    return selector_admits(act->selector, censored->pdata[0]);
}

/* OUTCOME_CHANGED if the job is to be changed. Any other outcome is noted. */
static ActOutcome judge(const Act *act, const Ad *job)
{
    bool is_own = act->session->is_administrator || g_str_equal(job_owner(job), act->session->user);
    bool allowed = is_own || act->request->action == HAGGLE__ACT__ACTION__COMPLETE;
    ActOutcome outcome = !allowed                                  ? OUTCOME_DENIED
                         : !is_within_constraint(act, job, is_own) ? OUTCOME_OUTSIDE_CONSTRAINT
                         : !action_may_apply(act->kind, job)       ? OUTCOME_WRONG_STATE
                                                                   : OUTCOME_CHANGED;
    if (outcome != OUTCOME_CHANGED)
        note_outcome(act, job, outcome);
    return outcome;
}

static Choice choose_among(const Act *act, const GPtrArray *named)
{
    Choice choice = {ad_array_new(), .rewritten = ad_array_new()};
    for (guint i = 0; i < named->len; i++) {
        ActOutcome outcome = judge(act, named->pdata[i]);
        if (outcome == OUTCOME_CHANGED)
            g_ptr_array_add(choice.jobs, (void *)ad_ref(named->pdata[i]));
        choice.passed_over += outcome == OUTCOME_WRONG_STATE;
    }
    choice.size.jobs = choice.jobs->len;
    return choice;
}

static const Ad *rewrite(const Act *act, const Ad *job, ChangeSize *size, GError **error)
{
    g_autoptr(ConstAd) rewritten = act->kind->rewrite(act, job, error);
    bool allowed = rewritten != NULL && (act->edits == NULL || change_size_add(size, rewritten, error));
    return allowed ? g_steal_pointer(&rewritten) : NULL;
}

static bool choose(const Act *act, Choice *choice, GError **error)
{
    choice_clear(choice);
    g_hash_table_remove_all(act->outcomes);
    g_autoptr(GPtrArray) named = jobs_select(act->service, act->selector);
    *choice = choose_among(act, named);
    const GPtrArray *jobs = choice->jobs;
    if (act->edits != NULL && jobs->len * ad_size(act->edits) > MAX_STORED_ATTRIBUTES)
        return REFUSE(error, LIMIT, "one edit may set %d attributes in all; split it", MAX_STORED_ATTRIBUTES);
    bool grows = act->edits == NULL && act->request->action != HAGGLE__ACT__ACTION__REMOVE;
    choice->size.bytes = grows ? jobs->len * (strlen(act->reason) + STATUS_BYTES) : 0;
    for (guint i = 0; i < jobs->len; i++)
        choice->size.weight += change_weight(jobs->pdata[i]);
    for (guint i = 0; act->kind->rewrite != NULL && i < jobs->len; i++) {
        const Ad *rewritten = rewrite(act, jobs->pdata[i], &choice->size, error);
        if (rewritten == NULL)
            return false;
        g_ptr_array_add(choice->rewritten, (void *)rewritten);
    }
    return true;
}

/* A chosen job as it is now. */
typedef struct {
    StoreKey key;
    const Ad *job; /* NULL unless it is to be changed */
    Claim *claim;
} Target;

/* Notes the outcome of a job that is not to be changed. If `partial`, it cannot fail. */
static bool find_target(const Act *act, const Ad *chosen, bool partial, Target *target, GError **error)
{
    *target = (Target){.key = job_key(job_id(chosen))};
    const Ad *job = store_get(act->service->store, STORE_JOBS, target->key.text);
    if (job == NULL || (job != chosen && judge(act, job) != OUTCOME_CHANGED))
        return true;
    target->claim = claims_of_job(act->service->claims, target->key.text);
    if (!action_applies(act->kind, job, target->claim)) {
        note_outcome(act, job, OUTCOME_WRONG_STATE);
    } else if (act->request->action == HAGGLE__ACT__ACTION__COMPLETE &&
               !session_may_finish(act->session, target->claim, partial ? NULL : error)) {
        note_outcome(act, job, OUTCOME_DENIED);
        return partial;
    } else {
        target->job = job;
    }
    return true;
}

/* On failure it has put nothing. */
static bool change_job(Act *act, const Choice *choice, guint position, bool partial, GError **error)
{
    const Ad *chosen = choice->jobs->pdata[position];
    Target target;
    if (!find_target(act, chosen, partial, &target, error))
        return false;
    if (target.job == NULL)
        return true;
    note_outcome(act, target.job, OUTCOME_CHANGED);
    if (act->kind->perform != NULL) {
        act->kind->perform(act, target.job, target.claim);
    } else {
        const Ad *rewritten = target.job == chosen && position < choice->rewritten->len
                                  ? ad_ref(choice->rewritten->pdata[position])
                                  : rewrite(act, target.job, &(ChangeSize){0}, error);
        if (rewritten == NULL)
            return false;
        store_take(act->service->store, STORE_JOBS, target.key.text, rewritten);
    }
    act->changed++;
    return true;
}

/* `jobs` is what the operand names, such as "job 12.0". */
static void add_denial(const Act *act, GPtrArray *errors, const char *operand, const char *jobs)
{
    bool finishes = act->request->action == HAGGLE__ACT__ACTION__COMPLETE;
    operand_errors_add(errors, operand, "Permission denied to %s %s: %s", act->kind->verb, jobs,
                       finishes ? "you did not advertise the slot" : "you may change only your own");
}

static void add_job_error(const Act *act, GPtrArray *errors, const char *key, ActOutcome outcome)
{
    g_autofree char *job = g_strconcat("job ", key, NULL);
    const Ad *ad = store_get(act->service->store, STORE_JOBS, key);
    if (outcome == OUTCOME_DENIED)
        add_denial(act, errors, key, job);
    else if (outcome == OUTCOME_WRONG_STATE && ad != NULL)
        operand_errors_add(errors, key, "Job %s %s", key, action_wrong_state(act, ad));
    else
        operand_errors_add(errors, key, "Job %s not found", key);
}

static void add_group_error(const Act *act, GPtrArray *errors, const char *operand, bool is_owner,
                            ActOutcome outcome)
{
    g_autofree char *jobs =
        g_strdup_printf(is_owner ? "all jobs of user \"%s\"" : "all jobs in cluster %s", operand);
    if (outcome == OUTCOME_DENIED)
        add_denial(act, errors, operand, jobs);
    else
        operand_errors_add(errors, operand, "Couldn't find/%s %s", act->kind->verb, jobs);
}

static bool fail_with_last(const GPtrArray *errors, ActOutcome outcome, GError **error)
{
    static const Haggle__Reply__Status statuses[] = {[OUTCOME_NOT_FOUND] = HAGGLE__REPLY__STATUS__NOT_FOUND,
                                                     [OUTCOME_WRONG_STATE] = HAGGLE__REPLY__STATUS__CONFLICT,
                                                     [OUTCOME_DENIED] = HAGGLE__REPLY__STATUS__DENIED};
    const Haggle__Miss *last = errors->pdata[errors->len - 1];
    g_set_error_literal(error, POOL_ERROR, (int)statuses[outcome], last->error);
    return false;
}

/* Unless `partial`, fails on those that a request for all or nothing cannot pass over. */
static bool list_operand_errors(const Act *act, bool partial, GError **error)
{
    GPtrArray *errors = act->errors;
    const GArray *ids = act->selector->ids;
    for (guint i = 0; i < ids->len; i++) {
        const JobId *id = &g_array_index(ids, JobId, i);
        StoreKey key = job_key(*id);
        ActOutcome outcome = outcome_of(act, key.text);
        if (outcome > OUTCOME_DENIED || (i > 0 && job_id_compare(id - 1, id) == 0))
            continue;
        if (id->proc >= 0)
            add_job_error(act, errors, key.text, outcome);
        else
            add_group_error(act, errors, key.text, false, outcome);
        if (!partial && (id->proc >= 0 || outcome != OUTCOME_WRONG_STATE))
            return fail_with_last(errors, outcome, error);
    }
    GHashTableIter iter;
    void *owner;
    for (g_hash_table_iter_init(&iter, act->selector->owners); g_hash_table_iter_next(&iter, &owner, NULL);) {
        ActOutcome outcome = outcome_of(act, owner);
        if (outcome <= OUTCOME_DENIED)
            add_group_error(act, errors, owner, true, outcome);
        if (!partial && outcome == OUTCOME_DENIED)
            return fail_with_last(errors, outcome, error);
    }
    return true;
}

static bool act_at_once(Act *act, const Choice *choice, GError **error)
{
    bool partial = act->request->partial;
    WITH_LOCK(act->service);
    for (guint i = 0; i < choice->jobs->len; i++)
        if (!change_job(act, choice, i, partial, error))
            return false;
    return list_operand_errors(act, partial, error) &&
           service_commit(act->service, act->edits != NULL ? COMMIT_BOUNDED : COMMIT_SYNCED, error);
}

/* Fails if a request for all or nothing would. */
static bool check_all_or_nothing(const Act *act, const Choice *choice, GError **error)
{
    for (guint i = 0; i < choice->jobs->len; i++) {
        Target target;
        if (!find_target(act, choice->jobs->pdata[i], false, &target, error))
            return false;
        if (target.job != NULL)
            note_outcome(act, target.job, OUTCOME_CHANGED);
        if ((i + 1) % MAX_JOBS_AT_ONCE == 0)
            service_yield(act->service);
    }
    return list_operand_errors(act, false, error);
}

/* The action has been decided, so a job that another request has made unfit for it is only passed over. */
static void take_steps(Act *act, const Choice *choice)
{
    Service *service = act->service;
    const GPtrArray *jobs = choice->jobs;
    guint step = change_step(choice->size);
    for (guint i = 0, weight = 0; i < jobs->len; weight += change_weight(jobs->pdata[i++])) {
        if (weight >= step) {
            weight = 0;
            /* The rest would push these out of the history. */
            if (act->request->action == HAGGLE__ACT__ACTION__REMOVE &&
                jobs->len - i >= service->settings->history_jobs)
                queue_forget_retired(service->queue);
            action_note_advance(service->store, job_id(jobs->pdata[i]));
            bulk_end_step(service);
        }
        g_autoptr(GError) refusal = NULL;
        if (!change_job(act, choice, i, true, &refusal)) {
            StoreKey key = job_key(job_id(jobs->pdata[i]));
            operand_errors_add(act->errors, key.text, "Job %s was not changed: %s", key.text,
                               refusal->message);
        }
    }
    action_note_remove(service->store);
    bulk_end_step(service);
}

static bool act_in_steps(Act *act, const Choice *choice, GError **error)
{
    g_autoptr(ConstAd) note = action_note_new(act, choice->jobs, error);
    if (note == NULL)
        return false;
    Service *service = act->service;
    WITH_LOCK(service);
    if (!store_has_room(service->store, choice->size.bytes, error) ||
        (!act->request->partial && !check_all_or_nothing(act, choice, error)))
        return false;
    action_note_put(service->store, note);
    if (!service_commit(service, COMMIT_SYNCED, error))
        return false;
    take_steps(act, choice);
    return list_operand_errors(act, true, error);
}

static bool choose_and_act(Act *act, GError **error)
{
    guint mark = bulk_mark(act->service);
    g_auto(Choice) choice = {0};
    if (!choose(act, &choice, error))
        return false;
    /* The jobs that are passed over count, since a bulk change may be about to bring them into the state. */
    if (!change_is_bulk(choice.size) && choice.jobs->len + choice.passed_over <= MAX_JOBS_AT_ONCE)
        return act_at_once(act, &choice, error);
    IN_BULK(act->service);
    /* It follows the whole of the one before, which may have made other jobs fit. */
    if (bulk_came_between(act->service, mark) && !choose(act, &choice, error))
        return false;
    return (change_is_bulk(choice.size) ? act_in_steps : act_at_once)(act, &choice, error);
}

static void log_act(const Act *act)
{
    if (act->changed > 0)
        g_message("%s %s %" G_GUINT64_FORMAT " job%s", act->session->user, act->kind->done, act->changed,
                  act->changed == 1 ? "" : "s");
}

bool answer_act(Session *session, const Haggle__Act *request, Haggle__Reply *reply, GPtrArray *errors,
                GError **error)
{
    if (request->action == HAGGLE__ACT__ACTION__COMPLETE &&
        !session_is_machine(session, "finish jobs", error))
        return false;
    g_auto(Act) act = {0};
    if (!act_init(&act, session, request, time(NULL), errors, error) || !choose_and_act(&act, error))
        return false;
    reply->count = act.changed;
    if (request->partial)
        reply_set_operand_errors(reply, errors);
    log_act(&act);
    return true;
}

bool actions_resume(Service *service, GError **error)
{
    IN_BULK(service);
    WITH_LOCK(service);
    g_auto(UnfinishedAction) unfinished = {0};
    if (!action_note_read(service->store, &unfinished, error))
        return false;
    if (unfinished.request == NULL)
        return true;
    Session session = {.service = service,
                       .user = unfinished.user,
                       .settings = service->settings,
                       .is_administrator = unfinished.is_administrator};
    g_autoptr(GPtrArray) errors = operand_errors_new();
    g_auto(Act) act = {0};
    if (!act_init(&act, &session, unfinished.request, unfinished.asked, errors, error))
        return false;
    /* Another request may have taken a job out of the constraint before its turn. */
    g_auto(Choice) choice = choose_among(&act, unfinished.jobs);
    g_message("finishing an action that the last server had begun");
    take_steps(&act, &choice);
    log_act(&act);
    return true;
}
