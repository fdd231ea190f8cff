#include "worker/link.h"

#include "classad/literal.h"
#include "worker/claim-table.h"
#include "worker/lease.h"
#include "worker/log-writer.h"
#include "worker/machine.h"
#include "worker/system.h"
#include "worker/users.h"

#include <math.h>

enum {
    CALL_TIMEOUT_SECONDS = 20,
    PROGRESS_SECONDS = 5,
    /* Jobs that begin together are reported together. */
    BEGINNINGS_MILLISECONDS = 20,
    RENEWALS_PER_LIFETIME = 5,
};
static const double FIRST_RETRY_SECONDS = 0.05;
static const double LONGEST_RETRY_SECONDS = 1;

struct Link {
    const char *home;
    const Ad *machine;
    double update_interval;
    bool follows_domain; /* of the pool */
    bool hosts_server;
    Lease *lease;
    ClaimTable *table;
    GHashTable *refused; /* users whom the worker cannot become */
    UnseenPaths *unseen;
    LogWriter *logs; /* NULL while there is no connection */
    GMainLoop *loop;

    Client *calls, *stream; /* both NULL while there is no connection */
    guint stream_watch, settler, progress_timer, beginnings_timer;
    guint timer;          /* the next advertisement, or the next try to connect */
    double retry_seconds; /* 0 unless the connection is broken */
    bool stopping;
    GError *refusal;
};

static gboolean on_timer(void *data);

static void set_timer(Link *link, double seconds)
{
    g_clear_handle_id(&link->timer, g_source_remove);
    link->timer = g_timeout_add((guint)ceil(seconds * 1000), on_timer, link);
}

static bool call(Link *link, const ProtobufCMessage *request, GError **error)
{
    g_autoptr(Haggle__Reply) reply = client_call(link->calls, request, error);
    return reply != NULL;
}

static gboolean can_become_now(void *user, void *value G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return user_find(user) != NULL;
}

/* Jobs get their domain from the server's configuration. Nobody has said that this machine has its files. */
static bool follow_domain(Link *link, GError **error)
{
    Haggle__GetConfiguration request = HAGGLE__GET_CONFIGURATION__INIT;
    g_autoptr(Haggle__Reply) reply = client_call(link->calls, &request.base, error);
    if (reply == NULL)
        return false;
    g_autoptr(Config) config = config_new();
    g_autofree char *domain = NULL;
    if (config_read_text(config, "the pool's configuration", reply->text, NULL) &&
        config_get_string(config, "FILESYSTEM_DOMAIN", &domain, NULL) && domain != NULL) {
        g_autoptr(ConstAd) before = link->machine;
        AdBuilder *machine = ad_builder_new(before);
        ad_builder_set_string(machine, NAME("FileSystemDomain"), domain);
        ad_builder_set(machine, NAME("ChecksIwdOrigin"), value_boolean(true));
        link->machine = ad_builder_end(machine);
    }
    return true;
}

static bool advertise(Link *link, GError **error)
{
    if (link->follows_domain && !follow_domain(link, error))
        return false;
    g_hash_table_foreach_remove(link->refused, can_become_now, NULL);
    g_autoptr(GList) refused = g_hash_table_get_keys(link->refused);
    double next_try = unseen_next_try(link->unseen);
    g_autoptr(ConstAd) offer = machine_offer(link->machine, refused, link->unseen, link->stopping);
    g_autoptr(Haggle__AdList) ads = ad_list_pack(&offer, 1);
    Haggle__Advertise request = HAGGLE__ADVERTISE__INIT;
    request.ads = ads;
    request.confirms_stops = true;
    double sent = system_clock();
    g_autoptr(Haggle__Reply) reply = client_call(link->calls, &request.base, error);
    if (reply == NULL)
        return false;
    if (link->logs != NULL && !log_writer_suits(link->logs, link->machine, link->hosts_server))
        g_clear_pointer(&link->logs, log_writer_free);
    if (link->logs == NULL)
        link->logs = log_writer_new(link->home, link->machine, link->hosts_server);
    lease_renew(link->lease, sent, reply->lifetime);
    set_timer(link, fmin(fmin(link->update_interval, next_try), reply->lifetime / RENEWALS_PER_LIFETIME));
    return true;
}

