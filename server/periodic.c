/* Data. The second at which each job is next to be reviewed, and those jobs by second. A list may also hold
 * keys that have since been given another second; they are passed over.
 *
 * What holds. Every job that an expression could act on, without the job's changing first, has a second.
 * Nothing of this is stored: a new server reviews every job, and the outcomes are in the jobs' ads.
 *
 * Cost. A job is reviewed when it changes. Beyond that, only one whose expressions read the clock is, once in
 * PERIODIC_EXPR_INTERVAL. Reviews run outside the lock, a few hundred at a time. */
#include "server/periodic.h"

#include "server/bulk.h"
#include "server/claim-lifecycle.h"
#include "server/job-steps.h"

#include <math.h>

enum {
    REVIEWS_PER_STEP = 250,
    RETRY_SECONDS = 5,
    LONGEST_SLEEP_SECONDS = 60,
    AT_ONCE = 1, /* a second that has passed */
};

struct Periodic {
    Service *service;
    pthread_t thread;
    pthread_cond_t alarm;
    bool running, stopping;
    GHashTable *seconds; /* from a job's key, a GRefString */
    GTree *lists;        /* from a second to a GQueue of such keys */
};

typedef struct {
    char *key;
    const Ad *job;
    bool may_vacate;
    PolicyOutcome outcome;
    int64_t again;
} JobReview;

