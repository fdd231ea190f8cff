/* A list's jobs in the pool are those last fetched, less those matched since. */
#include "htcondor/schedd.h"

#include "classad/job-status.h"
#include "config/htcondor-version.h"
#include "htcondor/for-each.h"
#include "negotiator/driver/pool-clock.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_PAUSE_SECONDS = 1,
    PAUSE_GROWTH = 4,
    /* An empty list is no longer fetched once its pause has grown to this. */
    EMPTY_PAUSE_SECONDS = 16,
    /* Before 24.11, a schedd answers with the whole ad of every match. */
    MAX_WHOLE_CLAIMS = 1000,
};

Schedd *schedd_new(ScheddsShared *shared, const char *address)
{
    Schedd *schedd = g_new(Schedd, 1);
    *schedd = (Schedd){
        shared,
        g_strdup(address),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)request_list_free),
        .arrivals_at = steady_clock(),
        .claims = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        .wants_running = true,
        .running = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)ad_unref),
    };
    return schedd;
}

const Ad *schedd_any_submitter(const Schedd *schedd)
{
    const RequestList *list = NULL;
    FOR_EACH(schedd->lists, list)
        if (!submitter_is_dedicated(list->submitter))
            break;
    return list != NULL ? list->submitter : NULL;
}

/* All the submitters of a schedd have one domain. */
static char *submitter_of_job(Evaluator *evaluator, const Ad *job, const Ad *sibling)
{
    g_autofree char *account = job_account(evaluator, job);
    return g_strconcat(account, strrchr(literal_text(sibling, NAME("Name")), '@'), NULL);
}

void schedd_set_running(Schedd *schedd, const GPtrArray *jobs, const Ad *sibling)
{
    ScheddsShared *shared = schedd->shared;
    g_autoptr(Evaluator) evaluator = evaluator_new(time(NULL));
    g_autoptr(GHashTable) old = schedd->running;
    schedd->running = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)ad_unref);
    for (guint i = 0; jobs != NULL && i < jobs->len; i++) {
        const Ad *listed = jobs->pdata[i];
        g_autofree char *submitter = submitter_of_job(evaluator, listed, sibling);
        AdBuilder *builder = ad_builder_new(listed);
        ad_builder_set_string(builder, NAME("HaggleSubmitter"), submitter);
        ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_RUNNING));
        const Ad *job = ad_builder_end(builder);
        char *key = g_strconcat(schedd->address, literal_text(job, NAME("GlobalJobId")), NULL);
        const Ad *before = g_hash_table_lookup(old, key);
        if (before == NULL || !ad_equal(before, job)) {
            driver_put(shared->driver, ENTRY_JOB, key, job, NULL);
            shared->changed = true;
        }
        g_hash_table_remove(old, key);
        g_hash_table_insert(schedd->running, key, (gpointer)job);
    }
    GHashTableIter iter;
    const char *key;
    for (g_hash_table_iter_init(&iter, old); g_hash_table_iter_next(&iter, (gpointer *)&key, NULL);) {
        driver_put(shared->driver, ENTRY_JOB, key, NULL, NULL);
        shared->changed = true;
    }
}

void schedd_free(Schedd *schedd)
{
    g_assert(!schedd->busy && g_hash_table_size(schedd->lists) == 0);
    schedd_set_running(schedd, NULL, NULL);
    g_free(schedd->address);
    g_clear_pointer(&schedd->stream, cedar_stream_free);
    g_clear_pointer(&schedd->stream_setup, setup_unref);
    g_hash_table_unref(schedd->lists);
    g_hash_table_unref(schedd->claims);
    g_hash_table_unref(schedd->running);
    g_free(schedd);
}

const char *schedd_name(const Schedd *schedd)
{
    const Ad *submitter = schedd_any_submitter(schedd);
    return submitter != NULL ? literal_text(submitter, NAME("ScheddName")) : "";
}

static bool has_version(const Schedd *schedd, unsigned major, unsigned minor)
{
    const Ad *submitter = schedd_any_submitter(schedd);
    return submitter != NULL &&
           htcondor_version_is_since(literal_text(submitter, NAME("CondorVersion")), major, minor);
}

bool schedd_takes_queries(const Schedd *schedd)
{
    return has_version(schedd, 23, 0) && steady_clock() >= schedd->query_at;
}