static bool give_back(Link *link, guint64 claim, const char *reason, GError **error)
{
    Haggle__Finish request = HAGGLE__FINISH__INIT;
    request.claim = claim;
    request.reason = (char *)reason;
    request.blameless = request.never_began = true;
    request.outcome = HAGGLE__FINISH__OUTCOME__STOPPED;
    return call(link, &request.base, error);
}

/* A directory may know users whom it does not list, so root learns of a stranger only from a match. */
static bool refuse_user(Link *link, const char *user, GError **error)
{
    if (!g_hash_table_add(link->refused, g_strdup(user)))
        return true;
    g_warning("taking no jobs of %s, who has no account that this worker can use", user);
    return advertise(link, error);
}

/* A failure that may be this machine's alone sends the job to another, if there is one that might do. */
static bool report_failure(Link *link, const ClaimEnd *end, GError **error)
{
    ClaimNotes notes = claim_file_read_notes(end->file);
    bool stands = !notes.may_start_elsewhere;
    if (!stands && *notes.unseen != '\0' &&
        !unseen_everywhere(link->calls, link->machine, link->hosts_server, notes.owner, notes.unseen, &stands,
                           error))
        return false;
    if (stands)
        return call(link, &end->finish->base, error);
    g_warning("leaving a job of %s, and those like it, to other machines: %s", notes.owner,
              end->finish->reason);
    unseen_add(link->unseen, notes.owner, notes.unseen);
    return advertise(link, error) && give_back(link, end->finish->claim, end->finish->reason, error);
}

static bool finish_all(Link *link, const GPtrArray *finishes, GError **error)
{
    Haggle__FinishMany request = HAGGLE__FINISH_MANY__INIT;
    request.ends = (Haggle__Finish **)finishes->pdata;
    request.n_ends = finishes->len;
    g_autoptr(GError) failure = NULL;
    if (request.n_ends == 0 || call(link, &request.base, &failure))
        return true;
    /* A server of the first release knows only Finish. */
    bool sent = g_error_matches(failure, POOL_ERROR, HAGGLE__REPLY__STATUS__INVALID);
    if (!sent)
        g_propagate_error(error, g_steal_pointer(&failure));
    for (size_t i = 0; sent && i < request.n_ends; i++)
        sent = call(link, &request.ends[i]->base, error);
    return sent;
}

static bool report_ends(const ClaimEnd *ends, size_t count, void *link, GError **error)
{
    g_autoptr(GPtrArray) plain = g_ptr_array_new();
    for (const ClaimEnd *end = ends; end < ends + count; end++) {
        if (end->finish->outcome != HAGGLE__FINISH__OUTCOME__FAILED)
            g_ptr_array_add(plain, end->finish);
        else if (!report_failure(link, end, error))
            return false;
    }
    return finish_all(link, plain, error);
}

/* Only the starter unpacks the ads. */
static char *job_text(const Haggle__Claim *claim, const char *name)
{
    return claim->ads != NULL && claim->ads->n_ads == 2 ? ad_list_peek_text(claim->ads, 1, name) : NULL;
}

static bool take_claim(Link *link, const Haggle__Claim *claim, GError **error)
{
    g_autofree char *job = job_text(claim, "GlobalJobId");
    if (claim_table_update(link->table, claim, job) || claim->state == HAGGLE__CLAIM__STATE__ENDED)
        return true;
    if (claim->state != HAGGLE__CLAIM__STATE__RUN || job == NULL || link->stopping)
        return give_back(link, claim->id, "", error);
    g_autofree char *owner = job_text(claim, "Owner");
    if (user_find(owner) == NULL)
        return refuse_user(link, owner, error) &&
               give_back(link, claim->id, "its user has no account on the machine", error);
    claim_table_start(link->table, claim, job);
    return true;
}