static int compare_seconds(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void free_list(void *list)
{
    g_queue_free_full(list, (GDestroyNotify)g_ref_string_release);
}

Periodic *periodic_new(Service *service)
{
    Periodic *periodic = g_new(Periodic, 1);
    *periodic = (Periodic){
        .service = service,
        .alarm = PTHREAD_COND_INITIALIZER,
        .seconds = g_hash_table_new_full(g_str_hash, g_str_equal, (GDestroyNotify)g_ref_string_release, NULL),
        .lists = g_tree_new_full(compare_seconds, NULL, NULL, free_list)};
    return periodic;
}

void periodic_stop(Periodic *periodic)
{
    service_lock(periodic->service);
    periodic->stopping = true;
    pthread_cond_signal(&periodic->alarm);
    service_unlock(periodic->service);
    if (periodic->running)
        pthread_join(periodic->thread, NULL);
}

void periodic_free(Periodic *periodic)
{
    pthread_cond_destroy(&periodic->alarm);
    g_hash_table_unref(periodic->seconds);
    g_tree_unref(periodic->lists);
    g_free(periodic);
}

static void plan_review(Periodic *periodic, char *key, int64_t time)
{
    void *second = GSIZE_TO_POINTER(time);
    if (g_hash_table_lookup(periodic->seconds, key) == second)
        return;
    g_hash_table_insert(periodic->seconds, g_ref_string_acquire(key), second);
    GQueue *list = g_tree_lookup(periodic->lists, second);
    if (list == NULL) {
        g_tree_insert(periodic->lists, second, list = g_queue_new());
        pthread_cond_signal(&periodic->alarm);
    }
    g_queue_push_tail(list, g_ref_string_acquire(key));
}

void periodic_index(Periodic *periodic, const StoreChange *change)
{
    if (change->table == STORE_JOBS && change->after != NULL &&
        job_policy_concerns(periodic->service->settings->job_policy, change->after))
        plan_review(periodic, change->key, AT_ONCE);
}

void periodic_review_all(Periodic *periodic)
{
    GHashTableIter iter;
    StoreChange change = {.table = STORE_JOBS};
    for (store_iterate(periodic->service->store, STORE_JOBS, &iter);
         g_hash_table_iter_next(&iter, (void **)&change.key, (void **)&change.after);)
        periodic_index(periodic, &change);
}

static void clear_review(void *element)
{
    JobReview *review = element;
    g_ref_string_release(review->key);
    ad_unref(review->job);
    policy_outcome_clear(&review->outcome);
}

/* Sleeps if no list is due. Returns the settings to review by, or NULL once the thread is to end. */
static Settings *take_due_jobs(Periodic *periodic, GArray *reviews, int64_t *now)
{
    Service *service = periodic->service;
    WITH_JOINED_LOCK(service);
    *now = service->now;
    GTreeNode *first = g_tree_node_first(periodic->lists);
    void *second = first != NULL ? g_tree_node_key(first) : NULL;
    double wait =
        first != NULL ? (double)GPOINTER_TO_SIZE(second) - pool_clock_read(service->clock) : INFINITY;
    if (wait > 0 && !periodic->stopping)
        service_sleep(service, &periodic->alarm, steady_clock() + fmin(wait, LONGEST_SLEEP_SECONDS));
    for (int i = 0; wait <= 0 && i < REVIEWS_PER_STEP; i++) {
        g_autoptr(GRefString) key = g_queue_pop_head(g_tree_node_value(first));
        if (key == NULL) {
            g_tree_remove(periodic->lists, second);
            break;
        }
        if (g_hash_table_lookup(periodic->seconds, key) != second)
            continue;
        g_hash_table_remove(periodic->seconds, key);
        const Ad *job = store_get(service->store, STORE_JOBS, key);
        if (job == NULL)
            continue;
        const Claim *claim = status_holds_slot(job_status(job)) ? claims_of_job(service->claims, key) : NULL;
        JobReview review = {g_steal_pointer(&key), ad_ref(job), .may_vacate = claim_may_be_vacated(claim)};
        g_array_append_val(reviews, review);
    }
    return periodic->stopping ? NULL : settings_ref(service->settings);
}

/* A job that has changed meanwhile, or all after a reconfiguration, has another review coming. */
static void carry_out(Periodic *periodic, const GArray *reviews, const Settings *settings)
{
    Service *service = periodic->service;
    WITH_LOCK(service);
    for (guint i = 0; i < reviews->len && settings == service->settings; i++) {
        const JobReview *review = &g_array_index(reviews, JobReview, i);
        if (store_get(service->store, STORE_JOBS, review->key) != review->job)
            continue;
        /* A job may retire for long with its ad unchanged, and its other expressions still apply. */
        if (review->outcome.action == POLICY_VACATE)
            plan_review(periodic, review->key, AT_ONCE);
        else if (review->again != 0)
            plan_review(periodic, review->key, review->again);
        job_follow_policy(service, review->job, &review->outcome);
    }
    /* The rollback plans the same reviews again, and the disk needs time. */
    if (store_is_changed(service->store) && !service_commit(service, COMMIT_SYNCED, NULL))
        for (double until = steady_clock() + RETRY_SECONDS; !periodic->stopping && steady_clock() < until;)
            service_sleep(service, &periodic->alarm, until);
}

static bool take_step(Periodic *periodic)
{
    g_autoptr(GArray) reviews = g_array_new(FALSE, FALSE, sizeof(JobReview));
    g_array_set_clear_func(reviews, clear_review);
    int64_t now = 0;
    g_autoptr(Settings) settings = take_due_jobs(periodic, reviews, &now);
    if (settings == NULL)
        return false;
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, config_user_maps(settings->config));
    evaluator_seed(evaluator, g_random_int());
    bool acts = false, plans = false;
    for (guint i = 0; i < reviews->len; i++) {
        JobReview *review = &g_array_index(reviews, JobReview, i);
        review->outcome = job_policy_review(settings->job_policy, evaluator, review->job, review->may_vacate,
                                            now, &review->again);
        acts |= review->outcome.action != POLICY_NOTHING;
        plans |= review->again != 0;
        evaluator_reset(evaluator);
    }
    /* No job is changed while a bulk change has yet to reach it. */
    g_autoptr(BulkService) turn G_GNUC_UNUSED = acts ? bulk_begin(periodic->service) : NULL;
    if (acts || plans)
        carry_out(periodic, reviews, settings);
    return true;
}

static void *run_thread(void *periodic)
{
    while (take_step(periodic))
        continue;
    return NULL;
}

void periodic_start(Periodic *periodic)
{
    int failure = pthread_create(&periodic->thread, NULL, run_thread, periodic);
    if (failure != 0)
        g_error("cannot start a thread: %s", g_strerror(failure));
    periodic->running = true;
}