bool schedd_can_list_claims(const Schedd *schedd)
{
    return schedd_takes_queries(schedd) && !schedd->failed && !schedd->overdue &&
           (has_version(schedd, 24, 11) ||
            (schedd->figures.known && schedd->figures.running <= MAX_WHOLE_CLAIMS));
}

static int64_t idle_jobs(const Ad *submitter)
{
    return CLAMP(literal_integer(submitter, NAME("IdleJobs")), 0, MAX_SCHEDD_JOBS);
}

/* A schedd that flocks here says with IdleJobs whether it wants this pool. Any other's is only late. */
static bool is_at_home(const Ad *submitter)
{
    return *literal_text(submitter, NAME("SubmitterTag")) == '\0' &&
           ad_lookup(submitter, NAME("CondorVersion"));
}

bool request_list_may_negotiate(const RequestList *list)
{
    return !submitter_is_skipped(list->submitter) &&
           (is_at_home(list->submitter) || idle_jobs(list->submitter) > 0);
}

void request_list_doubt(RequestList *list, FetchCause cause)
{
    if (!request_list_may_negotiate(list))
        return;
    list->fetch = MAX(list->fetch, cause);
    list->pause = FIRST_PAUSE_SECONDS;
    list->due = MIN(list->due, steady_clock() + FIRST_PAUSE_SECONDS);
}

static bool has_work(const RequestList *list)
{
    return list->requests->len > 0 || list->fetch != FETCH_NONE || isfinite(list->due);
}

static void empty_list(const Schedd *schedd, RequestList *list)
{
    ScheddsShared *shared = schedd->shared;
    shared->changed |= request_list_update(list, shared->driver, NULL, false);
    if (list->answers != NULL)
        g_ptr_array_add(shared->answered, g_steal_pointer(&list->answers));
}

static RequestList *add_list(Schedd *schedd, const Ad *submitter, bool advertised)
{
    RequestList *list = request_list_new(submitter, advertised, steady_clock());
    list->due = INFINITY;
    list->expected_jobs = (uint32_t)idle_jobs(submitter);
    g_hash_table_insert(schedd->lists, g_strdup(request_list_submitter(list)), list);
    if (list->expected_jobs > 0)
        request_list_doubt(list, FETCH_AWAITED);
    return list;
}

void schedd_put_submitter(Schedd *schedd, const Ad *submitter)
{
    RequestList *list = g_hash_table_lookup(schedd->lists, literal_text(submitter, NAME("Name")))
                            ?: add_list(schedd, submitter, true);
    g_autoptr(ConstAd) before = list->submitter;
    bool could_negotiate = request_list_may_negotiate(list);
    list->submitter = ad_ref(submitter);
    list->is_listed = list->advertised = true;
    int64_t idle = idle_jobs(submitter);
    if (!request_list_may_negotiate(list)) {
        empty_list(schedd, list);
        list->fetch = FETCH_NONE;
        list->due = INFINITY;
    } else if (idle != idle_jobs(before) || !could_negotiate) {
        request_list_doubt(list, idle > list->expected_jobs || !could_negotiate ? FETCH_NEWS : FETCH_ROUTINE);
        list->expected_jobs = (uint32_t)idle;
    }
}

/* Only the collector can tell whether a submitter meets NEGOTIATOR_SUBMITTER_CONSTRAINT. */
static bool may_go_unadvertised(const Schedd *schedd, const Ad *submitter)
{
    return schedd->shared->setup->submitter_constraint == NULL && is_at_home(submitter) &&
           !submitter_is_dedicated(submitter) &&
           literal_number(submitter, NAME("ScheddsAreSubmitters")) == 0 && !schedd->failed &&
           schedd_takes_queries(schedd);
}

void schedd_drop_unlisted(Schedd *schedd)
{
    RequestList *list;
    FOR_EACH(schedd->lists, list) {
        bool stays = list->is_listed || (has_work(list) && may_go_unadvertised(schedd, list->submitter));
        list->is_listed = false;
        if (!stays) {
            empty_list(schedd, list);
            g_hash_table_iter_remove(iter);
        }
    }
}