static bool take_claims(Link *link, const Haggle__Reply *reply, GError **error)
{
    for (size_t i = 0; i < reply->n_claims; i++)
        if (!take_claim(link, reply->claims[i], error))
            return false;
    return claim_table_report(link->table, report_ends, error);
}

static void disconnect(Link *link)
{
    g_clear_pointer(&link->logs, log_writer_free);
    g_clear_handle_id(&link->stream_watch, g_source_remove);
    g_clear_handle_id(&link->progress_timer, g_source_remove);
    g_clear_handle_id(&link->beginnings_timer, g_source_remove);
    g_clear_handle_id(&link->timer, g_source_remove);
    g_clear_pointer(&link->calls, client_free);
    g_clear_pointer(&link->stream, client_free);
}

/* Takes the error. Jobs go on meanwhile, for as long as the lease lasts. */
static void handle_break(Link *link, GError *error)
{
    disconnect(link);
    if (g_error_matches(error, POOL_ERROR, HAGGLE__REPLY__STATUS__DENIED) ||
        g_error_matches(error, POOL_ERROR, HAGGLE__REPLY__STATUS__INVALID)) {
        g_clear_error(&link->refusal);
        link->refusal = error;
        link_stop(link);
        return;
    }
    if (link->retry_seconds == 0)
        g_warning("%s%s", error->message, link->stopping ? "" : "; trying again");
    g_error_free(error);
    link->retry_seconds = CLAMP(link->retry_seconds * 1.5, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS);
    /* A server that comes back belongs to the next worker, which reports what this one could not. */
    if (!link->stopping)
        set_timer(link, link->retry_seconds);
}

static gboolean on_claims(GObject *stream G_GNUC_UNUSED, void *data)
{
    Link *link = data;
    GError *error = NULL;
    g_autoptr(Haggle__Reply) reply = client_receive(link->stream, &error);
    if (reply == NULL || !take_claims(link, reply, &error))
        handle_break(link, error);
    return G_SOURCE_CONTINUE;
}

/* A refusal does no harm: an older server knows no Progress, and the job's end tells its memory too. */
static gboolean report_progress(void *data)
{
    Link *link = data;
    g_autoptr(GPtrArray) jobs = claim_table_take_progress(link->table);
    Haggle__Progress request = HAGGLE__PROGRESS__INIT;
    request.jobs = (Haggle__Progress__Job **)jobs->pdata;
    request.n_jobs = jobs->len;
    g_autoptr(GError) error = NULL;
    if (jobs->len > 0 && !call(link, &request.base, &error) && error->domain != POOL_ERROR)
        handle_break(link, g_steal_pointer(&error));
    return G_SOURCE_CONTINUE;
}

static gboolean report_beginnings(void *data)
{
    Link *link = data;
    link->beginnings_timer = 0;
    report_progress(link);
    return G_SOURCE_REMOVE;
}

static void on_beginning(void *data)
{
    Link *link = data;
    if (link->calls != NULL && link->beginnings_timer == 0)
        link->beginnings_timer = g_timeout_add(BEGINNINGS_MILLISECONDS, report_beginnings, link);
}

static Client *dial(const Link *link, GError **error)
{
    Client *client = client_connect(link->home, error);
    if (client != NULL)
        client_set_timeout(client, CALL_TIMEOUT_SECONDS);
    return client;
}

/* Subscribing comes first, so that a second worker of the same name leaves the first one's ad alone. */
static bool connect_to_pool(Link *link, GError **error)
{
    g_autofree char *machine = g_strdup(literal_text(link->machine, NAME("Machine")));
    Haggle__Subscribe request = HAGGLE__SUBSCRIBE__INIT;
    request.machines = &machine;
    request.n_machines = 1;
    link->stream = dial(link, error);
    g_autoptr(Haggle__Reply) reply = link->stream ? client_call(link->stream, &request.base, error) : NULL;
    link->calls = reply != NULL ? dial(link, error) : NULL;
    if (link->calls == NULL || !advertise(link, error))
        return false;
    claim_table_keep_only(link->table, reply->claims, reply->n_claims);
    if (!take_claims(link, reply, error))
        return false;
    /* The stream may be silent for any length of time. */
    client_set_timeout(link->stream, 0);
    g_autoptr(GSource) source = client_create_source(link->stream);
    g_source_set_callback(source, G_SOURCE_FUNC(on_claims), link, NULL);
    link->stream_watch = g_source_attach(source, NULL);
    link->progress_timer = g_timeout_add_seconds(PROGRESS_SECONDS, report_progress, link);
    on_beginning(link);
    link->retry_seconds = 0;
    g_message("offering %s to the pool", machine);
    return true;
}

