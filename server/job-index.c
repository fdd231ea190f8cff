/* Data. A tree of the clusters, each with an array of its jobs by ProcId, which the server hands out densely.
 * A tree of the users, each with a tree of the clusters in which they have jobs. An administrator can give
 * the jobs of one cluster to several users.
 *
 * What holds. A cluster or a user is there exactly while it has a job. The counts of the index, of a cluster
 * and of a user are those of their jobs.
 *
 * Cost. A put takes time logarithmic in the clusters and the users. */
#include "server/job-index.h"

#include "classad/invariant.h"
#include "server/queue.h"

enum {
    /* Passing over this many places in a cluster costs as much as handing out one job. */
    PLACES_PER_JOB = 32
};

typedef struct {
    const Ad *job; /* or NULL */
    JobStatus status;
    struct DriverEntry *entry;
} Place;

typedef struct {
    int64_t id;
    int64_t proc_limit;
    JobTally counts;
    uint32_t of_dags;
    int64_t place_count;
    Place *places;
} Cluster;

typedef struct {
    char *owner, *user; /* in the letter case of one of the jobs */
    JobTally counts;
    GTree *clusters; /* a Cluster, to the number of the user's jobs in it */
} UserJobs;

struct JobIndex {
    GTree *clusters, *users; /* sets */
    JobTally counts;
    GHashTable *cooling; /* an idle job that has a JobCoolDownExpiration, to that time */
};

static int compare_clusters(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    int64_t first = ((const Cluster *)a)->id, second = ((const Cluster *)b)->id;
    return (first > second) - (first < second);
}

static int compare_users(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    const UserJobs *first = a, *second = b;
    return g_ascii_strcasecmp(first->owner, second->owner) ?: g_ascii_strcasecmp(first->user, second->user);
}

static void cluster_free(void *cluster)
{
    g_free(((Cluster *)cluster)->places);
    g_free(cluster);
}

static void user_free(void *data)
{
    UserJobs *user = data;
    g_free(user->owner);
    g_free(user->user);
    g_tree_unref(user->clusters);
    g_free(user);
}

JobIndex *job_index_new(void)
{
    JobIndex *index = g_new(JobIndex, 1);
    *index = (JobIndex){.clusters = g_tree_new_full(compare_clusters, NULL, cluster_free, NULL),
                        .users = g_tree_new_full(compare_users, NULL, user_free, NULL),
                        .cooling = g_hash_table_new(NULL, NULL)};
    return index;
}

void job_index_free(JobIndex *index)
{
    g_tree_unref(index->users);
    g_tree_unref(index->clusters);
    g_hash_table_unref(index->cooling);
    g_free(index);
}

static Cluster *find_cluster(const JobIndex *index, int64_t id)
{
    return g_tree_lookup(index->clusters, &(Cluster){.id = id});
}

/* Adds the cluster, and a place for the job, if need be. */
static Cluster *cluster_for(JobIndex *index, JobId id)
{
    Cluster *cluster = find_cluster(index, id.cluster);
    if (cluster == NULL) {
        cluster = g_memdup2(&(Cluster){.id = id.cluster}, sizeof(Cluster));
        g_tree_insert(index->clusters, cluster, cluster);
    }
    cluster->proc_limit = MAX(cluster->proc_limit, id.proc + 1);
    if (id.proc >= cluster->place_count) {
        int64_t count = MAX(id.proc + 1, cluster->place_count + cluster->place_count / 2);
        cluster->places = g_renew(Place, cluster->places, count);
        memset(cluster->places + cluster->place_count, 0, (count - cluster->place_count) * sizeof(Place));
        cluster->place_count = count;
    }
    return cluster;
}

static UserJobs *user_for(JobIndex *index, const Ad *job)
{
    UserJobs names = {.owner = (char *)job_owner(job), .user = (char *)literal_text(job, NAME("User"))};
    UserJobs *user = g_tree_lookup(index->users, &names);
    if (user == NULL) {
        user = g_new(UserJobs, 1);
        *user = (UserJobs){.owner = g_strdup(names.owner),
                           .user = g_strdup(names.user),
                           .clusters = g_tree_new_with_data(compare_clusters, NULL)};
        g_tree_insert(index->users, user, user);
    }
    return user;
}