void schedd_set_aside(Schedd *schedd)
{
    RequestList *list;
    FOR_EACH(schedd->lists, list) {
        if (list->requests->len > 0 || list->fetch == FETCH_AWAITED)
            list->fetch = FETCH_NEWS;
        empty_list(schedd, list);
    }
}

static void take_requests(const Schedd *schedd, RequestList *list, const GArray *requests)
{
    ScheddsShared *shared = schedd->shared;
    shared->changed |= request_list_update(list, shared->driver, requests, shared->in_order);
    list->fetch = FETCH_NONE;
    list->fetched_at = steady_clock();
    bool is_over = requests->len == 0 && list->pause >= EMPTY_PAUSE_SECONDS &&
                   !(list->advertised && idle_jobs(list->submitter) > 0);
    list->due = is_over ? INFINITY : steady_clock() + MIN(list->pause, shared->setup->interval);
    list->pause = MIN(MAX(list->pause, FIRST_PAUSE_SECONDS) * PAUSE_GROWTH, LONGEST_PAUSE_SECONDS * 1000.0);
}

static bool is_spent(const RequestList *list)
{
    for (guint i = 0; i < list->requests->len; i++)
        if (((const JobRequest *)list->requests->pdata[i])->entries->len == 0)
            return true;
    return false;
}

void schedd_take_negotiation(const Schedd *schedd, const NegotiateCall *negotiation, bool is_current)
{
    RequestList *list =
        g_hash_table_lookup(schedd->lists, literal_text(negotiation->submitter, NAME("Name")));
    if (list == NULL || !request_list_may_negotiate(list))
        return;
    /* Requests from before the matches that wait to be sent would count their jobs again. */
    if (negotiation->requests != NULL && is_current &&
        (list->answers == NULL || list->answers->matches->len == 0)) {
        take_requests(schedd, list, negotiation->requests);
        return;
    }
    const GPtrArray *matches = negotiation->matches;
    guint sent = 0;
    for (guint i = 0; i < matches->len; i++)
        sent += ((const MatchAnswer *)matches->pdata[i])->sent;
    if (matches->len == 0)
        return;
    bool may_have_more = submitter_may_be_curbed(list->submitter) && is_spent(list);
    request_list_doubt(list, sent < matches->len || may_have_more ? FETCH_NEWS : FETCH_NONE);
    if (sent < matches->len)
        request_list_drop_unsent(list, schedd->shared->driver, matches);
    list->not_before = sent == 0 ? steady_clock() + FIRST_PAUSE_SECONDS : 0;
}

void schedd_take_arrivals(Schedd *schedd, const GPtrArray *jobs, const Ad *sibling)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(time(NULL));
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < jobs->len; i++) {
        char *name = submitter_of_job(evaluator, jobs->pdata[i], sibling);
        g_hash_table_insert(counts, name,
                            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, name)) + 1));
    }
    GHashTableIter iter;
    gpointer name, count;
    for (g_hash_table_iter_init(&iter, counts); g_hash_table_iter_next(&iter, &name, &count);) {
        RequestList *list = g_hash_table_lookup(schedd->lists, name);
        if (list == NULL && *(char *)name != '@' && may_go_unadvertised(schedd, sibling)) {
            AdBuilder *builder = ad_builder_new(sibling);
            ad_builder_set_string(builder, NAME("Name"), name);
            ad_builder_set(builder, NAME("IdleJobs"), value_integer(0));
            /* An expression is the schedd's rule for all its submitters. */
            if (literal_number(sibling, NAME("SkipMatchmaking")) != 0)
                ad_builder_remove(builder, NAME("SkipMatchmaking"));
            g_autoptr(ConstAd) submitter = ad_builder_end(builder);
            list = add_list(schedd, submitter, false);
        }
        if (list != NULL) {
            request_list_doubt(list, FETCH_NEWS);
            list->expected_jobs = MAX(list->expected_jobs, GPOINTER_TO_UINT(count));
        }
    }
    /* A schedd that had no room for a submitter's jobs may have some now that others have ended. */
    RequestList *list;
    FOR_EACH(schedd->lists, list)
        if (jobs->len >= MAX_ARRIVALS || (list->requests->len == 0 && idle_jobs(list->submitter) > 0))
            list->fetch = request_list_may_negotiate(list) ? MAX(list->fetch, FETCH_ROUTINE) : FETCH_NONE;
}