static gboolean on_timer(void *data)
{
    Link *link = data;
    link->timer = 0;
    GError *error = NULL;
    if (!(link->calls != NULL ? advertise(link, &error) : connect_to_pool(link, &error)))
        handle_break(link, error);
    return G_SOURCE_REMOVE;
}

static void withdraw(Link *link)
{
    char *name = (char *)literal_text(link->machine, NAME("Name"));
    Haggle__Withdraw request = HAGGLE__WITHDRAW__INIT;
    request.names = &name;
    request.n_names = 1;
    /* If this fails, the ad expires. */
    call(link, &request.base, NULL);
}

static void settle(Link *link)
{
    GError *error = NULL;
    if (link->calls != NULL && !claim_table_report(link->table, report_ends, &error))
        handle_break(link, error);
    if (!link->stopping || claim_table_any_alive(link->table))
        return;
    if (link->calls != NULL)
        withdraw(link);
    disconnect(link);
    g_main_loop_quit(link->loop);
}

static gboolean on_ends(void *data)
{
    Link *link = data;
    link->settler = 0;
    settle(link);
    return G_SOURCE_REMOVE;
}

/* The main loop first sees to the other starters that have spoken, so that their ends go in one request. */
static void on_end(void *data)
{
    Link *link = data;
    if (link->settler == 0)
        link->settler = g_idle_add_full(G_PRIORITY_DEFAULT, on_ends, link, NULL);
}

void link_stop(Link *link)
{
    link->stopping = true;
    g_clear_handle_id(&link->timer, g_source_remove);
    claim_table_stop_all(link->table);
    if (link->calls != NULL && !advertise(link, NULL))
        disconnect(link);
    settle(link);
}

void link_configure(Link *link, const WorkerSettings *settings)
{
    ad_unref(link->machine);
    link->machine = ad_ref(settings->machine);
    link->update_interval = settings->update_interval;
    link->follows_domain = !settings->names_domain;
    bool uses_socket = link->home != NULL || g_getenv("HAGGLE_SERVER") == NULL;
    link->hosts_server = settings->beside_server || (link->follows_domain && uses_socket);
    claim_table_set_places(link->table, settings->scratch_base, settings->cgroup);
    g_clear_pointer(&link->unseen, unseen_free);
    link->unseen = unseen_new();
    if (!link->stopping)
        set_timer(link, 0);
}

Link *link_new(const char *home, const char *folder, const WorkerSettings *settings, GError **error)
{
    int descriptor = -1;
    Lease *lease = lease_new(&descriptor, error);
    if (lease == NULL)
        return NULL;
    Link *link = g_new(Link, 1);
    *link = (Link){.home = home, .lease = lease, .loop = g_main_loop_new(NULL, FALSE)};
    link->refused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    link->table = claim_table_new(folder, descriptor, on_beginning, on_end, link);
    link_configure(link, settings);
    return link;
}

void link_free(Link *link)
{
    disconnect(link);
    g_clear_handle_id(&link->settler, g_source_remove);
    claim_table_free(link->table);
    ad_unref(link->machine);
    g_hash_table_unref(link->refused);
    unseen_free(link->unseen);
    g_main_loop_unref(link->loop);
    g_free(link);
}

bool link_run(Link *link, GError **error)
{
    g_main_loop_run(link->loop);
    if (link->refusal == NULL)
        return true;
    g_propagate_error(error, g_steal_pointer(&link->refusal));
    return false;
}