static uint32_t jobs_in_cluster(const UserJobs *user, const Cluster *cluster)
{
    return GPOINTER_TO_UINT(g_tree_lookup(user->clusters, cluster));
}

static void count_in_cluster(UserJobs *user, Cluster *cluster, int step)
{
    uint32_t jobs = jobs_in_cluster(user, cluster) + step;
    if (jobs > 0)
        g_tree_insert(user->clusters, cluster, GUINT_TO_POINTER(jobs));
    else
        g_tree_remove(user->clusters, cluster);
}

static JobStatus counted_status(const Ad *job)
{
    return MIN(job_status(job), JOB_SUSPENDED);
}

static UserJobs *count_job(JobIndex *index, Cluster *cluster, const Ad *job, int step)
{
    JobStatus status = counted_status(job);
    UserJobs *user = user_for(index, job);
    index->counts.in_status[status] += step;
    cluster->counts.in_status[status] += step;
    user->counts.in_status[status] += step;
    cluster->of_dags += job_may_be_of_dag(job) ? step : 0;
    int64_t expiration = status == JOB_IDLE ? literal_integer(job, NAME("JobCoolDownExpiration")) : 0;
    if (expiration > 0 && step > 0)
        g_hash_table_insert(index->cooling, (void *)job, GSIZE_TO_POINTER(expiration));
    else if (expiration > 0)
        g_hash_table_remove(index->cooling, job);
    return user;
}

void job_index_put(JobIndex *index, const Ad *before, const Ad *after)
{
    JobId id = job_id(after != NULL ? after : before);
    Cluster *cluster = cluster_for(index, id);
    Place *place = &cluster->places[id.proc];
    INVARIANT(place->job == before);
    place->job = after;
    place->status = after != NULL ? counted_status(after) : 0;
    UserJobs *gainer = after != NULL ? count_job(index, cluster, after, 1) : NULL;
    UserJobs *loser = before != NULL ? count_job(index, cluster, before, -1) : NULL;
    if (gainer == loser)
        return;
    if (gainer != NULL)
        count_in_cluster(gainer, cluster, 1);
    if (loser != NULL)
        count_in_cluster(loser, cluster, -1);
    if (loser != NULL && tally_jobs(&loser->counts) == 0)
        g_tree_remove(index->users, loser);
    if (tally_jobs(&cluster->counts) == 0)
        g_tree_remove(index->clusters, cluster);
}

struct DriverEntry **job_index_driver_entry(JobIndex *index, JobId id)
{
    return &cluster_for(index, id)->places[id.proc].entry;
}

size_t job_index_count_in_status(const JobIndex *index, JobStatus status)
{
    return index->counts.in_status[status];
}

int64_t job_index_proc_limit(const JobIndex *index, int64_t cluster)
{
    const Cluster *found = find_cluster(index, cluster);
    return found != NULL ? found->proc_limit : 0;
}

void job_index_note_used(JobIndex *index, JobId id)
{
    Cluster *cluster = find_cluster(index, id.cluster);
    if (cluster != NULL)
        cluster->proc_limit = MAX(cluster->proc_limit, id.proc + 1);
}

/* Of UserJobs, borrowed. */
static GPtrArray *named_users(const JobIndex *index, const JobScope *scope)
{
    GPtrArray *users = g_ptr_array_new();
    if (scope->names_all || g_tree_nnodes(scope->owners) + g_tree_nnodes(scope->users) == 0)
        return users;
    for (GTreeNode *node = g_tree_node_first(index->users); node != NULL; node = g_tree_node_next(node)) {
        UserJobs *user = g_tree_node_key(node);
        if (g_tree_lookup(scope->owners, user->owner) || g_tree_lookup(scope->users, user->user))
            g_ptr_array_add(users, user);
    }
    return users;
}

static bool has_status(const JobScope *scope, size_t status)
{
    return scope->statuses >> status & 1;
}

static JobTally in_scope(const JobScope *scope, JobTally counts)
{
    for (size_t status = 0; status < JOB_STATUS_COUNT; status++)
        counts.in_status[status] *= has_status(scope, status);
    return counts;
}

bool job_index_count(const JobIndex *index, const JobScope *scope, JobTally *totals)
{
    if (!scope->is_exact || (!scope->names_all && scope->ids->len > 0))
        return false;
    g_autoptr(GPtrArray) users = named_users(index, scope);
    JobTally counts = scope->names_all ? index->counts : (JobTally){0};
    for (guint i = 0; i < users->len; i++)
        tally_add(&counts, &((const UserJobs *)users->pdata[i])->counts);
    counts = in_scope(scope, counts);
    tally_add(totals, &counts);
    return true;
}

/* One call of job_index_walk(). */
typedef struct {
    const JobIndex *index;
    const JobScope *scope;
    const GPtrArray *users;
    JobId next;
    int64_t effort; /* what is left, in places */
    GPtrArray *jobs;
    GArray *tallies;
} Stride;

/* The first of the scope's ids that is not before this one; NULL if there is none. */
static const JobId *id_from(const JobScope *scope, JobId id)
{
    guint low = 0;
    for (guint high = scope->ids->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (job_id_compare(&g_array_index(scope->ids, JobId, middle), &id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < scope->ids->len ? &g_array_index(scope->ids, JobId, low) : NULL;
}

static void lower_to_first(int64_t *least, GTree *clusters, int64_t from)
{
    GTreeNode *node = g_tree_lower_bound(clusters, &(Cluster){.id = from});
    if (node != NULL)
        *least = MIN(*least, ((const Cluster *)g_tree_node_key(node))->id);
}

/* The next cluster that the scope names, which need not be in the queue; INT64_MAX if there is none. */
static int64_t next_cluster(const Stride *stride)
{
    const JobId *named = id_from(stride->scope, (JobId){stride->next.cluster, -1});
    int64_t least = named != NULL ? named->cluster : INT64_MAX;
    if (stride->scope->names_all)
        lower_to_first(&least, stride->index->clusters, stride->next.cluster);
    for (guint i = 0; i < stride->users->len; i++)
        lower_to_first(&least, ((const UserJobs *)stride->users->pdata[i])->clusters, stride->next.cluster);
    return least;
}

/* How many of the cluster's jobs the scope names other than one by one. */
static uint32_t jobs_named_together(const Stride *stride, const Cluster *cluster)
{
    const JobId *named = id_from(stride->scope, (JobId){cluster->id, -1});
    if (stride->scope->names_all || (named != NULL && named->cluster == cluster->id && named->proc < 0))
        return tally_jobs(&cluster->counts);
    uint32_t jobs = 0;
    for (guint i = 0; i < stride->users->len; i++)
        jobs += jobs_in_cluster(stride->users->pdata[i], cluster);
    return jobs;
}

static void hand_out(Stride *stride, const Ad *job, JobTally tally)
{
    g_ptr_array_add(stride->jobs, (void *)ad_ref(job));
    if (stride->tallies != NULL)
        g_array_append_val(stride->tallies, tally);
    stride->effort -= PLACES_PER_JOB;
}

static void hand_out_whole(Stride *stride, const Cluster *cluster)
{
    int64_t first = 0;
    JobTally tally = cluster->counts;
    for (tally.last_proc = cluster->place_count - 1; cluster->places[tally.last_proc].job == NULL;)
        tally.last_proc--;
    while (cluster->places[first].job == NULL)
        first++;
    hand_out(stride, cluster->places[first].job, tally);
}

/* False if the effort runs out within the cluster. */
static bool walk_cluster(Stride *stride, const Cluster *cluster)
{
    const JobScope *scope = stride->scope;
    JobTally wanted = in_scope(scope, cluster->counts);
    if (tally_jobs(&wanted) == 0)
        return true;
    uint32_t together = jobs_named_together(stride, cluster), all = tally_jobs(&cluster->counts);
    if (stride->tallies != NULL && scope->is_exact && stride->next.proc == 0 && cluster->of_dags == 0 &&
        together == all && tally_jobs(&wanted) == all) {
        hand_out_whole(stride, cluster);
        return true;
    }
    for (int64_t *proc = &stride->next.proc; stride->effort > 0; ++*proc, stride->effort--) {
        if (together == 0) {
            const JobId *named = id_from(scope, stride->next);
            *proc = named != NULL && named->cluster == cluster->id ? named->proc : INT64_MAX;
        }
        if (*proc >= cluster->place_count)
            return true;
        const Place *place = &cluster->places[*proc];
        if (place->job != NULL && has_status(scope, place->status))
            hand_out(stride, place->job, tally_of_job(*proc, place->status));
    }
    return false;
}

void job_index_walk(const JobIndex *index, JobWalk *walk, size_t most, GPtrArray *jobs, GArray *tallies)
{
    g_autoptr(GPtrArray) users = named_users(index, walk->scope);
    Stride stride = {index, walk->scope, users, walk->next, (int64_t)most * PLACES_PER_JOB, jobs, tallies};
    while (stride.effort > 0) {
        int64_t id = next_cluster(&stride);
        walk->is_over = id == INT64_MAX;
        if (walk->is_over)
            break;
        if (id != stride.next.cluster)
            stride.next = (JobId){id, 0};
        const Cluster *cluster = find_cluster(index, id);
        if (cluster == NULL || walk_cluster(&stride, cluster))
            stride.next = (JobId){id + 1, 0};
        stride.effort -= (int64_t)PLACES_PER_JOB * (1 + users->len);
    }
    walk->next = stride.next;
}

void job_index_cooling_down(const JobIndex *index, int64_t now, GPtrArray *jobs)
{
    GHashTableIter iter;
    void *job, *expiration;
    for (g_hash_table_iter_init(&iter, index->cooling); g_hash_table_iter_next(&iter, &job, &expiration);)
        if ((int64_t)GPOINTER_TO_SIZE(expiration) > now)
            g_ptr_array_add(jobs, (void *)ad_ref(job));
}

/* The jobs after the id, or with a step of -1 those before it, starting in the node's cluster. */
static void add_neighbours(GTreeNode *node, JobId id, int step, guint count, GPtrArray *jobs)
{
    GTreeNode *(*following)(GTreeNode *) = step > 0 ? g_tree_node_next : g_tree_node_previous;
    for (guint end = jobs->len + count; node != NULL && jobs->len < end; node = following(node)) {
        const Cluster *cluster = g_tree_node_key(node);
        for (int64_t proc = step > 0 ? 0 : cluster->place_count - 1;
             proc >= 0 && proc < cluster->place_count && jobs->len < end; proc += step)
            if (cluster->places[proc].job != NULL && job_id_compare(&(JobId){cluster->id, proc}, &id) == step)
                g_ptr_array_add(jobs, (void *)ad_ref(cluster->places[proc].job));
    }
}

void job_index_around(const JobIndex *index, JobId id, guint reach, GPtrArray *jobs)
{
    GTreeNode *next = g_tree_lower_bound(index->clusters, &(Cluster){.id = id.cluster});
    add_neighbours(next, id, 1, reach, jobs);
    add_neighbours(next != NULL ? next : g_tree_node_last(index->clusters), id, -1, reach, jobs);
}

void job_index_users(const JobIndex *index, GPtrArray *ads)
{
    for (GTreeNode *node = g_tree_node_first(index->users); node != NULL; node = g_tree_node_next(node)) {
        const UserJobs *user = g_tree_node_key(node);
        AdBuilder *names = ad_builder_new(NULL);
        ad_builder_set_string(names, NAME("Owner"), user->owner);
        ad_builder_set_string(names, NAME("User"), user->user);
        g_ptr_array_add(ads, (void *)ad_builder_end(names));
    }
}
